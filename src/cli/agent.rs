//! `crashtail agent`: runs on each node.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::agent::{self, Options};
use crate::cluster;
use crate::config::Config;

/// Watch a node's pods, and report their crashes as metrics and JSON lines
#[derive(clap::Args)]
pub struct Args {
    /// The node whose pods to watch [default: all nodes]
    #[arg(long, env = "NODE_NAME", value_name = "NAME")]
    node: Option<String>,
    /// Where to read logs
    #[arg(long, value_enum, default_value_t = Source::Api)]
    source: Source,
    /// The kubelet's folder of pod logs, for --source files
    #[arg(long, value_name = "DIR", default_value = "/var/log/pods")]
    log_dir: PathBuf,
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:9723", value_parser = address)]
    listen: SocketAddr,
    /// A YAML file of rules, scope and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Source {
    /// Through the API server, within a budget
    Api,
    /// From the node's own files
    Files,
}

/// Also takes `:9723` and `localhost:9723`, as other exporters do.
fn address(text: &str) -> std::io::Result<SocketAddr> {
    let host = if text.starts_with(':') { "0.0.0.0" } else { "" };
    let mut found = std::net::ToSocketAddrs::to_socket_addrs(&format!("{host}{text}"))?;
    found.next().ok_or(std::io::ErrorKind::AddrNotAvailable.into())
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> Result<ExitCode> {
    // Only our own messages: kube's can quote whole responses, and with them a pod's environment.
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("crashtail", Level::INFO)).init();

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let config = Config::load(args.config.as_deref())?;
    let node = args.node.filter(|node| !node.is_empty());
    let log_dir = (args.source == Source::Files).then_some(args.log_dir);
    anyhow::ensure!(log_dir.is_none() || node.is_some(), "--source files reads one node's logs: name it with --node");
    let listener = TcpListener::bind(args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    let options = Options { cluster: cluster::locate(None, None).await?, node, log_dir, config };
    agent::run(options, listener, std::io::stdout(), stop).await?;
    Ok(ExitCode::SUCCESS)
}
