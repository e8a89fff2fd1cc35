//! Takes each death from its inquiry to a ruling, merging the fetched tail with what was followed.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::examiner::{Evidence, Examiner};
use crate::export::Export;
use crate::export::health::Operation;
use crate::logs::{Following, Miss};
use crate::model::{Bug, Circumstance, Kind};
use crate::tracker::{Alert, Inquiry, Ruling};

const PATIENCE: Duration = Duration::from_secs(10);
/// For an old death, which holds up the first sync, and for a stop that was asked for, whose log is deleted at once.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);

/// The deaths that are being looked into.
pub struct Cases {
    desk: Desk,
    open: JoinSet<()>,
}

#[derive(Clone)]
struct Desk {
    examiner: Arc<Examiner>,
    export: Arc<Export>,
    rulings: mpsc::UnboundedSender<Ruling>,
    /// Panics recovered before this are an earlier agent's to count.
    since: Timestamp,
}

impl Cases {
    pub fn new(
        examiner: Arc<Examiner>,
        export: Arc<Export>,
        since: Timestamp,
    ) -> (Self, mpsc::UnboundedReceiver<Ruling>) {
        let (rulings, receiver) = mpsc::unbounded_channel();
        (Self { desk: Desk { examiner, export, rulings, since }, open: JoinSet::new() }, receiver)
    }

    pub fn open(&mut self, inquiry: Inquiry, following: Option<Following>) {
        self.open.spawn(self.desk.clone().settle(inquiry, following));
    }

    pub fn are_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub async fn one_closed(&mut self) {
        self.open.join_next().await;
    }

    pub fn reap(&mut self) {
        while self.open.try_join_next().is_some() {}
    }
}

impl Desk {
    async fn settle(self, inquiry: Inquiry, following: Option<Following>) {
        let Inquiry { death, replayed, earlier_probe } = inquiry;
        let expected = replayed || death.exit.circumstance == Circumstance::Excused;
        let patience = if expected { SHORT_PATIENCE } else { PATIENCE };
        // A task of its own, so that the follow drains while the tail is fetched.
        let followed = tokio::spawn(async { following?.finish().await });
        let Evidence { death, bug, recovered, log_miss, events_failure } =
            self.examiner.examine(death, earlier_probe, patience).await;
        if let Some(failure) = &events_failure {
            self.export.health.failed(Operation::Events, failure);
        }
        if let Some(Miss::Failed(failure)) = log_miss.as_ref().filter(|_| !expected) {
            self.export.health.failed(Operation::Fetch, failure);
        }

        let rule = |bug, log_lost| self.rulings.send(Ruling { death: death.clone(), replayed, bug, log_lost }).ok();
        let explained = log_miss.is_none() && bug.as_ref().is_some_and(|bug| !bug.is_unexplained());
        if explained {
            rule(bug.clone(), false);
        }
        let log = followed.await.ok().flatten().filter(|log| log.read_until.is_some());
        let read_until = log.as_ref().and_then(|log| log.read_until);
        let overheard = log.and_then(|log| log.conclude(&death.exit, Timestamp::now()));
        if !explained {
            // The follow knows better if the log has been deleted, or rotated away from the tail.
            let knows_better = |overheard: &Bug| log_miss.is_some() || !overheard.is_unexplained();
            rule(overheard.filter(knows_better).or(bug), log_miss.is_some() && read_until.is_none());
        }

        let counted_until = read_until.unwrap_or(self.since);
        for sighting in recovered.into_iter().filter(|sighting| sighting.time > Some(counted_until)) {
            let now = Timestamp::now();
            self.export.alert(&Alert::of_sighting(Kind::Recovered, &death.instance, sighting, now), now);
        }
    }
}
