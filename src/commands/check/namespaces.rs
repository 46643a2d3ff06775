//! Checks the webhook's annotations on the Namespaces of the input.

use std::collections::HashMap;

use super::{CheckRun, desired_state::DesiredState, located::LocatedFinding};
use crate::{
    fluid::{Kind, object::Object},
    manifests::{Manifest, ManifestStore},
    rules::{Policy, Trigger},
};

/// Returns the findings of each Namespace that has such an annotation, or had one in the base.
pub fn run_rules(
    check: &CheckRun<'_>,
    policy: &Policy,
    store: &ManifestStore,
    input: &[Manifest],
) -> Vec<Vec<LocatedFinding>> {
    let base = check
        .base
        .iter()
        .filter_map(|manifest| manifest.object_of(Kind::Namespace));
    let base: HashMap<_, _> = base.map(|old| (old.metadata().key(), old)).collect();
    let desired = DesiredState::new(store, &|_, _| false);
    let checked = input.iter().enumerate().filter_map(|(order, manifest)| {
        let namespace = manifest.object_of(Kind::Namespace)?;
        let old = base.get(&namespace.metadata().key());
        let is_annotated = |object: &Object| object.metadata().annotations.has_ours();
        (is_annotated(&namespace) || old.is_some_and(is_annotated)).then(|| {
            let trigger = old.map_or(Trigger::Stored, Trigger::Update);
            let verdict = desired.checker(policy).check(&namespace, trigger);
            LocatedFinding::all(order, manifest, verdict.findings)
        })
    });
    checked.collect()
}
