//! Judges Fluid's objects as one set, whatever their order.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{
    Check,
    base::{self, Existing},
    found::Found,
    update,
    written::Written,
};
use crate::{
    fluid::{Key, Kind, object::Object},
    k8s::syntax::is_dns_label,
    manifests::{Manifest, Store},
    rules::{Facts, Finding, Judge, Need, Occasion, Policy, Severity, Venue, Which},
    text::quote,
};

/// The objects that exist once the input is applied.
pub struct Batch<'a> {
    pub store: &'a Store,
    /// Whether an object is judged whole in this run, and so reports its own troubles.
    pub is_new: &'a (dyn Fn(Kind, &Key) -> bool + Sync),
}

impl Batch<'_> {
    pub fn judge<'a>(&'a self, policy: &'a Policy) -> Judge<'a> {
        Judge {
            facts: self,
            policy,
            venue: Venue::Files(self.is_new),
            now: Timestamp::now(),
        }
    }
}

impl Facts for Batch<'_> {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        match &need.which {
            // Every runtime may use one class, and the rules pass over those that are judged too.
            Which::LinkedTo(shared) if shared.namespace.is_empty() => {
                let is_stored = |user: &Object| !(self.is_new)(user.kind(), &user.metadata().key());
                Some(self.store.linked(need, shared, is_stored))
            }
            _ => self.store.find(need),
        }
    }
}

/// One object of the input.
struct Write {
    order: usize,
    written: Written,
    /// What it updates.
    old: Option<Box<Manifest>>,
}

/// Returns the objects as they would be stored.
pub fn judge(check: &Check, input: &[Manifest]) -> anyhow::Result<(Store, Vec<Found>)> {
    let (mut store, mut found) = (Store::default(), Vec::new());
    let applied = base::load(check, input, &mut store)?;
    let (mut writes, mut repeats, mut updated) = (Vec::new(), Vec::new(), HashSet::new());
    for (order, manifest) in input.iter().enumerate() {
        let written = Written::new(manifest, check);
        let Some(object) = written.first_read()? else {
            found.extend(
                written
                    .findings
                    .into_iter()
                    .map(|finding| Found::new(order, manifest, finding)),
            );
            continue;
        };
        let (id, mut write) = (
            object.metadata().id(),
            Write {
                order,
                written,
                old: None,
            },
        );
        match applied.get(&id) {
            _ if id.1.name.is_empty() => {}
            Some(applied) if updated.insert(id.clone()) => {
                if applied.as_written.text() == manifest.text() {
                    continue;
                }
                write.update(store.manifest(id.0, &id.1));
            }
            _ if store.manifest(id.0, &id.1).is_some() => {
                repeats.push(write);
                continue;
            }
            _ => {}
        }
        store.insert(write.written.manifest.clone(), &object);
        writes.push(write);
    }

    let is_new = &|kind, key: &Key| !applied.contains_key(&(kind, key.clone()));
    for write in &mut writes {
        write.repair(check, &mut store, is_new)?;
    }
    for write in writes {
        let object = write.written.object()?;
        let applied = applied.get(&object.metadata().id());
        write.judge(
            check,
            &Batch {
                store: &store,
                is_new,
            },
            applied,
            &mut found,
        )?;
    }
    // As with kubectl, an object that appears again is an update.
    for mut write in repeats {
        let (object, is_new) = (write.written.object()?, &|_, _: &Key| false);
        write.update(store.manifest(object.kind(), &object.metadata().key()));
        store.insert(write.written.manifest.clone(), &object);
        write.repair(check, &mut store, is_new)?;
        write.judge(
            check,
            &Batch {
                store: &store,
                is_new,
            },
            None,
            &mut found,
        )?;
    }
    Ok((store, found))
}

impl Write {
    fn update(&mut self, old: Option<&Manifest>) {
        if let Some([old, new]) = old.map(|old| update::sides(old, &self.written.manifest)) {
            (self.old, self.written.manifest) = (Some(old.into()), new);
        }
    }

    fn old(&self) -> anyhow::Result<Option<Object>> {
        Ok(self
            .old
            .as_deref()
            .map(Manifest::salvaged_object)
            .transpose()?
            .flatten())
    }

    fn repair(
        &mut self,
        check: &Check,
        store: &mut Store,
        is_new: &(dyn Fn(Kind, &Key) -> bool + Sync),
    ) -> anyhow::Result<()> {
        let (old, batch) = (self.old()?, Batch { store, is_new });
        if let Some(object) = self
            .written
            .repair(&batch.judge(&check.policy), old.as_ref())?
        {
            store.insert(self.written.manifest.clone(), &object);
        }
        Ok(())
    }

    fn judge(
        mut self,
        check: &Check,
        batch: &Batch<'_>,
        applied: Option<&Existing>,
        into: &mut Vec<Found>,
    ) -> anyhow::Result<()> {
        let (object, old, judge) = (
            self.written.object()?,
            self.old()?,
            batch.judge(&check.policy),
        );
        let occasion = match &old {
            Some(old) => Occasion::Update(old),
            None if check.base.is_empty() => Occasion::Stored,
            None => Occasion::Create,
        };
        let mut judged = judge.judge(&object, occasion).findings;
        if check.is_namespace_assumed && old.is_none() {
            suggest_namespace(&self.written.manifest, &object, &judge, &mut judged);
        }
        let before = applied.iter().flat_map(|applied| &applied.findings);
        let before: HashSet<_> = before
            .map(|old| (old.rule, old.problem.identity()))
            .collect();
        let mut findings = std::mem::take(&mut self.written.findings);
        findings.retain(|new| !before.contains(&(new.rule, new.problem.identity())));
        let findings = findings
            .into_iter()
            .chain(judged)
            .filter(|finding| !self.written.is_echo(finding));
        into.extend(
            findings.map(|finding| Found::new(self.order, &self.written.manifest, finding)),
        );
        Ok(())
    }
}

/// Mentions `-n` in each denial that would go if the object were in a namespace that it refers to.
fn suggest_namespace(
    manifest: &Manifest,
    object: &Object,
    judge: &Judge<'_>,
    findings: &mut [Finding],
) {
    const ENOUGH: usize = 3;
    let is_denial = |finding: &Finding| finding.severity == Severity::Deny;
    if !findings.iter().any(is_denial)
        || !object.kind().is_namespaced()
        || !manifest.heading().namespace.is_empty()
    {
        return;
    }
    let (json, mut named) = (manifest.value(), BTreeSet::new());
    collect_namespaces(&json, &mut named);
    for namespace in named.into_iter().take(ENOUGH) {
        let there = judge.judge(&object.clone().in_namespace(namespace), Occasion::Stored);
        let remaining: HashSet<_> = there
            .denials()
            .map(|denial| (denial.rule, &denial.problem.path))
            .collect();
        for denial in findings.iter_mut().filter(|finding| is_denial(finding)) {
            if !remaining.contains(&(denial.rule, &denial.problem.path)) {
                denial.problem.message = format!(
                    "{}. The {} names no namespace, so {} was assumed; if you apply it in {}, pass -n {namespace}",
                    denial.problem.message,
                    object.kind(),
                    quote(&object.metadata().namespace),
                    quote(namespace),
                );
            }
        }
    }
}

fn collect_namespaces<'a>(value: &'a Value, into: &mut BTreeSet<&'a str>) {
    for (key, value) in value.as_object().into_iter().flatten() {
        into.extend(
            value
                .as_str()
                .filter(|name| key == "namespace" && is_dns_label(name)),
        );
        collect_namespaces(value, into);
    }
}
