//! A control plane with a block of loopback addresses to itself. Services get theirs from that block,
//! so a server that listens on one is reached through the unmodified registration.

use std::{path::Path, process::Command};

use serde_json::{Value, json};

use crate::{
    api::{self, Api},
    eventually,
    http::Client,
    objects::{self, FLUID, REGISTRATION, Recording, Scenario, named, with},
    pki::Ca,
    process::{Folder, Process},
    repo,
    server::Server,
    tools::{self, command, run},
};

pub const NAME: &str = "fluid-admission";
const CONTROLLERS: &str = "cronjob,deployment,job,replicaset";

pub struct Cluster {
    pub api: Api,
    /// The control plane's own address.
    pub ip: String,
    /// Signs the API server's certificate.
    pub ca: Ca,
    admin_config: String,
    flags: Vec<String>,
    controllers: Option<Process>,
    api_server: Option<Process>,
    _etcd: Process,
    pub folder: Folder,
}

impl Cluster {
    /// `None` if the programs aren't installed.
    pub fn start(api_server_flags: &[&str]) -> Option<Self> {
        tools::have(&tools::CONTROL_PLANE).then_some(())?;
        let (folder, ca) = (Folder::default(), Ca::default());
        let block = format!("127.{}.{}", fastrand::u8(1..255), fastrand::u8(..));
        let ip = format!("{block}.1");
        let (store, peer) = (format!("http://{ip}:2379"), format!("http://{ip}:2380"));
        let etcd = Process::start(command("etcd").args([
            format!("--data-dir={}", folder.join("etcd")),
            format!("--listen-client-urls={store}"),
            format!("--advertise-client-urls={store}"),
            format!("--listen-peer-urls={peer}"),
            "--unsafe-no-fsync".into(),
        ]));

        let (pair, token) = (ca.issue(&ip), format!("{:032x}", fastrand::u128(..)));
        let (certificate, key) = (
            folder.write("tls.crt", pair.certificate),
            folder.write("tls.key", pair.key),
        );
        let flags = [
            format!("--etcd-servers={store}"),
            format!("--bind-address={ip}"),
            format!("--advertise-address={ip}"),
            format!("--service-cluster-ip-range={block}.0/24"),
            format!("--tls-cert-file={certificate}"),
            format!("--tls-private-key-file={key}"),
            format!("--service-account-key-file={certificate}"),
            format!("--service-account-signing-key-file={key}"),
            format!(
                "--token-auth-file={}",
                folder.write("tokens", format!("{token},admin,1,system:masters"))
            ),
            "--service-account-issuer=test".into(),
            "--endpoint-reconciler-type=none".into(),
            "--authorization-mode=RBAC".into(),
            "--allow-privileged".into(),
        ];
        let mut client = Client::new(format!("https://{ip}:6443"), &ca.pem(), None);
        client.token = Some(token.clone());
        let mut cluster = Self {
            api: Api(client),
            ip,
            ca,
            admin_config: String::new(),
            flags: flags
                .into_iter()
                .chain(api_server_flags.iter().map(ToString::to_string))
                .collect(),
            controllers: None,
            api_server: None,
            _etcd: etcd,
            folder,
        };
        cluster.admin_config = cluster.kubeconfig(&token, 6443);
        cluster.start_api_server();
        Some(cluster)
    }

    /// With Fluid's CRDs and everything in deploy/install.yaml but the registration.
    pub fn with_fluid() -> Option<Self> {
        Self::with_fluid_and(&[])
    }

    pub fn with_fluid_and(api_server_flags: &[&str]) -> Option<Self> {
        let cluster = Self::start(api_server_flags)?;
        cluster.add_crds(&objects::crds());
        cluster.install();
        Some(cluster)
    }

    pub fn start_api_server(&mut self) {
        let process = self
            .api_server
            .insert(Process::start(command("kube-apiserver").args(&self.flags)));
        eventually("the API server is ready", || {
            process.assert_running();
            self.api.0.answers("/readyz")
        });
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    /// Turns Deployments, CronJobs and Jobs into pods. No kubelet runs them.
    pub fn start_controllers(&mut self) {
        let mut manager = command("kube-controller-manager");
        manager.args([
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers",
            CONTROLLERS,
        ]);
        self.controllers = Some(Process::start(
            manager.args(["--kubeconfig", &self.admin_config]),
        ));
    }

    pub fn add_crds(&self, crds: &[Value]) {
        self.api.create_all(crds);
        for crd in crds {
            let objects = named(
                FLUID,
                crd["spec"]["names"]["kind"].as_str().unwrap(),
                "",
                "",
            );
            eventually("the CRD is served", || {
                self.api.0.answers(&api::collection(&objects))
            });
        }
    }

    pub fn add_namespace(&self, name: &str) -> Value {
        let namespace = self.api.apply(&named("v1", "Namespace", "", name)).ok();
        self.api
            .apply(&named("v1", "ServiceAccount", name, "default"))
            .ok();
        namespace
    }

    pub fn add_scenario(&self, namespace: &str) -> Scenario {
        let scenario = Scenario::new(namespace);
        self.add_namespace(namespace);
        self.api.apply_all(&scenario.objects());
        scenario
    }

    pub fn add_recording(&self, recording: &Recording) {
        for namespace in ["team-a", "team-b"] {
            self.add_namespace(namespace);
        }
        self.api.apply_all(&recording.objects);
        for pod in &recording.workloads {
            if let Some(account) = pod["spec"]["serviceAccountName"].as_str() {
                let namespace = pod["metadata"]["namespace"].as_str().unwrap();
                self.api
                    .apply(&named("v1", "ServiceAccount", namespace, account))
                    .ok();
            }
        }
    }

    /// Leaves a ThinRuntime terminating, owned by a Dataset that has gone.
    pub fn add_dying_thin_runtime(&self, scenario: &Scenario, name: &str) -> Value {
        let thin = self.api.create(&scenario.thin_runtime(name, "old")).ok();
        self.api.delete(&thin).ok();
        thin
    }

    /// Sets or removes the label with which a namespace opts out.
    pub fn set_skip(&self, namespace: &str, value: Option<&str>) {
        let label = json!({"metadata": {"labels": {"admission.fluid.io/skip": value}}});
        self.api
            .patch(&named("v1", "Namespace", "", namespace), &label)
            .ok();
    }

    /// kubectl or Helm, as the administrator.
    pub fn tool(&self, program: &str) -> Command {
        let mut tool = command(program);
        tool.env("HOME", self.folder.path())
            .env("KUBECONFIG", &self.admin_config);
        tool
    }

    /// Runs `install`, `upgrade` or `template` on the chart, with this Helm and these values.
    pub fn helm(&self, helm: &str, arguments: &[&str], values: &str) -> Command {
        let values = self
            .folder
            .write(&format!("values-{}", fastrand::u64(..)), values);
        let mut helm = self.tool(helm);
        helm.args(arguments).arg(NAME).arg(repo("deploy/chart"));
        helm.args(["--namespace", NAME, "--values", &values]);
        helm
    }

    /// Applies the chart with these values over what is installed.
    pub fn apply_chart(&self, values: &str) {
        let template = ["template", "--skip-tests", "--kube-version=1.30.0"];
        self.api.apply_all(&objects::yaml(&run(
            &mut self.helm("helm", &template, values)
        )));
    }

    /// The first step of the documented install.
    pub fn install(&self) {
        self.apply_manifest(&["--selector", "app.kubernetes.io/component!=registration"]);
    }

    /// The last step of the documented install.
    pub fn register(&self) {
        self.apply_manifest(&[]);
    }

    fn apply_manifest(&self, flags: &[&str]) {
        run(self
            .tool("kubectl")
            .args(["apply", "-f"])
            .arg(repo("deploy/install.yaml"))
            .args(flags));
    }

    /// Waits until the API server calls both webhooks.
    pub fn await_webhooks(&self) {
        let scenario = Scenario::new("probe");
        self.add_namespace("probe");
        let (pod, misnamed) = (scenario.workload("pod-worker"), scenario.reference("1st"));
        eventually("the webhooks are called", || {
            let warnings = self.api.dry_run(&pod).warnings;
            warnings.iter().any(|w| w.contains("not patched"))
                && self.api.dry_run(&misnamed).code == 403
        });
    }

    /// The sum of the API server's own series of this name that have all these labels.
    pub fn metric(&self, name: &str, labels: &[&str]) -> u64 {
        let reply = self.api.0.get("/metrics");
        assert!(reply.is_ok(), "{reply:?}");
        let series = reply.text.lines().filter(|line| {
            line.starts_with(name) && labels.iter().all(|label| line.contains(label))
        });
        series
            .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap())
            .sum()
    }

    pub fn requests(&self, labels: &[&str]) -> u64 {
        self.metric("apiserver_request_total", labels)
    }

    /// How many writes have passed unchecked because a webhook gave no decision.
    pub fn fail_opens(&self) -> u64 {
        self.metric("apiserver_admission_webhook_fail_open_count", &[])
    }

    pub fn service_address(&self) -> String {
        let service = self.api.get(&named("v1", "Service", NAME, NAME)).ok();
        format!("{}:8443", service["spec"]["clusterIP"].as_str().unwrap())
    }

    pub fn registrations() -> [Value; 2] {
        [
            "MutatingWebhookConfiguration",
            "ValidatingWebhookConfiguration",
        ]
        .map(|kind| named(REGISTRATION, kind, "", NAME))
    }

    /// The webhook with its own ServiceAccount and self-managed TLS, as the Deployment runs it.
    pub fn spawn_replica(
        &self,
        binary: &Path,
        listen: &str,
        api_port: u16,
        flags: &[&str],
    ) -> Server {
        let kubeconfig = self.kubeconfig(&self.token(NAME, NAME), api_port);
        let ip = listen.split_once(':').unwrap().0;
        let ours = [
            "--listen",
            listen,
            "--kubeconfig",
            &kubeconfig,
            "--tls-secret=fluid-admission-ca",
            "--tls-name",
            ip,
        ];
        Server::spawn(
            Command::new(binary)
                .env_clear()
                .arg("serve")
                .args(ours)
                .args(flags),
        )
    }

    /// One replica at the Service's address, registered and ready.
    pub fn serve(&self, binary: &Path, flags: &[&str]) -> Server {
        let server = self
            .spawn_replica(binary, &self.service_address(), 6443, flags)
            .ready();
        self.register();
        self.await_webhooks();
        server
    }

    /// Calls a replica directly, trusting what is in its Secret.
    pub fn caller(&self, server: &Server) -> Client {
        server.client(&self.webhook_ca())
    }

    pub fn webhook_ca(&self) -> String {
        let secret = self
            .api
            .get(&named("v1", "Secret", NAME, "fluid-admission-ca"))
            .ok();
        objects::decode(&secret["data"]["ca.crt"])
    }

    pub fn token(&self, namespace: &str, account: &str) -> String {
        let request = with(
            &named("authentication.k8s.io/v1", "TokenRequest", "", account),
            "spec: {}",
        );
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        self.api.0.post(&path, &request).ok()["status"]["token"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn api_as(&self, namespace: &str, account: &str) -> Api {
        let mut api = self.api.clone();
        api.0.token = Some(self.token(namespace, account));
        api
    }

    pub fn admin_config(&self) -> &str {
        &self.admin_config
    }

    /// Writes a kubeconfig, and returns its path.
    pub fn kubeconfig(&self, token: &str, port: u16) -> String {
        let (server, ca) = (
            format!("https://{}:{port}", self.ip),
            objects::encode(&self.ca.pem()),
        );
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority-data": ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": NAME}}],
        });
        self.folder.write(
            &format!("kubeconfig-{}", fastrand::u64(..)),
            config.to_string(),
        )
    }
}
