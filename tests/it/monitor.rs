//! What is wrong now, by namespace: `audit --summary`, `audit --every` and the chart's two read-only roles.

use serde_json::{Value, json};
use testbed::{
    cluster::{Cluster, NAME},
    eventually,
    objects::{FLUID, RBAC, Scenario, named, with},
    server::Server,
    tools,
};

use crate::{
    audit::{audit, audit_as},
    chart::arguments,
    support::{Ran, assert_has, or_skip, program},
};

const MONITOR: &str = "fluid-admission-monitor";

/// The chart without its registration, so that broken objects can be stored.
fn cluster() -> Option<Cluster> {
    tools::have(&["helm"]).then_some(())?;
    let cluster = crate::sync::installed("monitor: {enabled: true, interval: 1s}")?;
    cluster.add_crds(&testbed::objects::crds());
    Some(cluster)
}

/// A Dataset that is denied for its name.
pub fn misnamed(namespace: &str, name: &str) -> Value {
    with(
        &named(FLUID, "Dataset", namespace, name),
        "spec: {mounts: [{name: a, mountPoint: 's3://ab'}]}",
    )
}

#[test]
fn the_summary_has_a_row_for_each_namespace_and_a_bound_reader_can_audit_its_own() {
    let cluster = or_skip!(cluster());
    let api = &cluster.api;
    let scenario = cluster.add_scenario("healthy");
    api.create(&named("v1", "ConfigMap", "healthy", "blockcache-templates"))
        .ok();
    for name in ["broken", "unused"] {
        cluster.add_namespace(name);
    }
    let accepting = "metadata: {annotations: {admission.fluid.io/accept: name-invalid}}";
    api.create_all(&[
        misnamed("broken", "1st"),
        misnamed("broken", "2nd"),
        with(&misnamed("broken", "3rd"), accepting),
    ]);
    api.create(&with(
        &Scenario::new("absent").reference("view"),
        "metadata: {namespace: broken}",
    ))
    .ok();

    let ran = audit_as(cluster.admin_config(), &["-A", "--summary"]);
    let rows: Vec<_> = ran
        .stdout
        .lines()
        .take_while(|line| !line.is_empty())
        .collect();
    let expected = [
        "NAMESPACE  PROBLEMS  WARNINGS  ACCEPTED  COMMONEST",
        "(cluster)  0         1         0         registration-broken",
        "broken     2         1         1         name-invalid",
        "healthy    0         0         0         -",
    ];
    assert_eq!((ran.code, rows), (1, expected.into()));
    assert_eq!(
        audit(&cluster, &["-n=healthy", "--summary"]).json()["namespaces"][1],
        json!({"namespace": "healthy", "problems": 0, "warnings": 0, "accepted": 0, "commonestRule": null})
    );

    let tenant = cluster.kubeconfig(&cluster.token("healthy", "default"), 6443);
    assert_eq!(audit_as(&tenant, &["-n=healthy"]).code, 2);
    let binding = "{roleRef: {kind: ClusterRole, name: fluid-admission-reader}, subjects: [{kind: ServiceAccount, name: default}]}";
    api.create(&with(
        &named(RBAC, "RoleBinding", "healthy", "reader"),
        binding,
    ))
    .ok();
    eventually("the role applies", || {
        audit_as(&tenant, &["-n=healthy"]).code == 0
    });
    let notes = audit_as(&tenant, &["-n=healthy", "--stuck-after=0s"]).stdout;
    assert!(
        !notes.contains("in namespace healthy") && !notes.contains("read namespaces"),
        "{notes}"
    );
    let name = scenario.dataset["metadata"]["name"].as_str().unwrap();
    let explained = Ran::of(
        program().args(["explain", name, "-n=healthy", "--kubeconfig", &tenant]),
        b"",
    );
    assert_has(&explained.stdout, "CacheRuntime");
    assert!(
        explained.code < 2 && !explained.stdout.contains("in namespace healthy"),
        "{explained:?}"
    );
    assert_eq!(audit_as(&tenant, &["-n=broken"]).code, 2);
}

#[test]
fn the_gauge_follows_the_findings_and_a_failed_audit_leaves_it_alone() {
    let cluster = or_skip!(cluster());
    let api = &cluster.api;
    cluster.add_namespace("team");
    let stored = [misnamed("team", "1st"), misnamed("team", "2nd")];
    api.create_all(&stored);
    let deployment = api.get(&named("apps/v1", "Deployment", NAME, MONITOR)).ok();
    let flags =
        arguments(&deployment["spec"]["template"]["spec"]).filter(|flag| !flag.contains("listen="));
    let account = cluster.kubeconfig(&cluster.token(NAME, MONITOR), 6443);
    let monitor =
        Server::spawn(
            program()
                .args(flags)
                .args(["--stuck-after=0s", "--kubeconfig", &account]),
        )
        .ready();
    let denials = || monitor.metric("findings", &["team", "name-invalid", "deny"]);
    let completed = || monitor.metric("audit_completed_timestamp_seconds", &[]);
    assert_eq!(
        [denials(), monitor.metric("stuck_datasets", &["team"])],
        [2, 2]
    );

    let team = named("v1", "Namespace", "", "team");
    for (mode, would_deny) in [(Some("warn"), 2), (None, 0)] {
        api.patch(
            &team,
            &json!({"metadata": {"labels": {"admission.fluid.io/mode": mode}}}),
        )
        .ok();
        eventually("the mode counts", || {
            [monitor.metric("findings_would_deny", &["team"]), denials()]
                == [would_deny, 2 - would_deny]
        });
    }

    let role = api.get(&named(RBAC, "ClusterRole", "", MONITOR)).ok();
    let verbs = role["rules"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|rule| rule["verbs"].as_array().unwrap());
    assert!(
        verbs
            .into_iter()
            .all(|verb| verb == "get" || verb == "list"),
        "{role}"
    );
    api.patch(&role, &json!([{"op": "remove", "path": "/rules/0"}]))
        .ok();
    monitor.await_log("the audit is incomplete");
    let last = completed();
    api.delete(&stored[0]).ok();
    let failures = || {
        monitor
            .process
            .log()
            .matches("the audit is incomplete")
            .count()
    };
    let so_far = failures();
    eventually("two more audits have failed", || failures() >= so_far + 2);
    assert_eq!([denials(), completed()], [2, last]);

    api.patch(&role, &json!({"rules": role["rules"]})).ok();
    eventually("an audit completes", || {
        denials() == 1 && completed() > last
    });
    api.delete(&stored[1]).ok();
    eventually("the series have gone", || {
        !monitor.admin.get("/metrics").text.contains("\"team\"")
    });
}
