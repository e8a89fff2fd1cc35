//! Resumes a log at the exact line where it broke off.
//!
//! `sinceTime` has whole seconds, so every reconnect replays lines; and timestamps repeat and step back, so
//! "newer than the last" loses some. But the order of the lines never changes, so counting works.

use jiff::Timestamp;
use memchr::{memchr, memchr_iter};

/// The longest RFC 3339 time with nanoseconds, and its space.
const LONGEST_STAMP: usize = 36;

/// The time that the kubelet put before a line.
pub fn stamp(line: &[u8]) -> Option<Timestamp> {
    let end = memchr(b' ', &line[..line.len().min(LONGEST_STAMP)])?;
    jiff::fmt::temporal::DateTimeParser::new().parse_timestamp(&line[..end]).ok()
}

/// A place in a log: after so many lines with the newest timestamp, and so many more lines.
#[derive(Clone, Copy, Debug)]
struct Place {
    newest: Timestamp,
    equals: u64,
    after: u64,
}

#[derive(Debug)]
pub struct Cursor {
    read: Place,
    /// While a new response replays what was read: how much of that is still to come.
    replay: Option<Place>,
    gaps: u64,
}

impl Cursor {
    /// Starts after `time`.
    pub fn after(time: Timestamp) -> Self {
        Self { read: Place { newest: time, equals: 0, after: 0 }, replay: None, gaps: 0 }
    }

    pub fn newest(&self) -> Timestamp {
        self.read.newest
    }

    /// Prepares for a new response, and gives the `sinceTime` to ask it with.
    pub fn rewind(&mut self) -> Timestamp {
        self.replay = Some(self.read);
        // A line just after the newest may bear a time just before it, in the previous second.
        let second = self.read.newest.as_second() - i64::from(self.read.after > 0);
        Timestamp::from_second(second.max(0)).unwrap_or_default()
    }

    /// Takes whole lines, and gives those that are new.
    pub fn advance<'a>(&mut self, block: &'a [u8]) -> &'a [u8] {
        let (mut start, mut new) = (0, 0);
        for end in memchr_iter(b'\n', block) {
            let time = stamp(&block[start..end]);
            start = end + 1;
            if self.is_replayed(time) {
                new = start;
                continue;
            }
            let read = &mut self.read;
            match time {
                Some(time) if time > read.newest => *read = Place { newest: time, equals: 1, after: 0 },
                Some(time) if time == read.newest => (read.equals, read.after) = (read.equals + 1, 0),
                _ => read.after += 1,
            }
        }
        &block[new..]
    }

    fn is_replayed(&mut self, time: Option<Timestamp>) -> bool {
        let Some(left) = &mut self.replay else { return false };
        if time.is_some_and(|time| time > left.newest) {
            // If the place never came, the log has rotated or outrun the tail.
            self.gaps += u64::from(left.equals > 0);
            self.replay = None;
            return false;
        }
        match (left.equals, left.after) {
            // A cursor that has read nothing has no place to find.
            (0, 0) => return true,
            (0, _) => left.after -= 1,
            _ => left.equals -= u64::from(time == Some(left.newest)),
        }
        if left.equals == 0 && left.after == 0 {
            self.replay = None;
        }
        true
    }

    /// How many times lines may have been lost since the last call.
    pub fn take_gaps(&mut self) -> u64 {
        std::mem::take(&mut self.gaps)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn line(millisecond: i64, number: usize) -> String {
        format!("{:.9} line {number}\n", Timestamp::from_millisecond(1_800_000_000_000 + millisecond).unwrap())
    }

    fn read(cursor: &mut Cursor, lines: &[String]) -> String {
        let since = cursor.rewind();
        let served = lines.iter().filter(|line| stamp(line.as_bytes()).unwrap() >= since);
        served.map(|line| String::from_utf8(cursor.advance(line.as_bytes()).to_vec()).unwrap()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_line_comes_once_however_often_the_stream_breaks(
            steps in prop::collection::vec((prop::sample::select(vec![0, 0, 1, 400]), 0..3i64, any::<bool>()), 1..60),
        ) {
            let (mut log, mut heard, mut clock) = (Vec::new(), String::new(), 0);
            let mut cursor = Cursor::after(Timestamp::UNIX_EPOCH);
            for (number, (step, lag, breaks)) in steps.into_iter().enumerate() {
                clock += step;
                // The kubelet itself drops a line that steps back into the second before `sinceTime`.
                log.push(line((clock - lag).max(clock / 1000 * 1000), number));
                if breaks {
                    heard += &read(&mut cursor, &log);
                }
            }
            heard += &read(&mut cursor, &log);
            prop_assert_eq!(heard, log.concat());
            prop_assert_eq!(cursor.take_gaps(), 0);
        }
    }

    #[test]
    fn a_place_lost_to_rotation_is_a_gap() {
        let mut cursor = Cursor::after(Timestamp::UNIX_EPOCH);
        read(&mut cursor, &[line(0, 0)]);
        assert_eq!(read(&mut cursor, &[line(900, 7)]), line(900, 7));
        assert_eq!(cursor.take_gaps(), 1);
    }

    #[test]
    fn a_new_cursor_skips_what_came_before_it() {
        let mut cursor = Cursor::after(stamp(line(500, 0).as_bytes()).unwrap());
        assert_eq!(read(&mut cursor, &[line(100, 0), line(500, 1), line(501, 2)]), line(501, 2));
        assert_eq!(cursor.take_gaps(), 0);
    }

    #[test]
    fn a_zone_offset_is_understood() {
        assert_eq!(stamp(b"2027-01-05T09:00:00.000000001+05:30 x"), "2027-01-05T03:30:00.000000001Z".parse().ok());
    }
}
