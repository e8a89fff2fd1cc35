//! What does not need a real cluster: the cost of a big scrape, and memory over many short-lived pods.

#[allow(dead_code)]
#[path = "../tests/api/process.rs"]
mod process;
#[path = "../tests/standin/mod.rs"]
mod standin;

use std::time::Instant;

use process::Agent;
use standin::Cluster;

const PANIC: &str = "panic: index out of range\n\ngoroutine 1 [running]:\nmain.handle()\n\t/app/main.go:7 +0x1";

/// `field` is `VmRSS` for now, or `VmHWM` for the peak.
fn mib(agent: &Agent, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", agent.child.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// Each pod crashes once and goes.
fn crash_pods(cluster: &Cluster, agent: &Agent, numbers: std::ops::Range<usize>, owner: impl Fn(usize) -> String) {
    for batch in numbers.step_by(50) {
        let pods: Vec<_> = (batch..batch + 50).map(|n| cluster.pod(&format!("shop/pod-{n}"), &owner(n))).collect();
        pods.iter().for_each(|pod| _ = pod.print(PANIC).exit(2));
        agent.await_alerts("crash", batch + 50);
        pods.iter().for_each(standin::Pod::remove);
    }
    agent.await_total("crashtail_pods", 0);
}

fn main() {
    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    println!("| Short-lived pods | Series | MiB |\n|---|---|---|");
    for (from, to) in [(0, 500), (500, 1000), (1000, 2000), (2000, 4000), (4000, 8000)] {
        crash_pods(&cluster, &agent, from..to, |n| format!("Job/report-{}", 29_985_120 + n));
        println!("| {to} | {} | {:.1} |", agent.total("crashtail_series"), mib(&agent, "VmRSS"));
    }

    let cluster = Cluster::start();
    let agent = Agent::start(&cluster);
    println!("\n| Series | Median scrape, ms | Bytes | Peak MiB |\n|---|---|---|---|");
    for (from, to) in [(0, 50), (50, 2500), (2500, 5000)] {
        crash_pods(&cluster, &agent, from..to, |n| format!("Deployment/service-{n}"));
        let timed = |_| {
            let start = Instant::now();
            (agent.get("/metrics").len(), start.elapsed())
        };
        let mut scrapes: Vec<_> = (0..41).map(timed).collect();
        scrapes.sort_by_key(|(_, time)| *time);
        let (series, (bytes, time)) = (agent.total("crashtail_series"), scrapes[20]);
        println!("| {series} | {:.1} | {bytes} | {:.1} |", time.as_secs_f64() * 1e3, mib(&agent, "VmHWM"));
    }
}
