//! `share-with`, through the API server.

use serde_json::{Value, json};
use testbed::{
    cluster::Cluster,
    eventually,
    http::Reply,
    objects::{FLUID, engine_pair, named, with},
};

use crate::{
    audit::audit,
    support::{assert_has, or_skip, shared},
};

const FORBIDDEN: &str = "[reference-forbidden]";

fn share(cluster: &Cluster, object: &Value, list: Option<&str>) -> Reply {
    let patch = json!({"metadata": {"annotations": {"admission.fluid.io/share-with": list}}});
    cluster.api.patch(object, &patch)
}

fn reference(namespace: &str, owner: &str) -> Value {
    let mounts = format!("spec: {{mounts: [{{name: a, mountPoint: 'dataset://{owner}/pair-0'}}]}}");
    with(&named(FLUID, "Dataset", namespace, "view"), &mounts)
}

#[track_caller]
fn assert_forbidden(reply: &Reply) {
    assert!(!reply.is_ok(), "{reply:?}");
    assert_has(&reply.text, FORBIDDEN);
}

#[test]
fn only_a_listed_namespace_may_refer_and_narrowing_says_who_is_left_out() {
    let (cluster, _) = or_skip!(shared());
    let api = &cluster.api;
    let [owner, _, stranger] =
        ["lender", "friend", "stranger"].map(|name| cluster.add_namespace(name));
    let [source, runtime] = engine_pair("lender", 0);
    api.create_all(&[source.clone(), runtime]);
    api.patch(
        &stranger,
        &json!({"metadata": {"labels": {"admission.fluid.io/mode": "warn"}}}),
    )
    .ok();
    let accepting = "metadata: {annotations: {admission.fluid.io/accept: reference-forbidden}}";
    let intruder = with(&reference("stranger", "lender"), accepting);
    api.dry_run(&intruder).ok();

    share(cluster, &owner, Some("friend")).ok();
    assert_forbidden(&api.create(&intruder));
    let friend = api.create(&reference("friend", "lender")).ok();
    share(cluster, &source, Some("*")).ok();
    api.dry_run(&intruder).ok();

    let narrowed = share(cluster, &source, Some(""));
    assert_has(
        &narrowed.warnings.concat(),
        "leaves out the references friend/view",
    );
    assert_eq!(share(cluster, &source, None).warnings, [""; 0]);
    let narrowed = share(cluster, &owner, Some("a b"));
    assert_has(
        &narrowed.warnings.concat(),
        "leaves out the references friend/view",
    );
    assert_has(&narrowed.warnings.concat(), "no namespace can be named");
    narrowed.ok();

    api.set_status(
        &source,
        &json!({"conditions": [], "datasetRef": ["friend/view"]}),
    );
    for (namespace, row) in [
        ("friend", "deny reference-forbidden Dataset view"),
        ("lender", "warn reference-forbidden Dataset pair-0"),
        ("lender", "warn reference-forbidden Namespace lender"),
    ] {
        assert_has(
            &audit(cluster, &["-n", namespace])
                .rows("findings")
                .join(";"),
            row,
        );
    }
    api.patch(&friend, &json!({"spec": {"placement": "Shared"}}))
        .ok();
    api.delete(&friend).ok();
}

#[test]
fn a_reference_that_comes_first_gets_no_thin_runtime_whoever_writes_it() {
    let (cluster, _) = or_skip!(shared());
    let api = &cluster.api;
    for name in ["late-owner", "early"] {
        cluster.add_namespace(name);
    }
    let view = api.create(&reference("early", "late-owner")).ok();
    let own = with(&named(FLUID, "ThinRuntime", "early", "view"), "spec: {}");
    let mut fluids = own.clone();
    fluids["metadata"]["ownerReferences"] = json!([{"apiVersion": FLUID, "kind": "Dataset", "name": "view", "uid": view["metadata"]["uid"]}]);
    let [source, runtime] = engine_pair("late-owner", 0);
    let private = with(
        &source,
        "metadata: {annotations: {admission.fluid.io/share-with: ''}}",
    );
    for created in [runtime, private] {
        api.create(&created).ok();
        assert_forbidden(&api.create(&own));
        assert_forbidden(&api.create(&fluids));
    }
    eventually("the Dataset has an Event", || {
        let events = api.list(&named("v1", "Event", "early", ""));
        (events.iter()).any(|event| {
            event["reason"] == "SetUpHeld" && event.to_string().contains("isn't shared")
        })
    });

    let alone = api.create(&with(&own, "metadata: {name: alone}")).ok();
    let status = json!({"mounts": view["spec"]["mounts"], "valueFile": "", "masterPhase": "", "workerPhase": "", "fusePhase": "",
        "currentMasterNumberScheduled": 0, "currentWorkerNumberScheduled": 0, "currentFuseNumberScheduled": 0,
        "desiredMasterNumberScheduled": 0, "desiredWorkerNumberScheduled": 0, "desiredFuseNumberScheduled": 0,
        "masterNumberReady": 0, "workerNumberReady": 0, "fuseNumberReady": 0});
    assert_forbidden(&api.patch_status(&alone, &status));
    share(cluster, &source, Some("early")).ok();
    api.create(&fluids).ok();
}
