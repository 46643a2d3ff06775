//! `--upgrade-to`: finds the objects that another version of Fluid would break, whether or not the
//! input changes them.

use std::collections::HashMap;

use super::{desired_state::DesiredState, located::LocatedFinding};
use crate::{
    manifests::{Manifest, ManifestStore},
    rules::{Policy, Trigger},
};

/// Checks each object that exists once the input is applied, even in a namespace that the webhook skips.
/// Its findings point at the last manifest that has it.
pub fn run_rules(
    policy: &Policy,
    store: &ManifestStore,
    input: &[Manifest],
    base: &[Manifest],
) -> Vec<LocatedFinding> {
    let manifests = (input.len()..).zip(base).chain(input.iter().enumerate());
    let last_manifests: HashMap<_, _> = manifests
        .filter_map(|(order, manifest)| Some((manifest.id()?, (order, manifest))))
        .collect();
    let desired = DesiredState::new(store, &|_, _| true);
    let mut located = Vec::new();
    for ((kind, key), (order, manifest)) in last_manifests {
        if let Some(object) = store.read(kind, &key) {
            let findings = desired
                .checker(policy)
                .check(&object, Trigger::Stored)
                .findings;
            located.extend(LocatedFinding::all(order, manifest, findings));
        }
    }
    located
}
