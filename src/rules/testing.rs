//! Helpers for the rules' tests.
//!
//! Each builder, such as [`dataset`], applies a YAML merge patch to a valid object named `demo/cache`.
//! [`create`], [`update`] and [`delete`] run the rules, and write each finding as `severity rule field`.

use k8s_openapi::jiff::Timestamp;
pub use serde_json::{Value, json};
pub use testbed::objects::{with, yaml};

use super::{Checker, Environment, Index, ObjectStore, Policy, Verdict};
pub use super::{Finding, Trigger};
use crate::fluid::{Kind, object::Object};

pub const COMPONENTS: [&str; 3] = ["master", "worker", "client"];
/// The status of a CacheRuntime that Fluid has set up.
pub const SET_UP: &str =
    "status: {master: {phase: Ready}, worker: {phase: Ready}, client: {phase: Ready}}";
/// Marks an object as being deleted.
pub const TERMINATING: &str = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}";

pub const IN_RELEASE: &str =
    "metadata: {annotations: {meta.helm.sh/release-name: a, meta.helm.sh/release-namespace: demo}}";

pub fn object(kind: &str, valid: &str, patch: &str) -> Value {
    let named =
        json!({"kind": kind, "metadata": {"name": "cache", "namespace": "demo", "uid": "1"}});
    with(&with(&named, valid), &format!("{{{patch}}}"))
}

pub fn class(patch: &str) -> Value {
    let valid = "
        topology: {master: &pod {template: {spec: {containers: [{name: main, image: a, securityContext: {privileged: true}}]}}}, worker: *pod, client: *pod}
        dataOperationSpecs: [{name: DataLoad, command: [load]}]";
    object("CacheRuntimeClass", valid, patch)
}

pub fn cache_runtime(patch: &str) -> Value {
    object("CacheRuntime", "spec: {runtimeClassName: cache}", patch)
}

pub fn dataset(patch: &str) -> Value {
    object(
        "Dataset",
        "spec: {mounts: [{mountPoint: 's3://bucket'}]}",
        patch,
    )
}

pub fn reference(name: &str, source: &str) -> Value {
    dataset(&format!(
        "metadata: {{name: {name}}}, spec: {{mounts: [{{mountPoint: 'dataset://{source}'}}]}}"
    ))
}

pub fn load(patch: &str) -> Value {
    object(
        "DataLoad",
        "spec: {dataset: {name: cache, namespace: demo}}",
        patch,
    )
}

pub fn thin(patch: &str) -> Value {
    object(
        "ThinRuntime",
        "metadata: {ownerReferences: [{kind: Dataset, name: cache, uid: '1'}]}",
        patch,
    )
}

/// The status of a built-in engine's runtime that Fluid has set up.
pub const INSTALLED: &str = "status: {valueFile: values, workerPhase: Ready}";
pub const JUICEFS_MOUNT: &str = "spec: {mounts: [{name: vol, mountPoint: 'juicefs:///'}]}";

/// A valid runtime of a built-in engine, such as `Alluxio`.
pub fn engine(name: &str, patch: &str) -> Value {
    let valid = "spec: {tieredstore: {levels: [{mediumtype: MEM, path: /dev/shm, quota: 2Gi}]}}";
    let valid = if name == "Thin" {
        "spec: {profileName: cache}"
    } else {
        valid
    };
    object(&format!("{name}Runtime"), valid, patch)
}

pub fn profile(patch: &str) -> Value {
    object("ThinRuntimeProfile", "spec: {fuse: {image: a}}", patch)
}

pub fn process(patch: &str) -> Value {
    let valid = "spec: {dataset: {name: cache, namespace: demo, mountPath: /data}, processor: {script: {image: a, imageTag: b}}}";
    object("DataProcess", valid, patch)
}

pub fn migration(patch: &str) -> Value {
    let valid = "spec: {from: {externalStorage: {uri: 's3://old'}}, to: {dataset: {name: cache, namespace: demo}}}";
    object("DataMigrate", valid, patch)
}

pub fn read(json: &Value) -> Object {
    let kind = Kind::ALL.iter().find(|kind| json["kind"] == kind.name());
    Object::parse(*kind.unwrap(), &json.to_string())
        .unwrap()
        .in_namespace(json["metadata"]["namespace"].as_str().unwrap())
}

/// Runs every rule. The clock reads one minute after the deletion timestamp in [`TERMINATING`].
pub fn run_rules(
    store: &dyn ObjectStore,
    modes: &[&str],
    object: &Value,
    trigger: Trigger<&Object>,
) -> Verdict {
    let policy = Policy {
        modes: modes.iter().map(|mode| mode.parse().unwrap()).collect(),
        ..Policy::default()
    };
    let environment = if trigger == Trigger::Stored {
        Environment::Files(&|_, _| true)
    } else {
        Environment::Admission
    };
    let now = "2026-01-01T00:01:00Z".parse::<Timestamp>().unwrap();
    Checker {
        store,
        policy: &policy,
        environment,
        now,
    }
    .check(&read(object), trigger)
}

pub fn index(stored: &[&Value]) -> Index {
    stored.iter().map(|json| read(json)).collect()
}

pub fn findings(stored: &[&Value], object: &Value, trigger: Trigger<&Object>) -> Vec<Finding> {
    let verdict = run_rules(&index(stored), &[], object, trigger);
    assert_eq!(verdict.pending, []);
    verdict.findings
}

pub fn summarize(findings: &[Finding]) -> String {
    let lines = findings.iter().map(|finding| {
        format!(
            "{} {} {}",
            finding.severity.name(),
            finding.rule,
            finding.problem.field()
        )
    });
    lines.collect::<Vec<_>>().join("; ")
}

pub fn create(stored: &[&Value], object: &Value) -> String {
    summarize(&findings(stored, object, Trigger::Create))
}

pub fn update(stored: &[&Value], old: &Value, patch: &str) -> String {
    let new = with(old, &format!("{{{patch}}}"));
    summarize(&findings(stored, &new, Trigger::Update(&read(old))))
}

pub fn delete(stored: &[&Value], object: &Value) -> String {
    summarize(&findings(stored, object, Trigger::Delete))
}

/// The object with a name of this length.
pub fn named(object: &Value, length: usize) -> Value {
    with(
        object,
        &format!("metadata: {{name: {}}}", "n".repeat(length)),
    )
}
