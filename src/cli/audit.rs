//! `fluid-admission audit`.

use std::{
    convert::Infallible,
    net::SocketAddr,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use tracing::{Level, info, warn};

use super::{
    COULD_NOT_RUN, FOUND_PROBLEMS, Output, daemon, kubectl::KubectlArgs, policy::FluidArgs,
};
use crate::{
    cluster::Api,
    commands::audit::{self, AuditReport},
    fluid::version::FluidVersion,
    rules::{ModeFlag, Policy},
    server::{self, Signals},
    telemetry::{
        audit::AuditMetrics,
        logs::{self, LogFormat},
        metrics::Metrics,
    },
};

const EXAMPLES: &str = "\
Examples:
  fluid-admission audit -A
  fluid-admission audit -A --summary
  fluid-admission audit -A --summary --every 5m
  fluid-admission audit -n team-a --fix
  fluid-admission audit -A --context staging -o json
  fluid-admission audit -A --upgrade-to 1.1
  fluid-admission audit --webhook-only

It exits with 0 if it finds nothing but warnings, 1 if something needs fixing, and 2 if it could
not run or could not read what it was asked to audit.";

/// Find what is already wrong in a cluster, and fix what can be fixed safely
#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The namespace to audit [default: the context's]
    #[arg(short, long, value_parser = super::namespace)]
    namespace: Option<String>,

    /// Audit every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// Update the labels and annotations of running pods, and wake stuck reference Datasets. Nothing is deleted
    #[arg(long)]
    fix: bool,

    /// Check only that the webhook is installed and that the API server reaches it
    #[arg(long, conflicts_with = "fix")]
    webhook_only: bool,

    /// Print one row for each namespace, in place of the findings
    #[arg(long, conflicts_with = "webhook_only")]
    summary: bool,

    /// Audit again after each such pause, until stopped, and serve the findings as metrics
    #[arg(long, value_name = "DURATION", value_parser = interval, conflicts_with_all = ["fix", "webhook_only", "upgrade_to"])]
    every: Option<Duration>,

    /// With --every, where to serve /healthz, /readyz and /metrics, in plain HTTP
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1:8080",
        requires = "every"
    )]
    admin_listen: SocketAddr,

    /// Set a rule's mode to deny, warn or off (repeatable, or separated by commas)
    #[arg(long = "rule", value_name = "ID=MODE", value_delimiter = ',')]
    rules: Vec<ModeFlag>,

    /// Report an object that has been unready or terminating for this long
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    stuck_after: humantime::Duration,

    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    /// Report only what would be newly wrong after upgrading Fluid to this version
    #[arg(long, value_name = "VERSION", value_parser = super::policy::release, conflicts_with_all = ["fix", "webhook_only"])]
    upgrade_to: Option<FluidVersion>,

    #[command(flatten)]
    cluster: KubectlArgs,

    #[command(flatten)]
    fluid: FluidArgs,
}

fn interval(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(pause) if pause < Duration::from_secs(1) => Err("expected at least 1s".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let api = args.cluster.connect().await?;
    let is_cluster_wide = args.all_namespaces || args.webhook_only;
    let options = audit::Options {
        namespace: args
            .namespace
            .or_else(|| (!is_cluster_wide).then(|| api.default_namespace().into())),
        webhook_only: args.webhook_only,
        probes: args.every.is_none(),
        fix: args.fix,
        stuck_after: args.stuck_after.into(),
        policy: Policy {
            upgrade_to: args.upgrade_to,
            ..args.fluid.policy(args.rules)
        },
    };
    let print = |report: &AuditReport| {
        if args.summary {
            super::print(&report.summary(), args.output)
        } else {
            super::print(report, args.output)
        }
    };
    if let Some(pause) = args.every {
        return repeat(api, options, pause, args.admin_listen, print).await;
    }
    let report = audit::run(api, options).await?;
    print(&report)?;
    Ok(if !report.errors.is_empty() {
        COULD_NOT_RUN.into()
    } else if report.has_passed() {
        ExitCode::SUCCESS
    } else {
        FOUND_PROBLEMS.into()
    })
}

/// `--every`. A failure is logged, and leaves the metrics as the last complete audit set them.
async fn repeat(
    api: Api,
    options: audit::Options,
    pause: Duration,
    admin_listen: SocketAddr,
    print: impl Fn(&AuditReport) -> anyhow::Result<()>,
) -> anyhow::Result<ExitCode> {
    logs::init(LogFormat::Text, Level::INFO)?;
    let socket = daemon::bind("--admin-listen", admin_listen)?;
    let metrics = Arc::new(Metrics::without_reviews()?);
    let mut gauges = AuditMetrics::new(&metrics, pause)?;
    let has_completed = Arc::new(AtomicBool::new(false));
    let admin = socket.local_addr()?;
    info!(version = env!("CARGO_PKG_VERSION"), %admin, "listening");

    let is_ready = Arc::clone(&has_completed);
    let why_not_ready =
        move || (!is_ready.load(Relaxed)).then_some("no audit has been complete yet\n");
    // An audit can compute for seconds at a time, so the probes get a task of their own.
    let admin = tokio::spawn(server::run_admin(
        socket,
        metrics,
        why_not_ready,
        Signals::listen()?,
    ));
    let audits = async {
        loop {
            match audit::run(api.clone(), options.clone()).await {
                Ok(report) => {
                    if report.has_failed_read {
                        warn!(errors = report.errors.len(), "the audit is incomplete");
                    } else {
                        gauges.set(&report.by_namespace(), Timestamp::now());
                        has_completed.store(true, Relaxed);
                    }
                    print(&report)?;
                }
                Err(error) => warn!(error = format!("{error:#}"), "the audit failed"),
            }
            tokio::time::sleep(pause).await;
        }
    };
    tokio::select! {
        stopped = admin => Ok(stopped.map(|()| ExitCode::SUCCESS)?),
        Err::<Infallible, anyhow::Error>(error) = audits => Err(error),
    }
}
