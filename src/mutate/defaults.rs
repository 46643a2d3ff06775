//! Gives a loader its class's default tolerations, node selector and priority class.
//!
//! A default applies only if the DataLoad doesn't set that field. A mixture of the two could ask for a node
//! that doesn't exist.

use serde_json::Value;

use super::{PatchTarget, Plan, PodField};
use crate::{
    admission::workload::FullPodSpec,
    fluid::loader::{Defaults, Layer},
};

/// The API server adds these tolerations to every pod, so they don't count as set by the DataLoad.
const AUTOMATIC_TOLERATIONS: [&str; 2] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];

pub fn place(plan: &mut Plan, target: &PatchTarget<'_>, pod: &FullPodSpec, defaults: &Defaults) {
    if !defaults.tolerations.is_empty() {
        add_tolerations(plan, target, pod, defaults);
    }
    if !defaults.node_selector.is_empty() && !pod.chooses_nodes() {
        let field = PodField::NodeSelector;
        let mut selector = target.spec_path().child(field.name(), false);
        for (key, value) in &defaults.node_selector {
            plan.patch.set(&mut selector, key, value);
            plan.note(field, key, Layer::Class);
        }
    }
    // Only a Job gets the priority class. By the time that a pod reaches the webhook, the API server has
    // already resolved its priority.
    let has_class = (pod.priority_class_name.as_ref()).is_some_and(|name| !name.is_empty());
    if !defaults.priority_class.is_empty() && target.is_job && !has_class {
        let field = PodField::PriorityClass;
        let name = defaults.priority_class.as_str();
        (plan.patch).set(&mut target.spec_path(), field.name(), name);
        plan.note(field, "pod", Layer::Class);
    }
}

fn add_tolerations(
    plan: &mut Plan,
    target: &PatchTarget<'_>,
    pod: &FullPodSpec,
    defaults: &Defaults,
) {
    let present = pod.tolerations.value();
    let present = present.as_array().into_iter().flatten();
    let keys: Vec<_> = present
        .map(|entry| entry.get("key").and_then(Value::as_str).unwrap_or_default())
        .collect();
    if keys.iter().any(|key| !AUTOMATIC_TOLERATIONS.contains(key)) {
        return;
    }
    let field = PodField::Toleration;
    let mut list = target.spec_path().child(field.name(), !keys.is_empty());
    for toleration in &defaults.tolerations {
        let key = toleration.key.as_deref().filter(|key| !key.is_empty());
        let key = key.unwrap_or("*");
        if !keys.contains(&key) {
            plan.append(&mut list, field, key, toleration, Layer::Class);
        }
    }
}
