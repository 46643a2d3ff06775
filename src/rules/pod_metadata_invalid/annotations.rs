//! The `pod-metadata` and `image-pull-secrets` annotations, which stand in for fields that some kinds lack.

use super::invalid_entries;
use crate::{
    fluid::{
        Effect::LosesSetting,
        Kind, Problem,
        dataset::Dataset,
        keys::{POD_METADATA, PULL_SECRETS},
        meta::Metadata,
        names::{is_chart_key, is_owned_key},
        object::Resource,
        observed::MetadataOnly,
        pod_settings::annotated_secrets,
    },
    k8s::{path::Path, pod_metadata::Section, syntax::is_dns_subdomain},
    rules::{CheckResult, Context},
    text::quote,
};

fn field(key: &str) -> Path {
    Path::from("metadata.annotations").key(key)
}

pub(super) fn invalid_dataset_annotations(dataset: &Dataset, cx: &mut Context<'_>) -> CheckResult {
    check_annotations(&dataset.metadata, dataset.is_reference(), cx);
    Ok(())
}

pub(super) fn invalid_annotations<T: Resource>(object: &T, cx: &mut Context<'_>) -> CheckResult {
    check_annotations(object.metadata(), object.metadata().kind.is_runtime(), cx);
    Ok(())
}

/// These only warn, so that a mistake never blocks a Namespace.
pub(super) fn invalid_defaults(namespace: &MetadataOnly, cx: &mut Context<'_>) -> CheckResult {
    let metadata = &namespace.metadata;
    if metadata.kind != Kind::Namespace {
        return Ok(());
    }
    cx.report_all(invalid_values(metadata));
    if let Some(Ok(defaults)) = metadata.pod_metadata_annotation.as_deref() {
        for section in Section::ALL {
            let owned = defaults
                .get(section)
                .keys()
                .filter(|key| is_owned_key(key) || is_chart_key(section, key));
            cx.report_all(owned.map(|key| {
                let message = "Fluid or Kubernetes sets this key itself, and its pods keep that value; use another";
                Problem::new(field(POD_METADATA).then(section.name()).key(key), message)
            }));
        }
    }
    Ok(())
}

fn check_annotations(object: &Metadata, is_read: bool, cx: &mut Context<'_>) {
    let why_unread = if !is_read {
        "only a runtime, a reference Dataset or a Namespace can have this; move it to the runtime"
    } else if object.kind != Kind::CacheRuntime && !cx.policy().patches_all_engines() {
        "no pod gets this while fluid-admission's patches.allEngines is off; ask an administrator to turn it on"
    } else {
        ""
    };
    for key in [POD_METADATA, PULL_SECRETS]
        .into_iter()
        .filter(|key| !why_unread.is_empty() && object.annotations.get(key).is_some())
    {
        cx.report(
            Problem::new(field(key), why_unread)
                .about("unread")
                .at_most(LosesSetting),
        );
    }
    if is_read {
        cx.report_all(invalid_values(object));
    }
}

fn invalid_values(object: &Metadata) -> Vec<Problem> {
    let secrets = annotated_secrets(object).filter(|name| !is_dns_subdomain(name)).map(|name| {
        let message = format!("no Secret can be named {}, so no pod gets it; list Secrets' names, separated by commas", quote(name));
        Problem::new(field(PULL_SECRETS), message).about(name)
    });
    let mut problems: Vec<_> = secrets.collect();
    match object.pod_metadata_annotation.as_deref() {
        Some(Ok(parsed)) => problems.extend(Section::ALL.into_iter().flat_map(|section| {
            invalid_entries(
                &field(POD_METADATA).then(section.name()),
                section,
                parsed.get(section),
                "no pod gets it",
            )
        })),
        Some(Err(reason)) => {
            let message = format!(
                "no pod gets this, because it can't be read ({reason}); write {{labels: {{KEY: VALUE}}, annotations: {{KEY: VALUE}}}}"
            );
            problems.push(Problem::new(field(POD_METADATA), message).about(reason));
        }
        None => {}
    }
    problems
}
