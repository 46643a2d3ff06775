//! The image's program, run as the chart's pods run it. `make test-image` builds it as the Dockerfile does.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use serde_json::Value;
use testbed::{
    cluster::{Cluster, NAME},
    eventually,
    http::Client,
    objects::named,
    process::{Folder, Process},
    read,
    tools::{self, run},
};

use crate::{
    chart::arguments,
    support::{Ran, assert_has, or_skip},
};

const USER: &str = "65532:65532";
const PROGRAM: &str = "/fluid-admission";
const MOUNT: &str = "var/run/secrets/kubernetes.io/serviceaccount";

/// A root with only the program and a pod's token. All of it belongs to root, so the image's user can write nothing.
struct Container {
    root: Folder,
    pod: Value,
}

impl Container {
    fn new(cluster: &Cluster, pod: Value) -> Self {
        let root = Folder::default();
        let program = fs::read(env::var_os("IMAGE_PROGRAM").unwrap()).unwrap();
        root.write(PROGRAM.trim_start_matches('/'), program);
        let token = cluster.token(NAME, pod["serviceAccountName"].as_str().unwrap());
        for (name, text) in [
            ("token", &*token),
            ("ca.crt", &cluster.ca.pem()),
            ("namespace", NAME),
        ] {
            root.write(&format!("{MOUNT}/{name}"), text);
        }
        run(Command::new("chmod").args(["-R", "a=rX"]).arg(root.path()));
        let program = root.join(PROGRAM.trim_start_matches('/'));
        fs::set_permissions(program, Permissions::from_mode(0o555)).unwrap();
        Self { root, pod }
    }

    /// The pod's command. It listens on `ip`, which stands for the pod's own address.
    fn command(&self, cluster: &Cluster, ip: &str) -> Command {
        let mut command = tools::command("chroot");
        command
            .arg(format!("--userspec={USER}"))
            .args([self.root.path(), PROGRAM.as_ref()])
            .args(arguments(&self.pod).map(|argument| argument.replace("0.0.0.0", ip)))
            .env("KUBERNETES_SERVICE_HOST", &cluster.ip)
            .env("KUBERNETES_SERVICE_PORT", "6443");
        // The chart's only variable, as the kubelet writes it.
        if let Some(name) = self.pod["containers"][0]["env"][0]["name"].as_str() {
            command.env(name, (256 << 20).to_string());
        }
        command
    }

    fn start(&self, cluster: &Cluster, ip: &str) -> Process {
        let mut process = Process::start(&mut self.command(cluster, ip));
        let admin = Client::plain(&format!("{ip}:8080"));
        eventually("the pod is ready", || {
            process.assert_running();
            admin.answers("/readyz")
        });
        assert_has(&admin.get("/metrics").text, "fluid_admission_");
        process
    }
}

#[test]
#[ignore = "needs the image's program, and root"]
fn every_pod_of_the_chart_works_in_an_empty_root() {
    let dockerfile = read("Dockerfile");
    assert_has(&dockerfile, &format!("USER {USER}\n"));
    assert_has(&dockerfile, &format!("ENTRYPOINT [\"{PROGRAM}\"]\n"));

    let cluster = or_skip!(Cluster::with_fluid());
    let (api, scenario) = (&cluster.api, cluster.add_scenario("team-a"));
    let enabled = "{sync: {enabled: true}, monitor: {enabled: true}, audit: {enabled: true}}";
    cluster.apply_chart(enabled);
    let container = |version, kind, name, path| {
        let workload = api.get(&named(version, kind, NAME, name)).ok();
        Container::new(&cluster, workload.pointer(path).unwrap().clone())
    };
    let deployed = |name| container("apps/v1", "Deployment", name, "/spec/template/spec");

    let (webhook, service) = (deployed(NAME), cluster.service_address());
    let mut serving = webhook.start(&cluster, service.split_once(':').unwrap().0);
    cluster.await_webhooks();
    let pod = api.create(&scenario.workload("pod-worker")).ok();
    assert_eq!(pod["metadata"]["labels"]["cost-center"], "vision");

    // One after the other, because they share the control plane's address.
    let sync = deployed("fluid-admission-sync");
    let syncing = sync.start(&cluster, &cluster.ip);
    let edit = serde_json::json!({"spec": {"podMetadata": {"labels": {"cost-center": "speech"}}}});
    api.patch(&scenario.runtime, &edit).ok();
    eventually("sync updates the pod", || {
        api.get(&pod).ok()["metadata"]["labels"]["cost-center"] == "speech"
    });
    drop(syncing);
    drop(deployed("fluid-admission-monitor").start(&cluster, &cluster.ip));

    let path = "/spec/jobTemplate/spec/template/spec";
    let audit = container("batch/v1", "CronJob", "fluid-admission-audit", path);
    let ran = Ran::of(&mut audit.command(&cluster, &cluster.ip), b"");
    assert_has(&ran.stdout, "The API server reaches the webhook.");
    assert_eq!(ran.code, 0, "{ran:#?}");

    serving.terminate();
    assert!(serving.wait().success(), "{}", serving.log());
}
