//! Checks applications, which are the manifests of any kind that have a pod template.

use std::collections::HashMap;

use super::desired_state::DesiredState;
use crate::{
    fluid::{Key, Kind},
    manifests::{Manifest, ManifestStore, Placement},
    rules::{Finding, Policy, claim_missing, retain_new},
};

pub struct Applications<'a> {
    store: &'a ManifestStore,
    policy: &'a Policy,
    base: HashMap<(String, Key), &'a Manifest>,
}

pub fn id(manifest: &Manifest) -> (String, Key) {
    let heading = manifest.heading();
    let key = Key::new(
        manifest.namespace_or_default(&heading.namespace),
        &heading.name,
    );
    (heading.kind, key)
}

impl<'a> Applications<'a> {
    pub fn new(store: &'a ManifestStore, policy: &'a Policy, base: &'a [Manifest]) -> Self {
        let base = base.iter().filter(|manifest| manifest.may_have_pods());
        Self {
            store,
            policy,
            base: base.map(|manifest| (id(manifest), manifest)).collect(),
        }
    }

    /// The manifest's findings, without those that it already had in the base. `None` if it has no pod
    /// template.
    pub fn run_rules(&mut self, manifest: &Manifest) -> Option<Vec<Finding>> {
        let id = manifest.may_have_pods().then(|| id(manifest))?;
        let mut findings = self.run_rules_in(manifest, &id.1.namespace)?;
        if let Some(old) = self.base.remove(&id)
            && self.policy.upgrade_to.is_none()
            && !findings.is_empty()
        {
            let before = self.run_rules_in(old, &id.1.namespace).unwrap_or_default();
            retain_new(&mut findings, &before, Finding::identity);
        }
        Some(findings)
    }

    fn run_rules_in(&self, manifest: &Manifest, namespace: &str) -> Option<Vec<Finding>> {
        let desired = DesiredState::new(self.store, &|_, _| true);
        let mut findings = desired
            .checker(self.policy)
            .check_application(&manifest.value(), namespace)?;
        // Drop a finding about a Dataset that seems to be in another namespace, if either namespace is
        // a guess.
        let is_guessed = matches!(
            manifest.placement(),
            Some(Placement::Assumed | Placement::Unknown)
        );
        findings.retain(|Finding { rule, problem, .. }| {
            if *rule == claim_missing::RULE.id && self.store.has_unnamed(Kind::Dataset) {
                return false;
            }
            let dataset_namespaces = self
                .store
                .datasets_named(&problem.about)
                .map(|dataset| dataset.metadata().namespace.clone());
            let dataset_namespaces: Vec<_> = dataset_namespaces.collect();
            dataset_namespaces.iter().any(|other| other == namespace)
                || !dataset_namespaces
                    .iter()
                    .any(|other| is_guessed || other == Placement::UNKNOWN_NAMESPACE)
        });
        if self.store.is_skipped_namespace(namespace) {
            findings.clear();
        }
        Some(findings)
    }
}
