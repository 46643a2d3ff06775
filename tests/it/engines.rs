//! The built-in engines and the data operations, through a real API server. Each mistake has a case,
//! which `rules` applies as it is written.

use serde_json::{Value, json};
use testbed::{
    cluster::Cluster,
    eventually,
    objects::{FLUID, crds, named, with},
};

use crate::support::{binary, cases, or_skip, shared};

const TIER: &str = "spec: {tieredstore: {levels: [{mediumtype: MEM, path: /dev/shm, quota: 2Gi}]}}";

fn object(kind: &str, namespace: &str, patch: &str) -> Value {
    with(&named(FLUID, kind, namespace, "cache"), patch)
}

/// With each object last in turn. A crash must be denied or held, and any other mistake at least named.
#[test]
fn a_mistake_is_found_whichever_object_comes_last() {
    let (cluster, _) = or_skip!(shared());
    let mut missed = Vec::new();
    for (number, case) in cases().iter().enumerate() {
        let Some(rule) = case.expected.strip_prefix("deny ") else {
            continue;
        };
        let kinds: Vec<_> = case
            .objects("x")
            .into_iter()
            .map(|object| object["kind"].clone())
            .collect();
        let has_edit = case
            .objects("x")
            .iter()
            .map(|object| (&object["kind"], &object["metadata"]["name"]))
            .collect::<std::collections::HashSet<_>>()
            .len()
            < kinds.len();
        if has_edit {
            continue;
        }
        for (last, kind) in kinds.iter().enumerate().take(kinds.len() - 1) {
            let own = format!("order-{number}-{last}");
            cluster.add_namespace(&own);
            let mut objects = case.objects(&own);
            objects.rotate_left(last + 1);
            let replies: Vec<_> = objects
                .iter()
                .map(|object| cluster.api.apply(object))
                .collect();
            let is_denied = replies
                .iter()
                .any(|reply| reply.code == 403 && reply.text.contains(&format!("[{rule}]")));
            let is_named = replies
                .iter()
                .flat_map(|reply| &reply.warnings)
                .filter(|warning| rule != "controller-crash" || warning.contains("is held back"))
                .any(|warning| warning.contains(rule));
            if !is_denied && !is_named {
                missed.push(format!("{} with {kind} last", case.name));
            }
        }
    }
    // A class's review doesn't read the Datasets of all its runtimes.
    assert_eq!(
        missed,
        [r#"secret-name-with-dot with "CacheRuntimeClass" last"#]
    );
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
    assert_eq!(live_reads() - before, 1, "only the ThinRuntime of its name");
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
