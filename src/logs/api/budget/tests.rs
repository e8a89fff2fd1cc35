use super::*;

const STEP: Duration = Duration::from_millis(200);

struct Node {
    budget: Budget,
    now: Instant,
}

impl Node {
    /// Each stream is in the namespace named by its first letter.
    fn new(most_streams: usize, ids: &[&str]) -> Self {
        let now = Instant::now();
        let mut node =
            Self { budget: Budget::new(Follow::default(), most_streams, fastrand::Rng::with_seed(1), now), now };
        node.add(ids);
        node
    }

    fn add(&mut self, ids: &[&str]) {
        ids.iter().for_each(|id| self.budget.add(id, &id[..1], self.now));
    }

    /// Lets the streams print so many lines a second, of 100 bytes each, and gives the orders of one kind.
    fn run(&mut self, seconds: u32, rates: &[(&str, u64)], kind: Order) -> Vec<String> {
        let mut orders = Vec::new();
        for _ in 0..seconds * 5 {
            self.now += STEP;
            for (id, rate) in rates {
                self.budget.spend(id, Usage { lines: rate / 5, bytes: rate * 20 }, self.now);
            }
            orders.extend(self.budget.plan(self.now));
        }
        orders.into_iter().filter(|(_, order)| *order == kind).map(|(id, _)| id).collect()
    }

    fn open_in(&self, namespace: &str) -> usize {
        self.budget.open().filter(|(_, own, _)| *own == namespace).count()
    }
}

#[test]
fn opens_are_paced_and_streams_capped() {
    let ids: Vec<_> = (0..60).map(|n| format!("a{n}")).collect();
    let mut node = Node::new(40, &ids.iter().map(String::as_str).collect::<Vec<_>>());
    assert!((10..=15).contains(&node.run(2, &[], Order::Open).len()));
    node.run(20, &[], Order::Open);
    assert_eq!(node.budget.coverage(), [(Coverage::Followed, 40), (Coverage::Shed, 0), (Coverage::Waiting, 20)]);
}

#[test]
fn a_flood_is_shed_at_once_alone_and_for_five_minutes() {
    let mut node = Node::new(10, &["a-flood", "a-calm", "b-calm"]);
    let calm = [("a-calm", 500), ("b-calm", 500)];
    assert_eq!(node.run(2, &[("a-flood", 100_000), calm[0], calm[1]], Order::Shed), ["a-flood"]);
    assert!(node.run(295, &calm, Order::Open).is_empty());
    assert_eq!(node.run(10, &calm, Order::Open), ["a-flood"]);
}

#[test]
fn a_rate_within_budget_and_a_short_burst_are_left_alone() {
    let mut node = Node::new(10, &["a"]);
    assert!(node.run(600, &[("a", 1900)], Order::Shed).is_empty());
    node.run(60, &[("a", 5)], Order::Shed);
    assert!(node.run(1, &[("a", 8000)], Order::Shed).is_empty());
}

#[test]
fn an_endless_line_is_shed_for_its_bytes() {
    let mut node = Node::new(10, &["a"]);
    node.run(2, &[], Order::Open);
    node.budget.spend("a", Usage { lines: 0, bytes: 20 << 20 }, node.now);
    assert_eq!(node.run(1, &[], Order::Shed), ["a"]);
}

#[test]
fn the_namespace_that_prints_most_gives_way() {
    let mut node = Node::new(10, &["a1", "a2", "a3", "b"]);
    assert_eq!(node.run(60, &[("a1", 400), ("a2", 600), ("a3", 400), ("b", 1000)], Order::Shed), ["a2"]);
}

#[test]
fn a_late_namespace_gets_its_share_of_streams_and_keeps_it() {
    let mut node = Node::new(4, &["a1", "a2", "a3", "a4", "a5"]);
    node.run(5, &[], Order::Open);
    node.add(&["b1", "b2", "b3"]);
    node.run(5, &[], Order::Open);
    assert_eq!((node.open_in("a"), node.open_in("b")), (2, 2));
    assert!(node.run(60, &[], Order::Close).is_empty());
}

#[test]
fn silence_reopens_a_chatty_stream_soon_and_a_quiet_one_late() {
    let mut node = Node::new(10, &["a-chatty", "a-quiet"]);
    node.run(10, &[("a-chatty", 100)], Order::Open);
    assert_eq!(node.run(280, &[], Order::Close), ["a-chatty"]);
    assert!(node.run(320, &[], Order::Close).contains(&"a-quiet".to_owned()));
}

#[test]
fn a_stream_that_sticks_on_a_rotated_file_after_its_backlog_is_reopened_once() {
    let mut node = Node::new(10, &["a"]);
    node.budget.plan(node.now);
    node.budget.spend("a", Usage { lines: 3000, bytes: 300_000 }, node.now);
    assert_eq!(node.run(6, &[], Order::Close), ["a"]);
    assert!(node.run(280, &[], Order::Close).is_empty());
}

#[test]
fn a_busy_stream_is_recycled_within_the_hour() {
    let mut node = Node::new(10, &["a"]);
    assert!(node.run(1790, &[("a", 10)], Order::Close).is_empty());
    assert!(!node.run(1820, &[("a", 10)], Order::Close).is_empty());
}

#[test]
fn a_stream_that_keeps_failing_backs_off() {
    let mut node = Node::new(10, &["a"]);
    let mut opens = 0;
    for _ in 0..600 {
        opens += node.run(1, &[], Order::Open).len();
        node.budget.ended("a", node.now);
    }
    assert!((10..=20).contains(&opens), "{opens}");
}
