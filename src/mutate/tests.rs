//! Tests of [`plan`]: a property test of what every patch guarantees, then cases that the recorded pods
//! don't cover.

mod inheritance;
mod settings;

use std::{collections::HashSet, sync::Arc};

use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::{select, subsequence},
    test_runner::RngSeed,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use testbed::objects::{Recording, Scenario, fixture, names, with};

use super::{PatchTarget, Plan, Sources, plan};
use crate::{
    admission::workload::SourceJson,
    fluid::{Kind, object::Object},
    k8s::syntax::is_dns_label,
};

const DECLARATION: &str = "admission.fluid.io/data-operations";

fn sources(scenario: &Scenario) -> Sources {
    fn view<T: DeserializeOwned>(json: &Value) -> Arc<T> {
        T::deserialize(json).unwrap().into()
    }
    Sources {
        namespace: None,
        owners: vec![Object::read(Kind::CacheRuntime, &scenario.runtime).unwrap()],
        class: Some(view(&scenario.class)),
        dataset: Some(view(&scenario.dataset)),
    }
}

fn patch(sources: &Sources, workload: &Value) -> (Value, Plan) {
    let kind = if workload["kind"] == "Job" {
        Kind::Job
    } else {
        Kind::Pod
    };
    let text = workload.to_string();
    let view = serde_json::from_str(&text).unwrap();
    let plan = plan(
        &PatchTarget::recognise(kind, "team-a", &view, SourceJson::Object(&text))
            .unwrap()
            .unwrap(),
        sources,
    );
    let mut patched = workload.clone();
    plan.patch.apply(&mut patched).unwrap();
    (patched, plan)
}

fn declaring(declaration: &str) -> Scenario {
    let mut scenario = Scenario::new("team-a");
    scenario.class["metadata"]["annotations"][DECLARATION] = declaration.into();
    scenario
}

/// Patches a loader Job whose pod template also has the YAML `overrides`. Returns the patched template and
/// the warnings. Asserts that the declaration is valid, and that a second patch changes nothing.
fn loader_job(scenario: &Scenario, overrides: &str) -> (Value, String) {
    let (sources, mut job) = (sources(scenario), scenario.workload("job-loader"));
    job["spec"]["template"] = with(&job["spec"]["template"], overrides);
    let (mut job, plan) = patch(&sources, &job);
    assert_eq!(plan.problems, []);
    assert_eq!(patch(&sources, &job).1.patch.operations(), []);
    (job["spec"]["template"].take(), plan.warnings.join("\n"))
}

fn pod_of(workload: &mut Value) -> &mut Value {
    if workload["kind"] == "Job" {
        &mut workload["spec"]["template"]
    } else {
        workload
    }
}

fn entries() -> impl Strategy<Value = Value> {
    let special_keys = select(
        &[
            "tier",
            "role",
            "a/b~c",
            "x.io/y",
            "job-name",
            "fluid.io/dataset",
            "sidecar.istio.io/inject",
        ][..],
    );
    let key = prop_oneof![special_keys.prop_map(String::from), "[a-c/~ .é\"]{0,4}"];
    btree_map(key, "[a-c /é\"]{0,3}", 0..5).prop_map(|entries| json!(entries))
}

fn scenarios() -> impl Strategy<Value = (Value, Value, String, Vec<String>)> {
    let metadata = || {
        (entries(), entries())
            .prop_map(|(labels, annotations)| json!({"labels": labels, "annotations": annotations}))
    };
    let secrets = vec(
        select(&["", "a", "b", "vendor-registry"][..]).prop_map(|name| json!({ "name": name })),
        0..4,
    );
    let spec = (metadata(), secrets).prop_map(
        |(metadata, secrets)| json!({"podMetadata": metadata, "imagePullSecrets": secrets}),
    );
    let inherit = |from| format!("[{{name: DataLoad, inheritFrom: {from}}}]");
    let declarations = vec![
        String::new(),
        inherit("worker"),
        inherit("client"),
        fixture("stored/data-operations.yaml"),
    ];
    (
        spec,
        metadata(),
        select(declarations),
        vec("[a.]{1,3}|s{45,48}(\\.s)?", 0..4),
    )
}

/// A recorded pod or Job with random changes: empty or null parents, names that are already taken, and
/// unknown fields.
fn workloads() -> impl Strategy<Value = Value> {
    let cache_runtime_workloads = [
        "pod-master",
        "pod-worker",
        "pod-client",
        "job-loader",
        "pod-loader",
    ];
    let cache_runtime_workloads = cache_runtime_workloads
        .map(|name| Scenario::new("team-a").workload(name))
        .to_vec();
    let captures = prop_oneof![
        select(cache_runtime_workloads),
        select(Recording::of("v1.0.8").workloads)
    ];
    let changes = [
        ("/metadata", "annotations", json!(null)),
        ("/metadata", "annotations", json!({})),
        ("/metadata", "future", json!({"a": [1]})),
        ("/spec", "imagePullSecrets", json!(null)),
        ("/spec", "imagePullSecrets", json!([])),
        (
            "/spec",
            "imagePullSecrets",
            json!([{"name": "b", "future": 1}]),
        ),
        ("/spec", "securityContext", json!(null)),
        ("/spec", "securityContext", json!({"runAsUser": 7})),
        ("/spec", "initContainers", json!(null)),
        (
            "/spec",
            "initContainers",
            json!([{"name": "render-config", "image": "other"}]),
        ),
        ("/spec", "volumes", json!(null)),
        (
            "/spec",
            "volumes",
            json!([{"name": "rendered-config", "future": {}}]),
        ),
        ("/spec/containers/0", "volumeMounts", json!(null)),
        (
            "/spec/containers/0",
            "volumeMounts",
            json!([{"name": "theirs", "mountPath": "/etc/fluid/config/"}]),
        ),
        ("/spec/containers/0", "future", json!(true)),
    ];
    (captures, subsequence(changes.to_vec(), 0..6), any::<bool>()).prop_map(
        |(mut workload, changes, has_sidecar)| {
            let pod = pod_of(&mut workload);
            for (parent, key, value) in changes {
                pod.pointer_mut(parent).unwrap()[key] = value;
            }
            if has_sidecar {
                pod["spec"]["containers"]
                    .as_array_mut()
                    .unwrap()
                    .insert(0, json!({"name": "sidecar"}));
            }
            workload
        },
    )
}

/// Whether `after` only adds to `before`: keys to its maps, and entries to the ends of its lists.
fn extends(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Null, _) => true,
        (Value::Object(before), Value::Object(after)) => before
            .iter()
            .all(|(key, value)| after.get(key).is_some_and(|now| extends(value, now))),
        (Value::Array(before), Value::Array(after)) => {
            before.len() <= after.len() && before.iter().zip(after).all(|(a, b)| extends(a, b))
        }
        _ => before == after,
    }
}

fn is_unique<T: std::hash::Hash + Eq>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.all(|item| seen.insert(item))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6184),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_patch_applies_once_and_only_adds(
        (spec, worker, declaration, secrets) in scenarios(),
        mut before in workloads(),
    ) {
        let mut scenario = declaring(&declaration);
        scenario.runtime["spec"] = spec;
        scenario.runtime["spec"]["worker"]["podMetadata"] = worker;
        let options = secrets.iter().map(|name| json!({"valueFrom": {"secretKeyRef": {"name": name}}}));
        scenario.dataset["spec"]["sharedEncryptOptions"] = options.collect();
        let mut sources = sources(&scenario);
        if !before.to_string().contains("imagenet") {
            sources.owners = vec![Object::read(Kind::AlluxioRuntime, &scenario.runtime).unwrap()];
        }

        let (mut after, plan) = patch(&sources, &before);
        prop_assert!(plan.problems.is_empty());
        prop_assert!(patch(&sources, &after).1.patch.is_empty());

        let is_loader = pod_of(&mut before)["metadata"]["labels"].get("targetDataset").is_some();
        if !is_loader {
            // A cache pod's existing label is the only thing that a patch may overwrite.
            before = with(&before, "metadata: {labels: {tier: null}}");
        }
        prop_assert!(extends(&before, &after), "{before}\n{after}");
        let patchable = ["/metadata/labels/", "/metadata/annotations", "/imagePullSecrets", "/volumes", "/initContainers",
            "/volumeMounts", "/env/", "/securityContext", "/serviceAccountName"];
        for operation in plan.patch.operations() {
            prop_assert!(patchable.iter().any(|field| operation.path().as_str().contains(field)), "{operation}");
        }

        let spec = &pod_of(&mut after)["spec"];
        let volumes = names(&spec["volumes"]);
        prop_assert!(is_unique(volumes.iter()) && volumes.iter().all(|name| is_dns_label(name)));
        prop_assert!(is_unique(names(&spec["imagePullSecrets"]).into_iter()));
        prop_assert!(is_unique(names(&spec["initContainers"]).into_iter()));
        for container in spec["containers"].as_array().unwrap() {
            let mounts = container["volumeMounts"].as_array().into_iter().flatten();
            prop_assert!(is_unique(mounts.map(|m| m["mountPath"].as_str().unwrap().trim_end_matches('/'))));
        }
        for addition in &plan.additions {
            let value = plan.value(addition);
            let mut mounted = names(&value["volumeMounts"]);
            mounted.extend(value.get("mountPath").and(value["name"].as_str()));
            prop_assert!(mounted.iter().all(|name| volumes.contains(name)), "{value}");
        }
    }
}

#[test]
fn pods_of_a_skipped_runtime_are_not_patched() {
    let mut scenario = Scenario::new("team-a");
    scenario.runtime = with(
        &scenario.runtime,
        "metadata: {annotations: {admission.fluid.io/skip: 'true'}}",
    );
    for name in ["pod-worker", "job-loader"] {
        let (_, plan) = patch(&sources(&scenario), &scenario.workload(name));
        assert!(plan.patch.is_empty() && plan.warnings.is_empty());
    }
}

#[test]
fn a_label_can_not_undo_a_loaders_istio_opt_out() {
    let mut scenario = Scenario::new("team-a");
    scenario.runtime = with(
        &scenario.runtime,
        "spec: {podMetadata: {labels: {sidecar.istio.io/inject: 'true'}}}",
    );
    let label = |name| {
        patch(&sources(&scenario), &scenario.workload(name)).0["metadata"]["labels"]["sidecar.istio.io/inject"].take()
    };
    assert_eq!(
        [label("pod-loader"), label("pod-worker")],
        [json!(null), json!("true")]
    );
}

#[test]
fn without_its_class_or_dataset_a_loader_gets_what_is_known_and_a_warning() {
    let scenario = Scenario::new("team-a");
    let volumes = |sources| {
        let (pod, plan) = patch(&sources, &scenario.workload("pod-loader"));
        assert_eq!(plan.warnings.len(), 1);
        names(&pod["spec"]["volumes"])[1..].join(" ")
    };
    assert_eq!(
        volumes(Sources {
            class: None,
            ..sources(&scenario)
        }),
        "fluid-runtime-imagenet-config"
    );
    let expected =
        "rendered-config fluid-runtime-imagenet-config fluid-extra-imagenet-blockcache-templates";
    assert_eq!(
        volumes(Sources {
            dataset: None,
            ..sources(&scenario)
        }),
        expected
    );
}

#[test]
fn secrets_are_off_unless_declared_or_inherited() {
    for (fields, is_mounted) in [
        ("", false),
        ("dependencies: {secretMount: {enabled: true}}", true),
        ("inheritFrom: master", true),
        ("inheritFrom: client", false),
        (
            "inheritFrom: worker, dependencies: {secretMount: {}}",
            false,
        ),
    ] {
        let scenario = declaring(&format!("[{{name: DataLoad, {fields}}}]"));
        let (pod, _) = patch(&sources(&scenario), &scenario.workload("pod-loader"));
        assert_eq!(
            pod["spec"]["containers"]
                .to_string()
                .contains("/etc/fluid/secrets/shared-token"),
            is_mounted,
            "{fields}"
        );
        assert!(
            !pod["spec"]["initContainers"]
                .to_string()
                .contains("/etc/fluid/secrets")
        );
    }
}

#[test]
fn a_components_identity_is_inherited_but_only_a_job_gets_its_service_account() {
    let mut scenario = Scenario::new("team-a");
    let pod = &mut scenario.class["topology"]["worker"]["template"]["spec"];
    *pod = with(
        pod,
        "{serviceAccountName: cache, securityContext: {fsGroup: 1}, tolerations: [{key: a}]}",
    );
    pod["initContainers"][0]["futureField"] = true.into();
    pod["initContainers"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "second"}));
    let spec =
        |name| pod_of(&mut patch(&sources(&scenario), &scenario.workload(name)).0)["spec"].take();
    let job = spec("job-loader");
    assert_eq!(
        (&job["serviceAccountName"], &job["securityContext"]),
        (&json!("cache"), &json!({"fsGroup": 1}))
    );
    assert_eq!(
        (names(&job["initContainers"]), job.get("tolerations")),
        (vec!["render-config"], None)
    );
    assert_eq!(job["initContainers"][0]["futureField"], true);
    assert_eq!(spec("pod-loader")["serviceAccountName"], "default");
}

#[test]
fn explicit_entries_win_over_inherited_ones_and_native_fields_over_the_annotation() {
    let mut scenario = declaring(
        "- name: DataLoad
         \n  inheritFrom: worker
         \n  template: {spec: {volumes: [{name: rendered-config, emptyDir: {medium: Memory}}]}}",
    );
    let pod = |scenario: &Scenario| {
        patch(&sources(scenario), &scenario.workload("pod-loader")).0["spec"].take()
    };
    assert_eq!(
        pod(&scenario)["volumes"][1],
        json!({"name": "rendered-config", "emptyDir": {"medium": "Memory"}})
    );

    let native = &mut scenario.class["dataOperationSpecs"][0];
    *native = with(
        native,
        "{template: {spec: {initContainers: [{name: render-config, image: mine}]}}, dependencies: {secretMount: {}}}",
    );
    let pod = pod(&scenario);
    assert_eq!(
        pod["volumes"][1],
        json!({"name": "rendered-config", "emptyDir": {}})
    );
    assert_eq!(
        (
            names(&pod["initContainers"]).len(),
            &pod["initContainers"][0]["image"]
        ),
        (1, &json!("mine"))
    );
    assert!(!pod.to_string().contains("shared-token"));
}

#[test]
fn an_existing_mount_is_kept_with_a_warning_only_if_it_differs() {
    let scenario = declaring("");
    for (config_map, warnings) in [("fluid-runtime-config-imagenet", 0), ("other", 1)] {
        let mut pod = scenario.workload("pod-loader");
        pod["spec"]["volumes"] =
            json!([{"name": "theirs", "configMap": {"name": config_map, "defaultMode": 420}}]);
        pod["spec"]["containers"][0]["volumeMounts"] =
            json!([{"name": "theirs", "mountPath": "/etc/fluid/config"}]);
        let (patched, plan) = patch(&sources(&scenario), &pod);
        assert_eq!(
            (&patched["spec"]["volumes"], plan.warnings.len()),
            (&pod["spec"]["volumes"], warnings)
        );
    }
}

#[test]
fn a_profile_annotation_is_checked_against_the_patched_loader() {
    let mut scenario = Scenario::new("team-a");
    let apparmor = "container.apparmor.security.beta.kubernetes.io/render-config";
    let seccomp = "seccomp.security.alpha.kubernetes.io/pod";
    scenario.runtime["spec"]["podMetadata"]["annotations"] =
        json!({apparmor: "unconfined", seccomp: "unconfined"});
    scenario.class["topology"]["worker"]["template"]["spec"]["securityContext"] =
        json!({"seccompProfile": {"type": "RuntimeDefault"}});
    let (pod, _) = patch(&sources(&scenario), &scenario.workload("pod-loader"));
    assert_eq!(
        [apparmor, seccomp].map(|key| pod["metadata"]["annotations"].get(key).is_some()),
        [true, false]
    );
}

#[test]
fn an_explicit_false_overrides_an_inherited_true() {
    let mut scenario = declaring(
        "[{name: DataLoad, inheritFrom: worker, template: {spec: {securityContext: {runAsNonRoot: false}}}}]",
    );
    scenario.class["topology"]["worker"]["template"]["spec"]["securityContext"] =
        json!({"runAsNonRoot": true});
    let (pod, _) = patch(&sources(&scenario), &scenario.workload("pod-loader"));
    assert_eq!(
        pod["spec"]["securityContext"],
        json!({"runAsNonRoot": false})
    );
}
