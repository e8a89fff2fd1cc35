//! Decides which containers are followed through the API, because the kubelet and API server pay for each line.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::allowance::Allowance;
use crate::config::Follow;
use crate::export::health::Coverage;

/// Rates are averaged over about this long, so a burst of this many seconds' budget passes.
const AVERAGING: Duration = Duration::from_secs(5);
/// A stream's first moments are its backlog, which says nothing of its rate.
const CATCHING_UP: Duration = Duration::from_secs(1);
const SHED_FOR: Duration = Duration::from_mins(5);
/// Long enough for status to show the death that usually ends a stream.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_mins(1);
/// Log streams have no heartbeat, so one that is dead or stuck on a rotated file can only be told by its silence.
const SILENCE_SECONDS: Range<u64> = 300..600;
/// A stream that has carried so many lines gets only this long, since its file is the likelier to have rotated.
const CHATTY_SILENCE: [(u64, Duration); 2] = [(1000, Duration::from_secs(5)), (100, Duration::from_secs(20))];
/// The kubelet cuts a stream after four hours; spreading the reopening spares the API server.
const LIFETIME_SECONDS: Range<u64> = 1800..3600;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Replayed lines are left out, or a silent stream would look chatty at each reopening.
    pub lines: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Open,
    /// To be resumed where it stopped.
    Close,
    Shed,
}

enum State {
    Waiting { until: Instant },
    Shed { until: Instant },
    Open(Open),
}

struct Open {
    since: Instant,
    until: Instant,
    heard_at: Instant,
    patience: Duration,
    lines: u64,
    /// Its recent lines and bytes, as shares of the node's budget for each.
    load: [f64; 2],
}

struct Stream {
    namespace: String,
    state: State,
    retry: Duration,
}

pub struct Budget {
    limits: Follow,
    most_streams: usize,
    opens: Allowance,
    jitter: fastrand::Rng,
    planned_at: Instant,
    streams: HashMap<String, Stream>,
}

impl Budget {
    pub fn new(limits: Follow, most_streams: usize, jitter: fastrand::Rng, now: Instant) -> Self {
        let rate = f64::from(limits.opens_per_second.get());
        let opens = Allowance::new(rate, rate, now);
        Self { limits, most_streams, opens, jitter, planned_at: now, streams: HashMap::new() }
    }

    pub fn add(&mut self, id: &str, namespace: &str, now: Instant) {
        let stream = Stream { namespace: namespace.into(), state: State::Waiting { until: now }, retry: FIRST_RETRY };
        self.streams.insert(id.into(), stream);
    }

    pub fn remove(&mut self, id: &str) {
        self.streams.remove(id);
    }

    pub fn spend(&mut self, id: &str, usage: Usage, now: Instant) {
        let Some(Stream { state: State::Open(open), .. }) = self.streams.get_mut(id) else { return };
        open.heard_at = now;
        open.lines += usage.lines;
        if now.duration_since(open.since) > CATCHING_UP {
            let share = |used: u64, limit: u32| used as f64 / f64::from(limit) / AVERAGING.as_secs_f64();
            open.load[0] += share(usage.lines, self.limits.lines_per_second.get());
            open.load[1] += share(usage.bytes, self.limits.bytes_per_second.get());
        }
    }

    /// The stream ended, or never opened.
    pub fn ended(&mut self, id: &str, now: Instant) {
        let Some(stream) = self.streams.get_mut(id) else { return };
        let State::Open(open) = &stream.state else { return };
        if now.duration_since(open.since) > stream.retry * 2 {
            stream.retry = FIRST_RETRY;
        }
        stream.state = State::Waiting { until: now + stream.retry.mul_f64(0.75 + self.jitter.f64() / 2.0) };
        stream.retry = LONGEST_RETRY.min(stream.retry * 2);
    }

    pub fn plan(&mut self, now: Instant) -> Vec<(String, Order)> {
        let mut orders = Vec::new();
        for dimension in 0..2 {
            while let Some(id) = self.noisiest_if_over(dimension) {
                self.order(id, Order::Shed, now, &mut orders);
            }
        }
        let elapsed = now.duration_since(std::mem::replace(&mut self.planned_at, now));
        let kept = (-elapsed.div_duration_f64(AVERAGING)).exp();
        for (id, stream) in &mut self.streams {
            match &mut stream.state {
                State::Open(open) if open.is_stale(now) => {
                    stream.state = State::Waiting { until: now };
                    orders.push((id.clone(), Order::Close));
                }
                State::Open(open) => open.load = open.load.map(|load| load * kept),
                State::Shed { until } if *until <= now => stream.state = State::Waiting { until: now },
                State::Shed { .. } | State::Waiting { .. } => {}
            }
        }
        while let Some((id, displaced)) = self.next_to_open(now)
            && self.opens.take(1.0, now)
        {
            if let Some(displaced) = displaced {
                self.order(displaced, Order::Close, now, &mut orders);
            }
            self.order(id, Order::Open, now, &mut orders);
        }
        orders
    }

    pub fn coverage(&self) -> [(Coverage, usize); 3] {
        let shed = self.streams.values().filter(|stream| matches!(stream.state, State::Shed { .. })).count();
        let open = self.open().count();
        [(Coverage::Followed, open), (Coverage::Shed, shed), (Coverage::Waiting, self.streams.len() - open - shed)]
    }

    fn order(&mut self, id: String, order: Order, now: Instant, orders: &mut Vec<(String, Order)>) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        stream.state = match order {
            Order::Close => State::Waiting { until: now },
            Order::Shed => State::Shed { until: now + SHED_FOR },
            Order::Open => State::Open(Open {
                since: now,
                until: now + Duration::from_secs(self.jitter.u64(LIFETIME_SECONDS)),
                heard_at: now,
                patience: Duration::from_secs(self.jitter.u64(SILENCE_SECONDS)),
                lines: 0,
                load: [0.0; 2],
            }),
        };
        orders.push((id, order));
    }

    fn open(&self) -> impl Iterator<Item = (&String, &str, &Open)> {
        self.streams.iter().filter_map(|(id, stream)| match &stream.state {
            State::Open(open) => Some((id, stream.namespace.as_str(), open)),
            _ => None,
        })
    }

    fn by_namespace(&self, measure: impl Fn(&Open) -> f64) -> HashMap<&str, f64> {
        let mut totals = HashMap::new();
        for (_, namespace, open) in self.open() {
            *totals.entry(namespace).or_default() += measure(open);
        }
        totals
    }

    /// The noisiest stream of the namespace that holds most.
    fn noisiest(&self, holdings: &HashMap<&str, f64>, dimension: usize) -> Option<(&String, f64)> {
        let ranked = self.open().map(|(id, namespace, open)| (id, holdings[namespace], open.load[dimension]));
        let (id, held, _) = ranked.max_by(|one, other| one.1.total_cmp(&other.1).then(one.2.total_cmp(&other.2)))?;
        Some((id, held))
    }

    fn noisiest_if_over(&self, dimension: usize) -> Option<String> {
        if self.open().map(|(.., open)| open.load[dimension]).sum::<f64>() <= 1.0 {
            return None;
        }
        self.noisiest(&self.by_namespace(|open| open.load[dimension]), dimension).map(|(id, _)| id.clone())
    }

    /// A stream of the namespace that holds fewest, and the one that must make way for it.
    fn next_to_open(&self, now: Instant) -> Option<(String, Option<String>)> {
        let due = self.streams.iter().filter_map(|(id, stream)| match stream.state {
            State::Waiting { until } if until <= now => Some((id, stream.namespace.as_str(), until)),
            _ => None,
        });
        due.clone().next()?;
        let holdings = self.by_namespace(|_| 1.0);
        let held = |namespace| holdings.get(namespace).copied().unwrap_or(0.0);
        // The latest comer goes first: a container that has just started is the likeliest to fail.
        let (id, namespace, _) =
            due.min_by(|one, other| held(one.1).total_cmp(&held(other.1)).then(other.2.cmp(&one.2)))?;
        if self.open().count() < self.most_streams {
            return Some((id.clone(), None));
        }
        let (displaced, most) = self.noisiest(&holdings, 0)?;
        (most > held(namespace) + 1.0).then(|| (id.clone(), Some(displaced.clone())))
    }
}

impl Open {
    fn is_stale(&self, now: Instant) -> bool {
        let chatty = CHATTY_SILENCE.into_iter().find(|(lines, _)| self.lines >= *lines);
        let patience = chatty.map_or(self.patience, |(_, patience)| patience);
        now >= self.until || now.duration_since(self.heard_at) >= patience
    }
}

#[cfg(test)]
mod tests;
