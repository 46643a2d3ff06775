//! One namespace against the rest, behind a real API server.

use testbed::{
    cluster::Cluster,
    eventually,
    objects::{engine_pair, with},
    server::Server,
    tenant::Tenant,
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
    let sync = [
        "sync",
        "--all-engines",
        "--kubeconfig",
        cluster.admin_config(),
    ];
    let sync = Server::spawn(program().args(sync)).ready();
    eventually("sync does its work", || {
        api.get(&missed).ok()["metadata"]["labels"]["cost-center"] == "vision"
    });

    let two_paths = "spec: {tieredstore: {levels: [{mediumtype: SSD, path: '/a,/b', quota: 1Gi}]}}";
    let crashing = with(&engine_pair("team-a", 2)[1], two_paths);
    tenant.during_barrage(&cluster, 41, || {
        let loaders = || server.metric("requests_total", &["Job"]);
        eventually("the tenant has had its turns", || {
            let pod = api.dry_run(&scenario.workload("pod-worker")).ok();
            assert_eq!(pod["metadata"]["labels"]["cost-center"], "vision");
            assert_has(&api.create(&crashing).text, "[controller-crash]");
            assert!(server.admin.answers("/healthz"));
            loaders() >= 24
        });
    });
    // Nor does it let the tenant's own mistakes pass. Whether each answer is in time is for the benchmark.
    let count = |outcome| server.metric("requests_total", &["Dataset", outcome]);
    assert_eq!(count("allowed"), 0);
    assert!(count("denied") > 1);
    for (name, own) in [("serve", &server), ("sync", &sync)] {
        let peak = own.process.memory_mib("VmHWM");
        assert!(peak < MEMORY_LIMIT_MIB, "{name}: {peak} MiB");
        eprintln!("{name}'s peak: {peak:.0} MiB");
    }
}
