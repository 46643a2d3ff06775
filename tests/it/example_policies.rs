//! The ValidatingAdmissionPolicies in `examples/policies`, on an API server that has no webhook.

use serde_json::Value;
use testbed::{
    cluster::Cluster,
    eventually,
    objects::{FLUID, engine_pair, named, with, yaml},
    read,
};

use crate::support::{assert_has, or_skip};

const COST: &str = "spec: {podMetadata: {labels: {cost-center: a}}}";

#[test]
fn each_policy_refuses_what_it_should_and_never_what_was_already_stored() {
    let cluster = or_skip!(Cluster::with_fluid());
    let api = &cluster.api;
    cluster.add_namespace("plain");
    let defaults =
        "metadata: {annotations: {admission.fluid.io/pod-metadata: '{labels: {cost-center: a}}'}}";
    api.create(&with(&named("v1", "Namespace", "", "charged"), defaults))
        .ok();
    let [dataset, bare] = engine_pair("plain", 0);
    let runtime = with(&bare, COST);
    let mounting = |mount: &str| {
        with(
            &dataset,
            &format!("spec: {{mounts: [{{name: a, {mount}}}]}}"),
        )
    };
    let processing = |image: &str| {
        let spec = format!(
            "spec: {{dataset: {{name: a, namespace: plain, mountPath: /a}}, processor: {{job: {{podSpec: {{containers: [{{name: a, image: {image}}}]}}}}}}}}"
        );
        with(&named(FLUID, "DataProcess", "plain", "a"), &spec)
    };
    let refused = [
        ("cost-label", bare.clone()),
        (
            "cost-label",
            with(&bare, &defaults.replace("cost", "not-cost")),
        ),
        (
            "allowed-registries",
            with(
                &runtime,
                "spec: {fuse: {image: registry.example.com.evil/a}}",
            ),
        ),
        (
            "allowed-registries",
            with(&runtime, "spec: {alluxioVersion: {image: alluxio/alluxio}}"),
        ),
        ("allowed-registries", processing("busybox")),
        ("no-local-mounts", mounting("mountPoint: 'local:///etc'")),
        (
            "no-plain-credentials",
            mounting("mountPoint: 's3://a', options: {aws.secretKey: a}"),
        ),
        (
            "no-plain-credentials",
            with(
                &dataset,
                "spec: {sharedOptions: {fs.oss.accessKeySecret: a}}",
            ),
        ),
    ];
    let stored: Vec<Value> = (refused.iter().enumerate())
        .map(|(i, (_, object))| {
            api.create(&with(object, &format!("metadata: {{name: old-{i}}}")))
                .ok()
        })
        .collect();
    let labelled = api
        .create(&with(&runtime, "metadata: {name: labelled}"))
        .ok();

    for name in [
        "allowed-registries",
        "cost-label",
        "no-local-mounts",
        "no-plain-credentials",
    ] {
        api.create_all(&yaml(&read(&format!("examples/policies/{name}.yaml"))));
    }
    for (name, object) in &refused {
        eventually(name, || !api.dry_run(object).is_ok());
        let reply = api.dry_run(object);
        assert_has(&reply.text, &format!("'fluid-{name}'"));
        assert!(!reply.text.contains("resulted in error"), "{reply:?}");
    }
    for allowed in [
        runtime.clone(),
        with(&bare, defaults),
        with(&bare, "metadata: {namespace: charged}"),
        with(&named(FLUID, "ThinRuntime", "plain", "a"), "spec: {}"),
        with(&runtime, "spec: {fuse: {image: registry.example.com/a}}"),
        processing("registry.example.com/a"),
        mounting("mountPoint: 'pvc://a', options: {fs.oss.endpoint: a, token-refresh: b}"),
    ] {
        api.dry_run(&allowed).ok();
    }
    let patch = |object, text| api.patch(object, &yaml(text)[0]);
    for object in &stored {
        patch(object, "metadata: {finalizers: [example.com/a]}").ok();
    }
    assert!(!patch(&labelled, "spec: {podMetadata: null}").is_ok());
    assert!(!patch(&stored[2], "spec: {fuse: {image: other/a}}").is_ok());
}
