//! Adjusts the findings about an object whose namespace isn't known, or was only assumed.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::{
    fluid::{Edit, Effect, Key, Timing, object::Object},
    k8s::syntax::is_dns_label,
    manifests::{Manifest, ManifestStore, Placement},
    rules::{Checker, Finding, Severity, Trigger},
    text::quote,
};

/// Removes the findings that may be wrong because a namespace is unknown. An object isn't missing if
/// one of that name has an unknown namespace. A `namespace` field can't be compared with an unknown
/// namespace.
pub fn drop_guesses(object: &Object, store: &ManifestStore, findings: &mut Vec<Finding>) {
    let has_unknown_namespace = object.metadata().namespace == Placement::UNKNOWN_NAMESPACE;
    let link = object
        .link()
        .filter(|link| link.namespace != Placement::UNKNOWN_NAMESPACE);
    findings.retain(
        |Finding {
             problem, effect, ..
         }| match (problem.timing, &link) {
            _ if has_unknown_namespace && *effect == Effect::Intrudes => false,
            (Timing::UntilCreated(kind), Some(link)) => store
                .manifest(kind, &Key::new(Placement::UNKNOWN_NAMESPACE, &link.name))
                .is_none(),
            _ => !has_unknown_namespace || problem.path.names().last() != Some("namespace"),
        },
    );
}

/// Keeps the placeholder for an unknown namespace out of messages and fixes.
pub fn hide_placeholder(object: &Object, findings: &mut [Finding]) {
    if object.metadata().namespace == Placement::UNKNOWN_NAMESPACE {
        for Finding { problem, .. } in findings {
            problem.message = problem.message.replace(
                &quote(Placement::UNKNOWN_NAMESPACE),
                "the object's own namespace",
            );
            problem.fix.retain(
                |edit| !matches!(edit, Edit::Set(_, value) if value == Placement::UNKNOWN_NAMESPACE),
            );
        }
    }
}

/// If the object's namespace was assumed, checks the object again in the namespaces that its fields
/// name. Each denial that goes away there gets a hint to pass `-n`.
pub fn suggest_flag(
    manifest: &Manifest,
    object: &Object,
    checker: &Checker<'_>,
    findings: &mut [Finding],
) {
    const MAX_NAMESPACES_TRIED: usize = 3;
    let is_denial = |finding: &Finding| finding.severity == Severity::Deny;
    if !findings.iter().any(is_denial) || manifest.placement() != Some(&Placement::Assumed) {
        return;
    }
    let json = manifest.value();
    let mut namespaces = BTreeSet::new();
    collect_namespaces(&json, &mut namespaces);
    for namespace in namespaces.into_iter().take(MAX_NAMESPACES_TRIED) {
        let verdict = checker.check(&object.clone().in_namespace(namespace), Trigger::Stored);
        let remaining: HashSet<_> = verdict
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
