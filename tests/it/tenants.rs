//! One namespace against the rest, behind a real API server.

use serde_json::json;
use testbed::{
    cluster::Cluster,
    eventually,
    objects::{Scenario, engine_pair, names, with},
    server::Server,
    tenant::{Crowd, Tenant},
};

use crate::support::{MEMORY_LIMIT_MIB, assert_has, binary, or_skip, program};

#[test]
#[ignore = "needs the machine to itself; `make test` runs it after the others"]
fn whatever_one_namespace_stores_and_sends_the_others_get_their_pods_and_verdicts() {
    let cluster = or_skip!(Cluster::with_fluid());
    let (api, tenant) = (&cluster.api, Tenant::move_in(&cluster));
    let scenario = cluster.add_scenario("team-a");
    let missed = api.create(&scenario.workload("pod-master")).ok();
    let server = cluster.serve(binary(), &[]);
    let sync = ["sync", "--kubeconfig", cluster.admin_config()];
    let sync = Server::spawn(program().args(sync)).ready();
    eventually("sync does its work", || {
        api.get(&missed).ok()["metadata"]["labels"]["cost-center"] == "vision"
    });

    let replies = tenant.during_barrage(&cluster, 41, || {
        let loaders = || server.metric("requests_total", &["Job"]);
        eventually("the tenant has had its turns", || {
            assert_served(&cluster, &scenario);
            assert!(server.admin.answers("/healthz"));
            loaders() >= 24
        });
    });
    // Nor do the tenant's own invalid Datasets pass, by its own replies and by the API server's count.
    assert!(replies.iter().all(|reply| reply.json["kind"] != "Dataset"));
    assert_eq!(rules_failed_open(&cluster), 0);
    assert!(server.metric("requests_total", &["Dataset", "denied"]) > 1);
    assert_within_memory("serve", &server);
    assert_within_memory("sync", &sync);
}

#[test]
#[ignore = "needs the machine to itself; `make test` runs it after the others"]
fn many_namespaces_together_neither_exhaust_the_memory_nor_keep_another_waiting() {
    let cluster = or_skip!(Cluster::with_fluid());
    let crowd = Crowd::move_in(&cluster);
    let (api, scenario) = (&cluster.api, cluster.add_scenario("team-a"));
    let server = cluster.serve(binary(), &[]);
    let sync = ["sync", "--kubeconfig", cluster.admin_config()];
    let sync = Server::spawn(program().args(sync)).ready();

    let sidecar = api.dry_run(&crowd.sidecar_pod());
    assert_has(
        &sidecar.warnings.join("\n"),
        "a pod gets only the first 1000",
    );
    assert_eq!(names(&sidecar.ok()["spec"]["imagePullSecrets"]).len(), 1000);

    let mut large_pod = scenario.workload("pod-worker");
    large_pod["spec"]["containers"][0]["env"] =
        vec![json!({"name": "A", "value": "b"}); 10_000].into();
    let replies = crowd.during_barrage(&cluster, || {
        for _ in 0..10 {
            assert_served(&cluster, &scenario);
            let pod = api.dry_run(&large_pod).ok();
            assert_eq!(pod["metadata"]["labels"]["cost-center"], "vision");
        }
    });
    assert!(replies.iter().all(|reply| reply.json["kind"] != "Dataset"));
    assert_eq!(rules_failed_open(&cluster), 0);
    assert_within_memory("serve", &server);
    assert_within_memory("sync", &sync);
}

#[track_caller]
fn assert_served(cluster: &Cluster, scenario: &Scenario) {
    let pod = cluster.api.dry_run(&scenario.workload("pod-worker")).ok();
    assert_eq!(pod["metadata"]["labels"]["cost-center"], "vision");
    let two_paths = "spec: {tieredstore: {levels: [{mediumtype: SSD, path: '/a,/b', quota: 1Gi}]}}";
    let crashing = with(&engine_pair("team-a", 2)[1], two_paths);
    assert_has(&cluster.api.create(&crashing).text, "[controller-crash]");
}

/// A tenant's own Jobs and sidecars may go unpatched, as `failurePolicy.otherPods` allows.
fn rules_failed_open(cluster: &Cluster) -> u64 {
    cluster.metric(
        "apiserver_admission_webhook_fail_open_count",
        &[r#"type="validating""#],
    )
}

#[track_caller]
fn assert_within_memory(name: &str, server: &Server) {
    let peak = server.process.memory_mib("VmHWM");
    assert!(peak < MEMORY_LIMIT_MIB, "{name}: {peak} MiB");
    eprintln!("{name}'s peak: {peak:.0} MiB");
}
