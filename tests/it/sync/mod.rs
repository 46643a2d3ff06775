//! `fluid-admission sync`, with the chart's own arguments, account and policies. No webhook runs, so
//! every pod starts as one that was created during an outage.

mod policies;

use std::{
    sync::OnceLock,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use testbed::{
    cluster::{Cluster, NAME},
    eventually,
    objects::{self, Scenario, named, with, yaml},
    proxy::Proxy,
    server::Server,
    tools::{self, run},
};

use crate::{
    chart::arguments,
    support::{or_skip, program},
};

const SYNC: &str = "fluid-admission-sync";
const WOKEN_AT: &str = "admission.fluid.io/woken-at";
const VALUES: &str = "
sync: {enabled: true}
audit: {enabled: true}
namespaceSelector:
  matchExpressions:
    - {key: frozen, operator: DoesNotExist}
    - {key: stage, operator: NotIn, values: [old, retired]}
";

fn cluster() -> Option<&'static Cluster> {
    static CLUSTER: OnceLock<Option<Cluster>> = OnceLock::new();
    tools::have(&["helm"]).then_some(())?;
    let start = || installed(VALUES).inspect(|cluster| cluster.add_crds(&objects::crds()));
    CLUSTER.get_or_init(start).as_ref()
}

/// A cluster that has the whole chart except its registration, and no Fluid.
pub fn installed(values: &str) -> Option<Cluster> {
    tools::have(&["helm"]).then_some(())?;
    let cluster = Cluster::start(&[])?;
    cluster.add_namespace(NAME);
    let template = ["template", "--skip-tests", "--kube-version=1.30.0"];
    let mut objects = yaml(&run(&mut cluster.helm("helm", &template, values)));
    objects.retain(|object| {
        object["metadata"]["labels"]["app.kubernetes.io/component"] != "registration"
    });
    cluster.api.create_all(&objects);
    Some(cluster)
}

/// A replica, kept to one test's namespace.
fn start(cluster: &Cluster, namespace: &str, api_port: u16, flags: &[&str]) -> Server {
    let deployment = cluster
        .api
        .get(&named("apps/v1", "Deployment", NAME, SYNC))
        .ok();
    let chart_flags = arguments(&deployment["spec"]["template"]["spec"])
        .filter(|flag| !flag.contains("listen=") && !flag.contains("rate="))
        .map(|flag| {
            flag.replace(
                "selector=",
                &format!("selector=kubernetes.io/metadata.name={namespace},"),
            )
        });
    let account = cluster.kubeconfig(&cluster.token(NAME, SYNC), api_port);
    Server::spawn(
        program()
            .args(chart_flags)
            .args(["--kubeconfig", &account])
            .args(flags),
    )
    .ready()
}

fn edit(cluster: &Cluster, object: &Value, patch: &str) -> Value {
    cluster.api.patch(object, &parse(patch)).ok()
}

fn charge(cluster: &Cluster, scenario: &Scenario, center: &str) {
    let patch = format!("spec: {{podMetadata: {{labels: {{cost-center: {center}}}}}}}");
    edit(cluster, &scenario.runtime, &patch);
}

fn center(cluster: &Cluster, pod: &Value) -> Value {
    cluster.api.get(pod).ok()["metadata"]["labels"]["cost-center"].take()
}

#[track_caller]
fn await_center(cluster: &Cluster, pods: &[Value], expected: &Value) {
    eventually(&format!("the pods' label is {expected}"), || {
        pods.iter().all(|pod| center(cluster, pod) == *expected)
    });
}

fn add_workers(cluster: &Cluster, scenario: &Scenario, count: usize) -> Vec<Value> {
    let worker = scenario.workload("pod-worker");
    let add = |i| {
        cluster
            .api
            .create(&with(
                &worker,
                &format!("metadata: {{name: imagenet-worker-{i}}}"),
            ))
            .ok()
    };
    (0..count).map(add).collect()
}

fn writes(replica: &Server) -> u64 {
    replica.metric("sync_writes_total", &["written"])
}

/// Long enough for a write that shouldn't happen to have happened.
fn linger() {
    sleep(Duration::from_millis(1500));
}

#[test]
fn pods_follow_their_namespaces_defaults_and_keep_them_through_a_typo() {
    let cluster = or_skip!(cluster());
    let scenario = cluster.add_scenario("defaults");
    let pods = add_workers(cluster, &scenario, 2);
    let replica = start(cluster, "defaults", 6443, &[]);
    let annotate = |metadata: &str| {
        let namespace = named("v1", "Namespace", "", "defaults");
        (cluster.api.patch(
            &namespace,
            &crate::namespace_defaults::annotations(metadata, ""),
        ))
        .ok()
    };
    edit(
        cluster,
        &scenario.runtime,
        "spec: {podMetadata: {labels: {cost-center: null}}}",
    );
    for center in ["north", "south"] {
        annotate(&format!("labels: {{cost-center: {center}}}"));
        await_center(cluster, &pods, &json!(center));
    }
    let before = writes(&replica);
    annotate("lables: {cost-center: west}");
    linger();
    assert_eq!(
        (center(cluster, &pods[0]), writes(&replica)),
        (json!("south"), before)
    );
    annotate("");
    await_center(cluster, &pods, &Value::Null);
}

#[test]
fn two_replicas_write_each_change_to_each_pod_once() {
    let cluster = or_skip!(cluster());
    let scenario = cluster.add_scenario("edits");
    let add = |name| cluster.api.create(&scenario.workload(name)).ok();
    let pods = ["pod-master", "pod-worker"].map(add);
    let others = [
        with(
            &scenario.workload("pod-reference-fuse"),
            "metadata: {namespace: edits}",
        ),
        scenario.workload("pod-loader"),
    ]
    .map(|pod| {
        cluster
            .api
            .create(&with(&pod, "spec: {priorityClassName: null}"))
            .ok()
    });
    let replicas = [(); 2].map(|()| start(cluster, "edits", 6443, &[]));
    let pods = [&pods[..], &[add("pod-client")]].concat();
    await_center(cluster, &pods, &json!("vision"));

    for (value, expected) in [
        ("speech", json!("speech")),
        ("vision", json!("vision")),
        ("null", Value::Null),
    ] {
        charge(cluster, &scenario, value);
        await_center(cluster, &pods, &expected);
    }
    edit(cluster, &scenario.runtime, "spec: {worker: {replicas: 2}}");
    cluster
        .api
        .set_status(&pods[0], &json!({"phase": "Running"}));
    linger();
    assert_eq!(replicas.iter().map(writes).sum::<u64>(), 3 * 4);
    for mut replica in replicas {
        assert_eq!(replica.metric("sync_writes_total", &["error"]), 0);
        assert_eq!(replica.metric("sync_pods_differing", &[]), 0);
        replica.process.terminate();
        assert!(replica.process.wait().success());
    }
    for pod in others {
        assert_eq!(cluster.api.get(&pod).ok(), pod);
    }
}

#[test]
fn one_manual_change_is_undone_but_a_persistent_writer_keeps_its_value_until_the_next_edit() {
    let cluster = or_skip!(cluster());
    let scenario = cluster.add_scenario("contested");
    let (pods, sync) = (
        add_workers(cluster, &scenario, 1),
        start(cluster, "contested", 6443, &[]),
    );
    await_center(cluster, &pods, &json!("vision"));

    let overwrite = || {
        edit(
            cluster,
            &pods[0],
            "metadata: {labels: {cost-center: theirs}}",
        )
    };
    for _ in 0..2 {
        overwrite();
        await_center(cluster, &pods, &json!("vision"));
    }
    overwrite();
    eventually("the pod counts as contested", || {
        sync.metric("sync_pods_differing", &["contested"]) == 1
    });
    sync.await_log("another writer");
    assert_eq!(
        (center(cluster, &pods[0]), writes(&sync)),
        (json!("theirs"), 3)
    );

    charge(cluster, &scenario, "speech");
    await_center(cluster, &pods, &json!("speech"));
    eventually("nothing differs", || {
        sync.metric("sync_pods_differing", &[]) == 0
    });
}

#[test]
fn every_opt_out_is_honoured_until_it_is_lifted() {
    let cluster = or_skip!(cluster());
    let scenario = cluster.add_scenario("opt-outs");
    let (pods, namespace) = (
        add_workers(cluster, &scenario, 1),
        named("v1", "Namespace", "", "opt-outs"),
    );
    let _idle = start(
        cluster,
        "opt-outs",
        6443,
        &["--rule=pod-metadata-stale=off"],
    );
    linger();
    assert_eq!(center(cluster, &pods[0]), Value::Null);

    let _sync = start(cluster, "opt-outs", 6443, &[]);
    let opt_outs = [
        (
            &scenario.runtime,
            "annotations",
            "admission.fluid.io/skip",
            "true",
        ),
        (&namespace, "labels", "admission.fluid.io/skip", "true"),
        (&namespace, "labels", "frozen", "yes"),
        (&namespace, "labels", "stage", "retired"),
    ];
    for (i, (object, section, key, value)) in opt_outs.into_iter().enumerate() {
        let set = |value: Value| {
            cluster
                .api
                .patch(object, &json!({"metadata": {section: {key: value}}}))
                .ok()
        };
        let new = format!("team-{i}");
        set(value.into());
        charge(cluster, &scenario, &new);
        linger();
        assert_ne!(center(cluster, &pods[0]), new, "{key}");
        set(Value::Null);
        await_center(cluster, &pods, &new.into());
    }
}

#[test]
fn a_large_runtime_is_paced_and_holds_up_no_other() {
    let cluster = or_skip!(cluster());
    let scenario = cluster.add_scenario("paced");
    add_workers(cluster, &scenario, 60);
    let begin = Instant::now();
    let sync = start(cluster, "paced", 6443, &["--rate=2"]);
    eventually("it has begun", || writes(&sync) > 0);

    let small = |object: &Value| objects::replacing(object, "imagenet", "small");
    cluster.api.create(&small(&scenario.runtime)).ok();
    let pod = cluster
        .api
        .create(&small(&scenario.workload("pod-worker")))
        .ok();
    await_center(cluster, &[pod], &json!("vision"));
    eventually("the rest are counted", || {
        sync.metric("sync_pods_differing", &["pending"]) > 0
    });
    assert!(writes(&sync) <= 2 * (begin.elapsed().as_secs() + 1));
}

#[test]
fn an_edit_during_an_outage_arrives_afterwards() {
    let cluster = or_skip!(cluster());
    let scenario = cluster.add_scenario("outage");
    let (proxy, api_server) = (
        Proxy::start(&format!("{}:6444", cluster.ip)),
        format!("{}:6443", cluster.ip),
    );
    proxy.route_to(&[&api_server]);
    let (pods, sync) = (
        add_workers(cluster, &scenario, 1),
        start(cluster, "outage", 6444, &[]),
    );
    await_center(cluster, &pods, &json!("vision"));

    proxy.route_to(&[]);
    proxy.cut();
    eventually("it says that it isn't ready", || {
        !sync.admin.answers("/readyz")
    });
    charge(cluster, &scenario, "speech");
    proxy.route_to(&[&api_server]);
    await_center(cluster, &pods, &json!("speech"));
}

#[test]
fn a_reference_that_loses_its_thin_runtime_is_woken_once() {
    let cluster = or_skip!(cluster());
    let (api, scenario) = (&cluster.api, cluster.add_scenario("references"));
    let unbound = |dataset: &Value| {
        api.apply(&with(dataset, "status: {phase: NotBound, conditions: []}"))
            .ok()
    };
    let add_thin = |name| {
        api.create(&with(
            &scenario.thin_runtime(name, "1"),
            "metadata: {finalizers: null}",
        ))
        .ok()
    };
    let (thin, _) = (add_thin("stuck"), add_thin("binding"));
    let skipping = with(
        &scenario.reference("skips"),
        "metadata: {annotations: {admission.fluid.io/skip: 'true'}}",
    );
    let left = [
        scenario.reference("binding"),
        scenario.dataset.clone(),
        skipping,
    ]
    .map(|dataset| unbound(&dataset));
    let (stuck, sync) = (
        unbound(&scenario.reference("stuck")),
        start(cluster, "references", 6443, &[]),
    );
    let is_woken =
        |dataset: &Value| api.get(dataset).ok()["metadata"]["annotations"][WOKEN_AT].is_string();

    api.delete(&thin).ok();
    eventually("it is woken", || is_woken(&stuck));
    sleep(Duration::from_secs(4));
    assert_eq!(writes(&sync), 1);
    assert!(!left.iter().any(is_woken));
}

#[test]
fn it_may_be_installed_before_fluid() {
    let cluster = or_skip!(installed(VALUES));
    let sync = start(&cluster, "team-a", 6443, &[]);
    assert_eq!(sync.process.log().matches("isn't installed").count(), 9);
    assert_eq!(sync.metric("watch_healthy", &[]), 3);
}

fn parse(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}
