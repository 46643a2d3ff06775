//! Drops the findings that rest on a value which another tool has yet to fill in.

use super::{base, located::LocatedFinding};
use crate::{
    fluid::{
        Key, Kind, Timing,
        keys::{POD_METADATA, PULL_SECRETS, SHARE_WITH},
        object::Object,
    },
    manifests::{
        Manifest, ManifestStore, has_placeholder, has_placeholder_at, may_have_placeholder,
    },
    rules::{
        Finding, controller_crash, name_misspelt, reference_forbidden, runtime_missing,
        schema_invalid,
    },
};

/// Drops each finding that is about a placeholder, or quotes one from elsewhere. `findings` must be in the
/// order of the input.
pub fn drop_findings(findings: &mut Vec<LocatedFinding>, input: &[Manifest]) {
    let mut is_known = Vec::with_capacity(findings.len());
    for of_object in findings.chunk_by(|a, b| a.subject.order == b.subject.order) {
        // The finding's own manifest lacks a placeholder that stands for a number.
        let written = of_object
            .first()
            .map(|first| input.get(first.subject.order).unwrap_or(first.manifest()));
        let written = written.filter(|manifest| may_have_placeholder(manifest.text()));
        let json = written.map(Manifest::value).unwrap_or_default();
        is_known.extend(of_object.iter().map(|finding| {
            is_about_key(finding)
                || !has_placeholder(&finding.message)
                    && !has_placeholder(&finding.about)
                    && !has_placeholder_at(&json, &finding.path_in_manifest())
        }));
    }
    let mut is_known = is_known.into_iter();
    findings.retain(|_| is_known.next() == Some(true));
}

/// A misspelt or unknown field is wrong whatever its value.
fn is_about_key(finding: &LocatedFinding) -> bool {
    [name_misspelt::RULE.id, schema_invalid::RULE.id].contains(&finding.rule)
        && finding.about.is_empty()
        && !finding.path.names().any(has_placeholder)
}

/// Drops each finding of a missing object, if a placeholder may yet become its name.
pub fn drop_missing(object: &Object, store: &ManifestStore, findings: &mut Vec<Finding>) {
    if findings.is_empty() {
        return;
    }
    let is_unnamed = has_placeholder(&object.metadata().key().to_string());
    let may_exist = |kind| is_unnamed || store.has_unnamed(kind);
    let may_have_runtime = Kind::runtimes().any(may_exist);
    findings.retain(|Finding { rule, problem, .. }| match problem.timing {
        Timing::UntilCreated(kind) => !may_exist(kind),
        // A Dataset whose address is unknown may be a reference, which needs no runtime.
        _ if *rule == runtime_missing::RULE.id => {
            !may_have_runtime && object.metadata().unreadable.is_empty()
        }
        // A DataMigrate crashes Fluid if its Dataset or the runtime is missing.
        _ if *rule == controller_crash::RULE.id && object.kind() == Kind::DataMigrate => {
            let target = object.link().map(|key| key.to_string()).unwrap_or_default();
            !may_have_runtime && !may_exist(Kind::Dataset) && !has_placeholder(&target)
        }
        // The source's list may come to name this namespace.
        _ if *rule == reference_forbidden::RULE.id => !has_unknown_list(object, store),
        _ => true,
    });
}

fn has_unknown_list(reference: &Object, store: &ManifestStore) -> bool {
    let Some(source) = reference.link() else {
        return false;
    };
    let owners = [
        store.read(Kind::Dataset, &source),
        store.read(Kind::Namespace, &Key::cluster_scoped(&source.namespace)),
    ];
    let mut lists = owners
        .iter()
        .flatten()
        .filter_map(|owner| owner.metadata().annotations.get(SHARE_WITH));
    lists.next().is_some_and(has_placeholder)
}

/// Whether the pods of this runtime or reference get values from a manifest that has a placeholder. A preview then
/// leaves out what it would skip, because a value that isn't valid yet may be by the time it is applied.
pub fn reach_pods_of(owner: &Object, store: &ManifestStore) -> bool {
    let ids = [owner.metadata().id()]
        .into_iter()
        .chain(base::dependencies(owner));
    let mut manifests = ids.filter_map(|(kind, key)| store.manifest(kind, &key));
    let namespace = store.read(
        Kind::Namespace,
        &Key::cluster_scoped(&owner.metadata().namespace),
    );
    let default = |key| namespace.as_ref()?.metadata().annotations.get(key);
    manifests.any(Manifest::has_placeholders)
        || [POD_METADATA, PULL_SECRETS]
            .into_iter()
            .filter_map(default)
            .any(has_placeholder)
}
