//! `make demo`: what Fluid gets wrong, before and after, on a control plane that lasts for this run.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a demo may panic"
)]

use std::{
    env,
    path::Path,
    process::{Command, ExitCode},
};

use testbed::{
    cluster::Cluster,
    eventually,
    objects::{Recording, Scenario, engine_pair, with, yaml},
    read,
    server::Server,
};

const WORKER: &str = r#"jsonpath=cost-center: {.metadata.labels.cost-center}{"\n"}pull secrets: {.spec.imagePullSecrets[*].name}"#;
const LOADER: &str =
    r#"jsonpath=volumes: {..volumes[*].name}{"\n"}init containers: {..initContainers[*].name}"#;

const TWO_PATHS: &str =
    "spec: {tieredstore: {levels: [{mediumtype: SSD, path: '/mnt/a,/mnt/b', quota: 100Gi}]}}";

fn main() -> ExitCode {
    println!(
        "Starting etcd and kube-apiserver on loopback. Fluid's controllers don't run here: the pods and"
    );
    println!("the Job are the ones that they were recorded creating.");
    let Some(cluster) = Cluster::with_fluid() else {
        return ExitCode::FAILURE;
    };
    cluster.add_namespace("team-a");
    for file in ["class.yaml", "imagenet.yaml"] {
        cluster
            .api
            .apply_all(&yaml(&read(&format!("examples/objects/{file}"))));
    }
    let (scenario, mut recording) = (Scenario::new("team-a"), Recording::of("v1.0.8"));
    recording
        .objects
        .retain(|object| object["metadata"]["name"] == "juicefs");
    cluster.add_recording(&recording);
    let juicefs_loader = recording.workload("Pod", "warm-loader-job-");
    cluster.add_dying_thin_runtime(&scenario, "view");
    for (file, object) in [
        ("worker-pod.json", scenario.workload("pod-worker")),
        ("loader-job.json", scenario.workload("job-loader")),
        ("juicefs-loader-pod.json", juicefs_loader.clone()),
        ("reference.json", scenario.reference("view")),
        ("jindo.json", with(&engine_pair("team-a", 2)[1], TWO_PATHS)),
    ] {
        cluster.folder.write(file, object.to_string());
    }

    println!("\n======== Without fluid-admission ========");
    show_gaps(&cluster);

    // target/debug/examples/demo is beside target/debug/fluid-admission.
    let binary = env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .join("fluid-admission");
    let server = cluster.serve(&binary, &[]);
    eventually("every engine's pods are patched", || {
        cluster
            .api
            .dry_run(juicefs_loader)
            .text
            .contains("team-registry")
    });
    println!("\n======== With fluid-admission ========");
    show_gaps(&cluster);

    show_explain(&cluster, &binary);
    show_sync(&cluster, &binary, &scenario);

    println!("\n======== Its metrics ========\n");
    let metrics = server.admin.get("/metrics").text;
    let counters = ["requests_total", "patches_total", "findings_total"]
        .map(|name| format!("fluid_admission_{name}"));
    for line in metrics
        .lines()
        .filter(|line| counters.iter().any(|name| line.starts_with(name)) && !line.ends_with(" 0"))
    {
        println!("{line}");
    }
    println!("\nCleaning up.");
    ExitCode::SUCCESS
}

fn show_gaps(cluster: &Cluster) {
    for (title, file, output) in [
        (
            "1. The runtime asks for the label cost-center and the pull secret team-registry.",
            "worker-pod.json",
            WORKER,
        ),
        (
            "2. A loader needs the runtime's config and the Dataset's Secrets.",
            "loader-job.json",
            LOADER,
        ),
        (
            "3. On released Fluid, a JuiceFSRuntime's loader needs the same label and pull secret.",
            "juicefs-loader-pod.json",
            WORKER,
        ),
        (
            "4. A Dataset created while its old ThinRuntime terminates would never bind.",
            "reference.json",
            "name",
        ),
        (
            "5. One quota for two paths would crash Fluid's Jindo controller, for every tenant.",
            "jindo.json",
            "name",
        ),
    ] {
        println!("\n{title}\n$ kubectl create --dry-run=server -f {file} -o '{output}'");
        let mut kubectl = cluster.tool("kubectl");
        kubectl.current_dir(cluster.folder.path()).args([
            "create",
            "--dry-run=server",
            "-f",
            file,
            "-o",
            output,
        ]);
        print(&mut kubectl);
    }
}

fn show_explain(cluster: &Cluster, binary: &Path) {
    println!(
        "\n======== explain ========\n\nA runtime's name has a slip in it, so its Dataset is stuck."
    );
    let [dataset, runtime] = engine_pair("team-a", 0);
    cluster
        .api
        .create(&with(&dataset, "metadata: {name: speech}"))
        .ok();
    cluster
        .api
        .create(&with(&runtime, "metadata: {name: speach}"))
        .ok();
    println!("$ fluid-admission explain speech -n team-a");
    print(Command::new(binary).args([
        "explain",
        "speech",
        "-n",
        "team-a",
        "--kubeconfig",
        cluster.admin_config(),
    ]));
}

fn show_sync(cluster: &Cluster, binary: &Path, scenario: &Scenario) {
    println!("\n======== sync ========\n\nThe runtime's label is edited while its worker runs.");
    let _sync =
        Server::spawn(Command::new(binary).args(["sync", "--kubeconfig", cluster.admin_config()]))
            .ready();
    let pod = cluster.api.create(&scenario.workload("pod-worker")).ok();
    let kubectl = |words: &[&str]| {
        println!("$ kubectl {}", words.join(" "));
        print(
            cluster
                .tool("kubectl")
                .arg("--namespace=team-a")
                .args(words),
        );
    };
    let get = ["get", "pods", "-L", "cost-center"];
    kubectl(&get);
    let edit = r#"{"spec":{"podMetadata":{"labels":{"cost-center":"speech"}}}}"#;
    kubectl(&[
        "patch",
        "cacheruntime",
        "imagenet",
        "--type=merge",
        "-p",
        edit,
    ]);
    eventually("the pod has the new label", || {
        cluster.api.get(&pod).ok()["metadata"]["labels"]["cost-center"] == "speech"
    });
    kubectl(&get);
}

fn print(command: &mut Command) {
    let printed = command.output().unwrap();
    let text = String::from_utf8([printed.stdout, printed.stderr].concat()).unwrap();
    println!("{}", text.trim_end());
}
