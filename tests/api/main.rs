//! The real binary against the stand-in API server.

mod agent;
mod process;
mod reference;
#[path = "../standin/mod.rs"]
mod standin;
mod startup;
mod why;

const PANIC: &str = "panic: no shard for key 17\n\ngoroutine 1 [running]:\nmain.pickShard(...)\n\t/app/main.go:7\nmain.main()\n\t/app/main.go:11 +0x8e";

fn recovered(number: usize) -> String {
    format!(
        "http: panic serving 192.0.2.9:41: boom {number}\ngoroutine 9 [running]:\nmain.handle()\n\t/app/main.go:5 +0x1\nserved"
    )
}
