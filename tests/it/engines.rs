//! The built-in engines and the data operations, through a real API server. Each mistake has a case.
//! `rules.rs` applies a case's objects in the written order, and this file tries the other orders.

use serde_json::{Value, json};
use testbed::{
    cluster::Cluster,
    eventually,
    objects::{FLUID, crds, named, with, yaml},
};

use crate::{
    audit::audit,
    support::{binary, cases, or_skip, shared},
};

const TIER: &str = "spec: {tieredstore: {levels: [{mediumtype: MEM, path: /dev/shm, quota: 2Gi}]}}";

fn object(kind: &str, namespace: &str, patch: &str) -> Value {
    with(&named(FLUID, kind, namespace, "cache"), patch)
}

/// The one order in which the webhook misses a mistake, as the case and the kind that comes last.
///
/// The mistake is in a Dataset, and only the class shows that the Secret will be mounted. The review of a
/// class doesn't read the Datasets of all its runtimes. docs/rules/cache-runtime.md states this limit.
const MISSED_AT_ADMISSION: (&str, &str) = ("secret-name-with-dot", "CacheRuntimeClass");

/// Applies each denied case with each of its other objects last. A crash must be denied or held, and any
/// other mistake must at least get a warning.
#[test]
fn a_mistake_is_found_whichever_object_comes_last() {
    let (cluster, _) = or_skip!(shared());
    let mut missed = Vec::new();
    for (number, case) in cases().iter().enumerate() {
        let Some(rule) = case.expected.strip_prefix("deny ") else {
            continue;
        };
        if case.has_update() {
            continue;
        }
        for last in 0..yaml(&case.text).len() - 1 {
            let namespace = format!("order-{number}-{last}");
            cluster.add_namespace(&namespace);
            let mut objects = case.objects(&namespace);
            let last_kind = objects[last]["kind"].as_str().unwrap().to_owned();
            objects.rotate_left(last + 1);
            let replies: Vec<_> = objects
                .iter()
                .map(|object| cluster.api.apply(object))
                .collect();
            let is_denied = replies
                .iter()
                .any(|reply| reply.code == 403 && reply.text.contains(&format!("[{rule}]")));
            let is_warned = replies
                .iter()
                .flat_map(|reply| &reply.warnings)
                .filter(|warning| rule != "controller-crash" || warning.contains("is held back"))
                .any(|warning| warning.contains(rule));
            if is_denied || is_warned {
                continue;
            }
            if (case.name.as_str(), last_kind.as_str()) == MISSED_AT_ADMISSION {
                assert_audit_finds_the_dotted_secret(cluster, &namespace);
            }
            missed.push((case.name.clone(), last_kind));
        }
    }
    let (case, last_kind) = MISSED_AT_ADMISSION;
    assert_eq!(missed, [(case.to_owned(), last_kind.to_owned())]);
}

fn assert_audit_finds_the_dotted_secret(cluster: &Cluster, namespace: &str) {
    let ran = audit(cluster, &["-n", namespace]);
    let report = ran.json();
    let is_reported = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .any(|finding| {
            finding["mode"] == "deny"
                && finding["rule"] == "name-invalid"
                && finding["namespace"] == namespace
                && finding["message"]
                    .as_str()
                    .unwrap()
                    .contains("s3.credentials")
        });
    assert!(ran.code == 1 && is_reported, "{report:#}");
}

#[test]
fn an_omitted_namespace_is_filled_in_on_each_operation() {
    let (cluster, _) = or_skip!(shared());
    cluster.add_namespace("omitted");
    let process = "spec: {dataset: {name: cache, mountPath: /data}, processor: {script: {image: a, imageTag: b, source: ls}}}";
    let migration =
        "spec: {from: {dataset: {name: cache}}, to: {externalStorage: {uri: 's3://new'}}}";
    for (kind, spec, field) in [
        ("DataProcess", process, "/spec/dataset/namespace"),
        ("DataMigrate", migration, "/spec/from/dataset/namespace"),
    ] {
        let stored = cluster.api.create(&object(kind, "omitted", spec)).ok();
        assert_eq!(stored.pointer(field), Some(&json!("omitted")));
    }
}

#[test]
fn a_broken_runtime_from_before_the_install_can_be_scaled_finalized_and_deleted() {
    let (cluster, _) = or_skip!(shared());
    let api = &cluster.api;
    cluster.add_namespace("older");
    let broken = object(
        "JindoRuntime",
        "older",
        "spec: {tieredstore: {levels: [{mediumtype: SSD, path: '/a,/b', quota: 1Gi}]}}",
    );
    cluster.set_skip("older", Some("true"));
    eventually("it slips in", || api.create(&broken).is_ok());
    cluster.set_skip("older", None);
    let twin = with(&broken, "metadata: {name: twin}");
    eventually("the rules apply again", || api.dry_run(&twin).code == 403);
    for change in [
        json!({"spec": {"replicas": 3}}),
        json!({"metadata": {"labels": {"a": "b"}, "finalizers": ["example.com/hold"]}}),
    ] {
        let reply = api.patch(&broken, &change);
        assert_eq!((reply.code, reply.warnings), (200, vec![]), "{change}");
    }
    api.delete(&broken).ok();
    api.patch(&broken, &json!({"metadata": {"finalizers": null}}))
        .ok();
    assert_eq!(api.get(&broken).code, 404);
}

#[test]
fn a_sound_pair_takes_no_search_and_a_kind_may_be_installed_later() {
    let cluster = or_skip!(Cluster::with_fluid());
    let api = &cluster.api;
    let all = crds();
    let late = all
        .iter()
        .find(|crd| crd["spec"]["names"]["kind"] == "JuiceFSRuntime")
        .unwrap();
    api.delete(late).ok();
    eventually("the CRD has gone", || api.get(late).code == 404);
    let server = cluster.serve(binary(), &[]);
    cluster.add_namespace("pair");
    let dataset = object(
        "Dataset",
        "pair",
        "spec: {mounts: [{name: data, mountPoint: 's3://bucket'}]}",
    );
    let live_reads = || server.metric("lookups_total", &["live"]);

    let before = live_reads();
    api.create(&dataset).ok();
    assert_eq!(live_reads(), before);
    eventually("the Dataset is watched", || {
        let before = live_reads();
        api.dry_run(&object("AlluxioRuntime", "pair", TIER)).ok();
        live_reads() == before
    });

    api.create(late).ok();
    let juicefs = with(
        &object("JuiceFSRuntime", "pair", TIER),
        "metadata: {name: late}",
    );
    eventually("the kind is served", || api.create(&juicefs).is_ok());
    let unfit = with(&dataset, "metadata: {name: late}");
    eventually("its runtimes are known", || api.dry_run(&unfit).code == 403);
}
