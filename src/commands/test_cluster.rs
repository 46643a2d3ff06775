//! A cluster in memory, for unit tests of the commands.

use std::time::Duration;

use serde_json::Value;
use testbed::objects::yaml;

use super::explain::{CrashCauses, Depth, Explanation};
use crate::{
    fluid::{Effect, Kind, Problem, kind::group_of, object::Object},
    rules::{Checker, Environment, Finding, Index, ObjectStore, Policy, Query, Rule, Severity},
};

/// Ten minutes after the objects of [`object`] were created.
const NOW: &str = "2026-01-01T00:10:00Z";

pub struct TestCluster {
    pub objects: Vec<Object>,
    /// Queries for this kind get no answer, as if the user weren't allowed to read it.
    pub forbidden: Option<Kind>,
    index: Index,
    policy: Policy,
}

impl TestCluster {
    /// An object that names no namespace is in `default`.
    pub fn new(documents: &str) -> Self {
        let parse = |json: &Value| {
            let group = group_of(json["apiVersion"].as_str().unwrap());
            let kind = Kind::of(group, json["kind"].as_str().unwrap()).unwrap();
            let namespace = json["metadata"]["namespace"].as_str().unwrap_or("default");
            Object::parse(kind, &json.to_string())
                .unwrap()
                .in_namespace(namespace)
        };
        let objects: Vec<_> = yaml(documents).iter().map(parse).collect();
        Self {
            index: objects.iter().cloned().collect(),
            objects,
            forbidden: None,
            policy: Policy::default(),
        }
    }

    pub fn of(documents: &[String]) -> Self {
        Self::new(&documents.join("\n---\n"))
    }

    pub fn checker(&self, stuck_after: Duration) -> Checker<'_> {
        Checker {
            store: self,
            policy: &self.policy,
            environment: Environment::Cluster { stuck_after },
            now: NOW.parse().unwrap(),
        }
    }

    pub fn explain(&self, object: &Object) -> Explanation {
        let checker = self.checker(Duration::ZERO);
        Explanation::of(object, &checker, &CrashCauses::default(), Depth::Always)
    }
}

impl ObjectStore for TestCluster {
    fn find(&self, query: &Query) -> Option<Vec<Object>> {
        (self.forbidden != Some(query.kind)).then(|| self.index.select(query))
    }
}

/// A document for [`TestCluster::of`]. `fields` is the inside of a YAML flow mapping.
pub fn object(kind: Kind, name: &str, fields: &str) -> String {
    let api_version = match kind.group() {
        "" => "v1".into(),
        group => format!("{group}/v1"),
    };
    let mut object = serde_json::json!({
        "apiVersion": api_version,
        "kind": kind.name(),
        "metadata": {"name": name, "creationTimestamp": "2026-01-01T00:00:00Z"},
    });
    json_patch::merge(&mut object, &yaml(&format!("{{{fields}}}"))[0]);
    object.to_string()
}

pub fn dataset(name: &str, phase: &str) -> String {
    let spec = "spec: {mounts: [{name: train, mountPoint: 'https://example.com/train'}]}";
    object(
        Kind::Dataset,
        name,
        &format!("{spec}, status: {{phase: {phase}}}"),
    )
}

/// A DataLoad of the Dataset `imagenet`. `spec` has any other fields of its spec.
pub fn data_load(name: &str, phase: &str, spec: &str) -> String {
    let spec = format!("spec: {{dataset: {{name: imagenet, namespace: default}}, {spec}}}");
    object(
        Kind::DataLoad,
        name,
        &format!("{spec}, status: {{phase: {phase}}}"),
    )
}

/// A pod on `node-1` that mounts the claim `imagenet`.
pub fn application(name: &str, status: &str) -> String {
    let spec = "spec: {nodeName: node-1, containers: [{volumeMounts: [{name: data}]}],
        volumes: [{name: data, persistentVolumeClaim: {claimName: imagenet}}]}";
    object(Kind::Pod, name, &format!("{spec}, {status}"))
}

pub const PENDING: &str = "status: {phase: Pending}";
pub const READY: &str = "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}";
pub const FAILING_TO_PULL: &str = "status: {phase: Pending, containerStatuses: [{name: main, state: {waiting: {reason: ImagePullBackOff}}}]}";

pub fn owned_by(kind: Kind, name: &str) -> String {
    format!("ownerReferences: [{{kind: {kind}, name: {name}, controller: true}}]")
}

pub fn finding(rule: &Rule, severity: Severity, effect: Effect) -> Finding {
    Finding {
        rule: rule.id,
        severity,
        effect,
        problem: Problem::new("spec", "it is wrong"),
        would_deny: false,
        is_acceptable: true,
        left_out: 0,
    }
}
