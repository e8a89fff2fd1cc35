//! `crashtail why`: the agent's verdict on demand, under the user's own credentials.

mod problem;
mod survey;
mod target;
mod text;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use self::problem::Problem;
use self::survey::{Depth, Survey};
use self::target::Target;
use crate::cluster;
use crate::config::Config;
use crate::matcher::{Rules, printable};

/// Say why pods are crashing, with the whole trace. Needs no agent
///
/// Exits 1 if a container has crashed, is in a restart loop or cannot start, 0 if none has, and 2 on trouble.
#[derive(clap::Args)]
pub struct Args {
    /// A workload or pod, such as deploy/shop [default: every pod in the namespace]
    #[arg(value_name = "TYPE/NAME", num_args = 0..=2)]
    target: Vec<String>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only pods with these labels, such as app=shop
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Only the bug with this fingerprint, or one that starts so
    #[arg(long, value_name = "HEX", value_parser = hex)]
    fingerprint: Option<String>,
    /// JSON is one line per bug
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The agents' configuration file, if it has rules of your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn hex(text: &str) -> Result<String> {
    ensure!(
        (1..=16).contains(&text.len()) && text.chars().all(|c| c.is_ascii_hexdigit()),
        "expected 1 to 16 hex digits"
    );
    Ok(text.to_lowercase())
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> Result<ExitCode> {
    let target = Target::parse(&args.target)?;
    let rules = Rules::new(&Config::load(args.config.as_deref())?.rules)?;
    let cluster = cluster::locate(args.kubeconfig.as_deref(), args.context).await?;
    let namespace = args.namespace.filter(|name| !name.is_empty()).unwrap_or_else(|| cluster.default_namespace.clone());
    let namespace = (!args.all_namespaces).then_some(namespace);
    let place = namespace.as_ref().map_or("all namespaces".into(), |name| format!("namespace {name}"));
    let depth = match (&args.fingerprint, &target) {
        (Some(_), Some(_)) => Depth::Deep,
        (Some(_), None) | (None, Some(_)) => Depth::Errors,
        _ if args.all_namespaces && args.selector.is_none() => Depth::Deaths,
        _ => Depth::Panics,
    };

    let server = cluster.cluster_url.to_string();
    let mut survey = Survey::new(cluster::connect(cluster)?, rules, depth);
    let pods = survey.pods(namespace.as_deref(), args.selector.as_deref(), target.as_ref()).await;
    let pods = pods.map_err(|failure| anyhow::anyhow!("{failure} ({place}, {server})"))?;
    if survey.pod_count == 0 {
        let of = target.map(|target| format!(" of {target}")).unwrap_or_default();
        let with = args.selector.map(|selector| format!(" with {selector}")).unwrap_or_default();
        bail!("no pods{of}{with} in {place}. {}", text::VANISHED);
    }
    let mut problems = survey.problems(&pods).await;
    let found = problems.len();
    if let Some(prefix) = &args.fingerprint {
        problems.retain(|problem| problem.fingerprint().is_some_and(|own| own.to_string().starts_with(prefix)));
    }

    let mut out = io::BufWriter::new(anstream::stdout());
    let written = match args.output {
        Format::Json => problems.iter().try_for_each(|problem| writeln!(out, "{}", serde_json::to_string(problem)?)),
        Format::Text => {
            let scope = text::Scope {
                pods: survey.pod_count,
                place: &place,
                fingerprint: args.fingerprint.as_deref(),
                others: found - problems.len(),
                complete: survey.troubles.is_empty(),
            };
            text::write(&mut out, &problems, &scope, Timestamp::now())
        }
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        written => written.context("cannot write the results")?,
    }
    for trouble in &survey.troubles {
        writeln!(io::stderr(), "crashtail: {}", printable(trouble)).ok();
    }
    Ok(ExitCode::from(if survey.troubles.is_empty() { problems.iter().any(Problem::is_failure).into() } else { 2 }))
}
