//! The deaths of one container of one pod, and whether they make a restart loop.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Alert, Inquiry, News};
use crate::cluster::pod::{Container, Death, Instance};
use crate::model::{Bug, Cause, Circumstance, Kind, PodState, Probe};

const LOOP_EXITS: i32 = 3;
/// A run this long ends a loop, as it resets the kubelet's back-off.
const HEALTHY_RUN: SignedDuration = SignedDuration::from_mins(10);
/// A short run and the longest back-off.
const LONGEST_LAP: SignedDuration = SignedDuration::from_mins(15);
/// Status shows two deaths, and a restarted kubelet can step back a little.
const REMEMBERED_DEATHS: usize = 6;
const PRESUMED: &str =
    "The log is gone. The cause is that of this container's last crash, which had the same exit code.";

/// The container's last crash, for when the evidence on the next one is missing.
struct Precedent {
    code: i32,
    probe: Option<Probe>,
    bug: Bug,
}

#[derive(Default)]
pub struct History {
    /// Container IDs. One death shows first in `state` and then in `lastState`.
    seen: VecDeque<String>,
    /// The restart count of the next instance to die.
    next_death: i32,
    running: Option<Arc<Instance>>,
    cannot_start: bool,
    /// Short runs in a row.
    streak: i32,
    precedent: Option<Precedent>,
    /// When it last crashed, and whether it has stayed down.
    crashed: Option<(Timestamp, bool)>,
    /// What was announced when its loop began.
    loop_alert: Option<Alert>,
}

impl History {
    pub fn update(&mut self, container: &Container, news: &mut News) {
        for death in &container.deaths {
            let expected = self.next_death;
            if !self.is_new(death) {
                continue;
            }
            let mut death = death.clone();
            if let Some(ran) = self.running.take_if(|running| running.id == death.instance.id) {
                // The kubelet stops a container whose image is changed in place.
                if ran.image != death.instance.image && death.exit.circumstance == Circumstance::Unprompted {
                    death.exit.circumstance = Circumstance::Excused;
                }
                death.instance = ran;
            }
            let missed = death.instance.restart_count.saturating_sub(expected).max(0);
            news.missed_exits += u64::from(missed.unsigned_abs());
            self.extend_streak(&death, missed);
            news.inquiries.push(self.inquiry(death, false));
        }
        self.follow_state(container);
    }

    /// Takes up a container that was there before the agent, from what its status still shows.
    pub fn replay(&mut self, container: &Container, pod_start: Option<Timestamp>, news: &mut News) {
        let mut any_new = false;
        for death in &container.deaths {
            if self.is_new(death) {
                self.extend_streak(death, 0);
                any_new = true;
            }
        }
        if let Some(last) = container.deaths.last().filter(|_| any_new) {
            // The restart count covers the pod's whole life, so it is a streak only if the runs were short.
            let runs = last.instance.restart_count.saturating_add(1);
            let age = pod_start.zip(last.exit.finished_at).map(|(start, end)| end.duration_since(start));
            let all_short = age.is_some_and(|age| age / runs < LONGEST_LAP);
            if self.streak > 0 && (all_short || container.backing_off) {
                self.streak = self.streak.max(runs);
            }
            news.inquiries.push(self.inquiry(container.latest_suspect().unwrap_or(last).clone(), true));
        }
        self.follow_state(container);
    }

    fn is_new(&mut self, death: &Death) -> bool {
        if self.seen.contains(&death.instance.id) {
            return false;
        }
        self.seen.truncate(REMEMBERED_DEATHS - 1);
        self.seen.push_front(death.instance.id.clone());
        self.next_death = death.instance.restart_count.saturating_add(1);
        true
    }

    fn extend_streak(&mut self, death: &Death, missed: i32) {
        let completed = death.exit.code == 0 && !death.restarts;
        if completed || death.lifetime() >= HEALTHY_RUN {
            self.streak = 0;
        } else if death.exit.circumstance != Circumstance::Excused {
            self.streak = self.streak.saturating_add(missed).saturating_add(1);
        }
    }

    fn inquiry(&self, death: Death, replayed: bool) -> Inquiry {
        Inquiry { earlier_probe: self.precedent(&death).and_then(|precedent| precedent.probe), death, replayed }
    }

    fn precedent(&self, death: &Death) -> Option<&Precedent> {
        self.precedent.as_ref().filter(|precedent| precedent.code == death.exit.code)
    }

    /// A lost log must not make a known bug look like a new one.
    pub fn presume(&self, death: &Death, bug: Bug) -> Bug {
        match self.precedent(death) {
            Some(earlier) if bug.is_unexplained() && earlier.probe.is_none() && earlier.bug.cause != Cause::Oom => {
                Bug { trace: PRESUMED.into(), ..earlier.bug.clone() }
            }
            _ => bug,
        }
    }

    fn follow_state(&mut self, container: &Container) {
        self.cannot_start = container.cannot_start.is_some();
        // The first sight of an instance is kept: it has the image that the instance really runs.
        if self.running.as_ref().map(|known| &known.id) != container.running.as_ref().map(|running| &running.id) {
            self.running = container.running.clone();
        }
    }

    pub fn record(&mut self, death: &Death, bug: Option<&Bug>, now: Timestamp) {
        // A probe kill is a precedent only for the very next run.
        self.precedent.take_if(|precedent| precedent.probe.is_some());
        let Some(bug) = bug else { return };
        let probe = match death.exit.circumstance {
            Circumstance::ProbeKilled(probe) => Some(probe),
            _ => None,
        };
        let bug = Bug { trace: String::new(), ..bug.clone() };
        self.precedent = Some(Precedent { code: death.exit.code, probe, bug });
        self.crashed = Some((death.exit.finished_at.unwrap_or(now), !death.restarts));
    }

    pub fn is_looping(&self, now: Timestamp) -> bool {
        let since = self.running.as_ref().and_then(|running| running.started_at);
        self.streak >= LOOP_EXITS && since.is_none_or(|since| now.duration_since(since) < HEALTHY_RUN)
    }

    pub fn starts_loop(&self, now: Timestamp) -> bool {
        self.loop_alert.is_none() && self.is_looping(now)
    }

    pub fn enter_loop(&mut self, alert: Alert) -> Alert {
        let bug = alert.bug.clone().map(|bug| Bug { trace: String::new(), ..bug });
        self.loop_alert = Some(Alert { bug, ..alert.clone() });
        alert
    }

    pub fn leave_loop(&mut self, now: Timestamp) -> Option<Alert> {
        let began = self.loop_alert.take()?;
        Some(Alert { kind: Kind::RestartLoopEnded, time: now, exit_code: None, replayed: false, ..began })
    }

    pub fn state(&self, now: Timestamp) -> PodState {
        if self.loop_alert.is_some() {
            PodState::Looping
        } else if self.cannot_start {
            PodState::CannotStart
        } else if self.crashed.is_some_and(|(at, stays_down)| stays_down || now.duration_since(at) < HEALTHY_RUN) {
            PodState::Crashed
        } else {
            PodState::Ok
        }
    }
}
