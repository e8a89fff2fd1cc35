//! A token bucket that is told the time.

use std::time::Instant;

pub struct Allowance {
    per_second: f64,
    most: f64,
    left: f64,
    as_of: Instant,
}

impl Allowance {
    pub fn new(per_second: f64, most: f64, now: Instant) -> Self {
        Self { per_second, most, left: most, as_of: now }
    }

    /// Spends `amount` if that much is left.
    pub fn take(&mut self, amount: f64, now: Instant) -> bool {
        let earned = now.duration_since(self.as_of).as_secs_f64() * self.per_second;
        (self.left, self.as_of) = (self.most.min(self.left + earned), now);
        let enough = self.left >= amount;
        if enough {
            self.left -= amount;
        }
        enough
    }
}
