//! Checks Fluid's objects as one set, whatever their order in the input.

use std::collections::HashSet;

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
    fluid::{Key, Kind, object::Object},
    manifests::{Manifest, ManifestStore},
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
    // Store every object before checking any, so that each can see the others.
    let (mut writes, mut repeats, mut updated) = (Vec::new(), Vec::new(), HashSet::new());
    for (order, manifest) in input.iter().enumerate() {
        let id = manifest.id().filter(|(_, key)| !key.name.is_empty());
        // Only an object's first manifest updates the base. A later one is a repeat.
        let base_object = id
            .as_ref()
            .and_then(|id| applied.get(id).filter(|_| updated.insert(id.clone())));
        let old = base_object.map(|base_object| &base_object.as_written);
        if old.is_some_and(|old| old.text() == manifest.text()) {
            continue;
        }
        let staged = StagedManifest::new(manifest, old, check);
        let Some(object) = staged.parse()? else {
            located.extend(LocatedFinding::all(order, manifest, staged.findings));
            continue;
        };
        let mut write = Write {
            order,
            staged,
            old: None,
        };
        match id.and_then(|(kind, key)| store.manifest(kind, &key)) {
            Some(stored) if old.is_some() => write.update(Some(stored)),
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
    for write in &mut writes {
        write.repair(check, &mut store, is_new)?;
    }
    for write in writes {
        let object = write.staged.object()?;
        let applied = applied.get(&object.metadata().id());
        write.run_rules(
            check,
            &DesiredState {
                store: &store,
                is_new,
            },
            applied,
            &mut located,
        )?;
    }
    // As with kubectl, an object that appears again is an update.
    for mut write in repeats {
        let object = write.staged.object()?;
        let is_new = &|_, _: &Key| false;
        write.update(store.manifest(object.kind(), &object.metadata().key()));
        store.insert(write.staged.manifest.clone(), &object);
        write.repair(check, &mut store, is_new)?;
        write.run_rules(
            check,
            &DesiredState {
                store: &store,
                is_new,
            },
            None,
            &mut located,
        )?;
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

    fn repair(
        &mut self,
        check: &CheckRun<'_>,
        store: &mut ManifestStore,
        is_new: &(dyn Fn(Kind, &Key) -> bool + Sync),
    ) -> anyhow::Result<()> {
        if (self.staged.manifest.id())
            .is_some_and(|(_, key)| store.is_skipped_namespace(&key.namespace))
        {
            return Ok(());
        }
        let old = self.old()?;
        let desired = DesiredState { store, is_new };
        if let Some(object) = self
            .staged
            .repair(&desired.checker(&check.policy), old.as_ref())?
        {
            store.insert(self.staged.manifest.clone(), &object);
        }
        Ok(())
    }

    fn run_rules(
        mut self,
        check: &CheckRun<'_>,
        desired: &DesiredState<'_>,
        applied: Option<&BaseObject>,
        located: &mut Vec<LocatedFinding>,
    ) -> anyhow::Result<()> {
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
        located.extend(LocatedFinding::all(
            self.order,
            &self.staged.manifest,
            findings,
        ));
        Ok(())
    }
}
