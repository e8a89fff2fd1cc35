//! Runs the real agent against a stand-in API server that plays a recovered panic, an OOM kill and a crash loop.

#[path = "../tests/standin/mod.rs"]
mod standin;

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use crashtail::agent::{self, Options};
use crashtail::config::Config;
use tokio::net::TcpListener;

const OPERATOR_PANIC: &str = "\
panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x14f3c2a]

goroutine 214 [running]:
example.com/operator/controller.(*Reconciler).deleteOrphans(0xc0004a2000, 0x0)
\t/src/controller/orphans.go:88 +0x4a
example.com/operator/controller.(*Reconciler).Reconcile(0xc0004a2000)
\t/src/controller/reconcile.go:41 +0x1d2";

const HANDLER_PANIC: &str = "\
2027/01/05 03:00:00 http: panic serving 192.0.2.9:41832: assignment to entry in nil map
goroutine 57 [running]:
main.(*Cart).Add(...)
\t/src/cart.go:23
main.handleAdd({0x7a1b20, 0xc000150000}, 0xc000138100)
\t/src/routes.go:64 +0x9e";

fn play(cluster: &standin::Cluster) {
    let operator = cluster.pod("default/operator-5d8f7c9b6-x2k4q", "Deployment/operator");
    let checkout = cluster.pod("shop/checkout-5d8f7c9b6-m7wzp", "Deployment/checkout");
    let search = cluster.pod("shop/search-0", "StatefulSet/search");
    let pause = || sleep(Duration::from_millis(700));
    pause();
    checkout.print(HANDLER_PANIC).print("GET /cart 200");
    pause();
    search.print("loading the index").run_out_of_memory().restart();
    for _ in 0..2 {
        pause();
        operator.print(OPERATOR_PANIC).exit(2).restart();
    }
    pause();
    operator.print(OPERATOR_PANIC).exit(2).wait("CrashLoopBackOff", "back-off 20s");
    pause();
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:9723".into());
    let listener =
        TcpListener::bind(&address).await.map_err(|error| anyhow::anyhow!("cannot listen on {address}: {error}"))?;
    let address = listener.local_addr()?;
    let cluster = standin::Cluster::start();
    let mut config = Config::default();
    // No Prometheus needs to see the counters at 0 first.
    config.metrics.counter_hold_seconds = 0;
    let options = Options {
        cluster: kube::Config::new(cluster.url().parse()?),
        node: Some(standin::NODE.into()),
        log_dir: None,
        config,
    };
    std::thread::spawn(move || {
        play(&cluster);
        eprintln!("\nThose were the alerts. The metrics are at http://{address}/metrics until you press Ctrl-C.");
    });
    agent::run(options, listener, std::io::stdout(), async { tokio::signal::ctrl_c().await.unwrap_or_default() }).await
}
