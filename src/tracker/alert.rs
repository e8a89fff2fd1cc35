//! Something that the person on call should hear about.

use std::sync::Arc;

use jiff::Timestamp;

use super::verdict::Sighting;
use crate::cluster::pod::{Death, Instance};
use crate::model::{Bug, Kind};

#[derive(Clone, Debug)]
pub struct Alert {
    pub kind: Kind,
    /// None only for a loop of clean exits.
    pub bug: Option<Bug>,
    pub instance: Arc<Instance>,
    /// When it happened, not when it was noticed.
    pub time: Timestamp,
    pub exit_code: Option<i32>,
    pub replayed: bool,
}

impl Alert {
    pub fn of_death(kind: Kind, death: &Death, bug: Option<Bug>, replayed: bool, now: Timestamp) -> Self {
        let time = death.exit.finished_at.unwrap_or(now);
        Self { kind, bug, instance: death.instance.clone(), time, exit_code: Some(death.exit.code), replayed }
    }

    pub fn of_sighting(kind: Kind, instance: &Arc<Instance>, sighting: Sighting, now: Timestamp) -> Self {
        // An unstamped line lets a program write its own time, which must not keep an alert firing.
        let time = sighting.time.map_or(now, |time| time.min(now));
        Self { kind, bug: Some(sighting.bug), instance: instance.clone(), time, exit_code: None, replayed: false }
    }

    pub fn summary(&self) -> &str {
        self.bug.as_ref().map_or("keeps exiting and being restarted, without crashing", |bug| &bug.summary)
    }
}
