//! Checks Fluid's objects as one set, whatever their order in the input.

use std::collections::HashMap;

use super::{
    CheckRun,
    base::{self, BaseObject},
    deletion::Deletions,
    desired_state::DesiredState,
    located::LocatedFinding,
    namespace_guess, placeholders,
    staged::StagedManifest,
    update,
};
use crate::{
    fluid::{Key, object::Object},
    manifests::{Manifest, ManifestStore},
    parallel,
    rules::{Finding, Trigger, retain_new},
};

/// One object of the input.
struct Write {
    order: usize,
    staged: StagedManifest,
    /// The manifest that this write updates. `None` if the object is new.
    old: Option<Box<Manifest>>,
}

/// Returns the objects as they would be stored, and the findings.
pub fn run_rules(
    check: &CheckRun<'_>,
    input: &[Manifest],
) -> anyhow::Result<(ManifestStore, Vec<LocatedFinding>)> {
    let mut store = ManifestStore::default();
    let mut located = Vec::new();
    for manifest in check.base.iter().chain(input) {
        store.insert_if_kubernetes(manifest);
    }
    let applied = base::load(check, input, &mut store)?;
    let deletions = Deletions::take_from(check, input, &mut store);
    // Only an object's first manifest updates the base. A later one is a repeat.
    let mut not_updated: HashMap<_, _> = applied.iter().collect();
    let changed = input.iter().enumerate().filter_map(|(order, manifest)| {
        let id = (!not_updated.is_empty()).then(|| manifest.id()).flatten();
        let id = id.filter(|(_, key)| !key.name.is_empty());
        let old = id.and_then(|id| Some(&not_updated.remove(&id)?.as_written));
        let is_changed = old.is_none_or(|old| old.text() != manifest.text());
        is_changed.then_some((order, manifest, old))
    });
    let validated = parallel::map(changed, |(order, manifest, old)| {
        let staged = StagedManifest::new(manifest, old, check);
        (order, manifest, old.is_some(), staged.parse(), staged)
    });

    // Store every object before checking any, so that each can see the others.
    let (mut writes, mut repeats) = (Vec::new(), Vec::new());
    for (order, manifest, is_update, object, staged) in validated {
        let Some(object) = object? else {
            located.extend(LocatedFinding::all(order, manifest, staged.findings));
            continue;
        };
        let mut write = Write {
            order,
            staged,
            old: None,
        };
        let (kind, key) = object.metadata().id();
        match store.manifest(kind, &key).filter(|_| !key.name.is_empty()) {
            Some(stored) if is_update => write.update(Some(stored)),
            Some(_) => {
                repeats.push(write);
                continue;
            }
            None if check.has_base => {
                write.staged.manifest = update::created(&write.staged.manifest);
            }
            None => {}
        }
        store.insert(write.staged.manifest.clone(), &object);
        writes.push(write);
    }

    let is_new = &|kind, key: &Key| !applied.contains_key(&(kind, key.clone()));
    // No repair reads a field that another one sets, so they needn't see each other.
    let repaired = parallel::map(&mut writes, |write| {
        write.repair(check, &DesiredState::new(&store, is_new))
    });
    let repaired = repaired.collect::<anyhow::Result<Vec<_>>>()?;
    for (write, _) in (writes.iter().zip(repaired)).filter(|(_, is_repaired)| *is_repaired) {
        write.insert(&mut store)?;
    }
    let findings = parallel::map(writes, |write| {
        let applied = applied.get(&write.staged.object()?.metadata().id());
        write.run_rules(check, &DesiredState::new(&store, is_new), applied)
    });
    for of_object in findings {
        located.extend(of_object?);
    }

    // As with kubectl, an object that appears again is an update.
    for mut write in repeats {
        let object = write.staged.object()?;
        let is_new = &|_, _: &Key| false;
        write.update(store.manifest(object.kind(), &object.metadata().key()));
        store.insert(write.staged.manifest.clone(), &object);
        if write.repair(check, &DesiredState::new(&store, is_new))? {
            write.insert(&mut store)?;
        }
        located.extend(write.run_rules(check, &DesiredState::new(&store, is_new), None)?);
    }
    deletions.run_rules(check, input, &mut store, &mut located);
    Ok((store, located))
}

impl Write {
    /// Makes this write an update of `old`.
    fn update(&mut self, old: Option<&Manifest>) {
        if let Some([old, new]) = old.map(|old| update::old_and_new(old, &self.staged.manifest)) {
            self.old = Some(old.into());
            self.staged.manifest = new;
        }
    }

    fn old(&self) -> anyhow::Result<Option<Object>> {
        Ok(self
            .old
            .as_deref()
            .map(Manifest::lenient_object)
            .transpose()?
            .flatten())
    }

    fn insert(&self, store: &mut ManifestStore) -> anyhow::Result<()> {
        store.insert(self.staged.manifest.clone(), &self.staged.object()?);
        Ok(())
    }

    /// Returns whether there was anything to repair.
    fn repair(&mut self, check: &CheckRun<'_>, desired: &DesiredState<'_>) -> anyhow::Result<bool> {
        let object = self.staged.object()?;
        if (desired.store).is_skipped_namespace(&object.metadata().namespace) {
            return Ok(false);
        }
        let (old, checker) = (self.old()?, desired.checker(&check.policy));
        Ok(self.staged.repair(&checker, old.as_ref())?.is_some())
    }

    fn run_rules(
        mut self,
        check: &CheckRun<'_>,
        desired: &DesiredState<'_>,
        applied: Option<&BaseObject>,
    ) -> anyhow::Result<Vec<LocatedFinding>> {
        let object = self.staged.object()?;
        let old = self.old()?;
        let checker = desired.checker(&check.policy);
        let trigger = match &old {
            Some(old) => Trigger::Update(old),
            None if !check.has_base => Trigger::Stored,
            None => Trigger::Create,
        };
        let mut rule_findings = Vec::new();
        if !desired
            .store
            .is_skipped_namespace(&object.metadata().namespace)
        {
            rule_findings = checker.check(&object, trigger).findings;
        }
        namespace_guess::drop_guesses(&object, desired.store, &mut rule_findings);
        placeholders::drop_missing(&object, desired.store, &mut rule_findings);
        if old.is_none() {
            namespace_guess::suggest_flag(
                &self.staged.manifest,
                &object,
                &checker,
                &mut rule_findings,
            );
        }
        let mut findings = std::mem::take(&mut self.staged.findings);
        let repaired_before = applied.map_or(&[][..], |applied| &applied.repairs);
        retain_new(&mut findings, repaired_before, Finding::identity);
        findings.extend(rule_findings);
        findings.retain(|finding| !self.staged.repeats_schema_error(finding));
        namespace_guess::hide_placeholder(&object, &mut findings);
        Ok(LocatedFinding::all(
            self.order,
            &self.staged.manifest,
            findings,
        ))
    }
}
