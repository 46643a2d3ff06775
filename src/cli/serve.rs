//! `fluid-admission serve`.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, ensure};

use super::{
    ClusterArgs,
    daemon::{DaemonArgs, bind},
    hint,
    tasks::Tasks,
};
use crate::{
    catalog::{Discovery, WatchedCluster},
    cluster::Api,
    fluid::{Key, observed::REGISTRATION_NAME},
    manifests,
    review::{
        events::Recorder,
        offline::Offline,
        reviewer::{ObjectSource, Reviewer},
    },
    rules::{Mode, RULES},
    server::{
        Callers, Server, Signals, Sockets,
        tls::{self, Resolver, files::CertificateFiles, managed},
    },
    telemetry::metrics::Metrics,
};

const EXAMPLES: &str = "\
Examples:
  fluid-admission serve --objects examples/objects
  fluid-admission serve --listen 0.0.0.0:8443 --tls-secret fluid-admission-ca
  fluid-admission serve --tls-cert tls.crt --tls-key tls.key --rule thinruntime-terminating=warn";

/// With a shorter lifetime, a certificate could expire between two of the polls that renew it.
const MIN_CERTIFICATE_LIFETIME: Duration = Duration::from_secs(8);

const RENEWAL_TASK: &str = "the renewal of the certificate";

/// Run the webhook
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to serve /mutate and /validate, over TLS
    #[arg(
        long,
        value_name = "ADDRESS",
        env = "FLUID_ADMISSION_LISTEN",
        default_value = "127.0.0.1:8443"
    )]
    listen: SocketAddr,

    /// Read Fluid's objects from a file or folder instead of a cluster (repeatable)
    #[arg(
        long,
        value_name = "PATH",
        env = "FLUID_ADMISSION_OBJECTS",
        conflicts_with = "tls_secret"
    )]
    objects: Vec<PathBuf>,

    /// How long to keep serving after SIGTERM, while the Service stops routing here
    #[arg(
        long,
        value_name = "DURATION",
        env = "FLUID_ADMISSION_DRAIN",
        default_value = "5s"
    )]
    drain: humantime::Duration,

    /// The namespaces whose pods may call the webhook. Without --client-ca, any other pod is refused,
    /// unless it is on the host's network
    #[arg(
        long,
        value_name = "NAMESPACES",
        env = "FLUID_ADMISSION_CALLER_NAMESPACES",
        value_delimiter = ',',
        default_value = "kube-system"
    )]
    caller_namespaces: Vec<String>,

    #[command(flatten)]
    daemon: DaemonArgs,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    tls: TlsArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "TLS")]
struct TlsArgs {
    /// The certificate chain. It is reloaded when it changes. With --objects, it is generated if missing
    #[arg(
        long,
        value_name = "FILE",
        env = "FLUID_ADMISSION_TLS_CERT",
        default_value = "certs/tls.crt"
    )]
    tls_cert: PathBuf,

    /// The certificate's key: PKCS#8, PKCS#1 or SEC1
    #[arg(
        long,
        value_name = "FILE",
        env = "FLUID_ADMISSION_TLS_KEY",
        default_value = "certs/tls.key"
    )]
    tls_key: PathBuf,

    /// Use self-managed TLS: keep a CA in this Secret, and write it to the webhook configurations
    #[arg(long, value_name = "NAME", env = "FLUID_ADMISSION_TLS_SECRET", conflicts_with_all = ["tls_cert", "tls_key"])]
    tls_secret: Option<String>,

    /// The namespace of that Secret and of the webhook's Service [default: the pod's or the context's]
    #[arg(long, env = "FLUID_ADMISSION_NAMESPACE", value_parser = super::namespace)]
    namespace: Option<String>,

    /// Another DNS name or IP address to put in generated certificates (repeatable)
    #[arg(
        long = "tls-name",
        value_name = "NAME",
        env = "FLUID_ADMISSION_TLS_NAME",
        value_delimiter = ','
    )]
    tls_names: Vec<String>,

    /// How long a self-managed CA is valid; it is replaced halfway
    #[arg(
        long,
        value_name = "DURATION",
        env = "FLUID_ADMISSION_TLS_CA_LIFETIME",
        default_value = "365d"
    )]
    tls_ca_lifetime: humantime::Duration,

    /// How long a self-managed serving certificate is valid; it is replaced halfway
    #[arg(
        long,
        value_name = "DURATION",
        env = "FLUID_ADMISSION_TLS_CERT_LIFETIME",
        default_value = "24h"
    )]
    tls_cert_lifetime: humantime::Duration,

    /// Accept only callers with a client certificate from this CA
    #[arg(long, value_name = "FILE", env = "FLUID_ADMISSION_CLIENT_CA")]
    client_ca: Option<PathBuf>,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cache_bytes = args.daemon.cache_bytes();
    let (admin, policy) = args.daemon.start()?;
    let signals = Signals::listen()?;
    let metrics = Arc::new(Metrics::new()?);

    let certificate = Arc::new(Resolver::default());
    let acceptor = tls::acceptor(Arc::clone(&certificate), args.tls.client_ca.as_deref())?;
    let sockets = Sockets {
        webhook: bind("--listen", args.listen)?,
        admin,
    };
    let (listen, admin) = (sockets.webhook.local_addr()?, sockets.admin.local_addr()?);

    for rule in RULES.iter().filter(|rule| rule.default == Mode::Deny) {
        metrics.expect_denials_by(rule.id);
    }
    let discovery = Arc::new(Discovery::new(policy.clone(), Arc::clone(&metrics)));
    let mut tasks = Tasks::default();
    let (origin, recorder, callers, hint) = if args.objects.is_empty() {
        let api = args
            .cluster
            .connect()
            .await
            .context("to serve from files instead, pass --objects")?;
        args.tls.start(&api, &certificate, &metrics, &mut tasks)?;
        let watched = WatchedCluster::new(&api, cache_bytes, Arc::clone(&metrics));
        for kind in WatchedCluster::kinds() {
            tasks.spawn(
                format!("the watch of {}", kind.plural()),
                Arc::clone(&watched).follow(kind),
            );
        }
        tasks.spawn(
            "the watch of Fluid's controllers",
            Arc::clone(&discovery).follow(api.clone()),
        );
        let callers = (args.tls.client_ca.is_none())
            .then(|| Callers::new(api.clone(), args.caller_namespaces));
        let (recorder, sending) = Recorder::new(api, Arc::clone(&metrics));
        tasks.spawn("the sending of Events", sending);
        (
            ObjectSource::Cluster(watched),
            Some(recorder),
            callers,
            None,
        )
    } else {
        let documents = manifests::read(&args.objects, "default")?;
        let offline = Offline::new(&documents, policy)?;
        let files = args.tls.files();
        files.generate_if_absent(&args.tls.names([
            "localhost".into(),
            "127.0.0.1".into(),
            "::1".into(),
            listen.ip().to_string(),
        ]))?;
        tasks.spawn(
            RENEWAL_TASK,
            files.follow(Arc::clone(&certificate), Arc::clone(&metrics))?,
        );
        let hint = hint::curl(&offline, listen, &args.tls.tls_cert);
        (ObjectSource::Files(offline.objects), None, None, hint)
    };
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %listen, %admin, "listening");
    if let Some(hint) = hint {
        super::to_stdout(|out| {
            writeln!(
                out,
                "\nTo see a patch, paste this into another terminal:\n\n{hint}\n"
            )
        })?;
    }

    let server = Server {
        reviewer: Reviewer { origin, discovery },
        metrics,
        recorder,
        certificate,
        callers,
    };
    tasks
        .supervise(server.run(sockets, acceptor, signals, args.drain.into()))
        .await?;
    Ok(ExitCode::SUCCESS)
}

impl TlsArgs {
    fn files(&self) -> CertificateFiles {
        CertificateFiles {
            certificate: self.tls_cert.clone(),
            key: self.tls_key.clone(),
        }
    }

    fn names(&self, default_names: impl IntoIterator<Item = String>) -> Vec<String> {
        default_names
            .into_iter()
            .chain(self.tls_names.iter().cloned())
            .collect()
    }

    fn start(
        &self,
        api: &Api,
        resolver: &Arc<Resolver>,
        metrics: &Arc<Metrics>,
        tasks: &mut Tasks,
    ) -> anyhow::Result<()> {
        let (resolver, metrics) = (Arc::clone(resolver), Arc::clone(metrics));
        let Some(secret) = &self.tls_secret else {
            tasks.spawn(RENEWAL_TASK, self.files().follow(resolver, metrics)?);
            return Ok(());
        };
        let (ca_lifetime, certificate_lifetime) = (*self.tls_ca_lifetime, *self.tls_cert_lifetime);
        ensure!(
            certificate_lifetime >= MIN_CERTIFICATE_LIFETIME,
            "--tls-cert-lifetime must be at least {MIN_CERTIFICATE_LIFETIME:?}"
        );
        ensure!(
            ca_lifetime / 3 >= certificate_lifetime,
            "--tls-ca-lifetime must be at least three times --tls-cert-lifetime"
        );
        let namespace = self.namespace.as_deref().unwrap_or(api.default_namespace());
        let options = managed::Options {
            secret: Key::new(namespace, secret),
            names: self.names([format!("{REGISTRATION_NAME}.{namespace}.svc")]),
            ca_lifetime,
            certificate_lifetime,
        };
        tasks.spawn(
            RENEWAL_TASK,
            managed::maintain(api.clone(), options, resolver, metrics),
        );
        Ok(())
    }
}
