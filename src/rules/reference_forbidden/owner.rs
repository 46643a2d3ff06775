//! Warnings for the Dataset's owner: a list that doesn't do what it seems to, and the references that it leaves out.

use std::collections::BTreeSet;

use super::is_shared;
use crate::{
    fluid::{
        Key, Kind, Problem, dataset::Dataset, keys::SHARE_WITH, meta::Metadata, object::Resource,
        observed::MetadataOnly, sharing::ShareList,
    },
    k8s::path::Path,
    rules::{CheckResult, Context, Lookup, Query},
    text::{list, quote},
};

fn field() -> Path {
    Path::from("metadata.annotations").key(SHARE_WITH)
}

pub(super) fn invalid_list<T: Resource>(object: &T, cx: &mut Context<'_>) -> CheckResult {
    let invalid = ShareList::of(object.metadata())
        .into_iter()
        .flat_map(ShareList::invalid_entries);
    cx.report_all(invalid.map(|entry| {
        let message = format!(
            "no namespace can be named {}, so this shares nothing; write names separated by commas, or *",
            quote(entry)
        );
        Problem::new(field(), message).about(entry)
    }));
    Ok(())
}

pub(super) fn list_on_runtime<T: Resource>(runtime: &T, cx: &mut Context<'_>) -> CheckResult {
    let message = "on a runtime this keeps nobody out; move it to the Dataset";
    cx.report_all(ShareList::of(runtime.metadata()).map(|_| Problem::new(field(), message)));
    Ok(())
}

pub(super) fn narrowed_on_dataset(
    old: &Dataset,
    new: &Dataset,
    cx: &mut Context<'_>,
) -> CheckResult {
    if ShareList::of(&old.metadata) == ShareList::of(&new.metadata) {
        return Ok(());
    }
    let mut cut_off = BTreeSet::new();
    for reference in foreign_references(&new.metadata, cx)? {
        if !is_shared(new, &reference.namespace, cx)? && is_shared(old, &reference.namespace, cx)? {
            cut_off.insert(reference);
        }
    }
    cx.report_all(left_out(&cut_off));
    Ok(())
}

pub(super) fn narrowed_on_namespace(
    old: &MetadataOnly,
    new: &MetadataOnly,
    cx: &mut Context<'_>,
) -> CheckResult {
    let [before, after] = [old, new].map(|namespace| ShareList::of(&namespace.metadata));
    let Some(after) = after.filter(|after| before != Some(*after)) else {
        return Ok(());
    };
    let mut cut_off = BTreeSet::new();
    for source in cx.list::<Dataset>(Query::all(Kind::Dataset, Some(&new.metadata.name)))? {
        if ShareList::of(&source.metadata).is_none() {
            cut_off.extend(foreign_references(&source.metadata, cx)?);
        }
    }
    cut_off.retain(|Key { namespace, .. }| {
        !after.has(namespace) && before.is_none_or(|list| list.has(namespace))
    });
    cx.report_all(left_out(&cut_off));
    Ok(())
}

/// Fluid lists the bound references in the source's status, so the owner needs no right in their namespaces.
pub(super) fn still_mounted(dataset: &Dataset, cx: &mut Context<'_>) -> CheckResult {
    let mut cut_off = BTreeSet::new();
    for (namespace, name) in dataset
        .status
        .dataset_ref
        .iter()
        .filter_map(|key| key.split_once('/'))
    {
        if !is_shared(dataset, namespace, cx)? {
            cut_off.insert(Key::new(namespace, name));
        }
    }
    cx.report_all(left_out(&cut_off));
    Ok(())
}

fn foreign_references(source: &Metadata, cx: &Context<'_>) -> Lookup<Vec<Key>> {
    let references =
        cx.list_usable::<Dataset>(Query::linked_to(Kind::Dataset, None, source.key()))?;
    let keys = references.iter().map(|reference| reference.metadata.key());
    Ok(keys
        .filter(|key| key.namespace != source.namespace)
        .collect())
}

fn left_out(references: &BTreeSet<Key>) -> Option<Problem> {
    if references.is_empty() {
        return None;
    }
    let message = format!(
        "this leaves out the references {}, but one that is already Bound can read the data until it is deleted; \
         have them deleted, or list their namespaces",
        list(references)
    );
    Some(Problem::new(field(), message))
}
