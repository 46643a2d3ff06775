//! A label or annotation in `podMetadata` that no pod may carry.

mod annotations;

use std::collections::BTreeSet;

use indoc::indoc;

use super::{Check::Spec, CheckResult, Context, Example, Help, Mode, Pair, Rule, Scenario};
use crate::{
    fluid::{
        Effect::{LosesSetting, MayFail, NeverWorks},
        Kind, Problem,
        cache_runtime::CacheRuntime,
        engines::{Engine, EngineInputs, thin},
        names,
        operation::DataOperation,
        pod_metadata::PodMetadata,
        runtime::{Profile, Runtime, RuntimePart, RuntimeSpec},
    },
    k8s::{
        path::{Path, Segment},
        pod_metadata::{InvalidEntry, MAX_ANNOTATION_BYTES, Section},
        syntax::is_qualified_name,
    },
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "pod-metadata-invalid",
    default: Mode::Deny,
    help: HELP,
    checks: &[
        &Spec(LosesSetting, invalid_shared_metadata),
        &Spec(NeverWorks, annotations::invalid_annotations::<CacheRuntime>),
        &Spec(NeverWorks, annotations::invalid_annotations::<Runtime>),
        &Spec(NeverWorks, annotations::invalid_dataset_annotations),
        &Spec(
            LosesSetting,
            annotations::invalid_annotations::<DataOperation>,
        ),
        &Spec(LosesSetting, annotations::invalid_annotations::<Profile>),
        &Spec(LosesSetting, annotations::invalid_defaults),
        &Spec(NeverWorks, invalid_component_metadata),
        &Spec(NeverWorks, invalid_operation_metadata),
        &Pair(LosesSetting, overridden_loader_labels),
        &Spec(NeverWorks, invalid_runtime_metadata),
        &Spec(NeverWorks, invalid_profile_metadata),
        &Pair(NeverWorks, invalid_inherited_metadata),
    ],
};

const HELP: Help = Help {
    summary: "An object sets a label or annotation that its pods can't carry",
    why: indoc! {"
        Fluid copies `podMetadata` to its pods. If Kubernetes refuses a label or annotation,
        no pod is created. The same happens if you change a label by which Fluid finds its
        pods, such as `app` or `role`.

        Correct the entry that the finding names, or use another key.
    "},
    example: Example {
        scenario: Scenario::Apply,
        given: "",
        wrong: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec:
              podMetadata:
                labels: {owner: data team}  # has a space
        "},
        right: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec:
              podMetadata:
                labels: {owner: data-team}
        "},
    },
};

/// Fluid doesn't read a CacheRuntime's top-level `podMetadata`. The webhook applies it and skips an invalid
/// entry, so the runtime still works.
fn invalid_shared_metadata(runtime: &CacheRuntime, cx: &mut Context<'_>) -> CheckResult {
    cx.report_all(metadata_problems(
        "spec",
        &runtime.spec.pod_metadata,
        "pods won't get it",
    ));
    Ok(())
}

fn invalid_component_metadata(runtime: &CacheRuntime, cx: &mut Context<'_>) -> CheckResult {
    for (component, spec) in runtime.enabled() {
        let problems = metadata_problems(
            &format!("spec.{component}"),
            &spec.pod_metadata,
            "no pod can be created",
        );
        cx.report_all(
            problems
                .into_iter()
                .map(|problem| problem.only_if_recreated(runtime.has_started())),
        );
    }
    Ok(())
}

fn invalid_runtime_metadata(runtime: &Runtime, cx: &mut Context<'_>) -> CheckResult {
    let Some(inputs) = EngineInputs::of(runtime) else {
        return Ok(());
    };
    let spec = inputs.spec();
    let parts = inputs.engine.parts;
    let problems = part_problems(spec, inputs.engine, &runtime.metadata.name).into_iter();
    cx.report_all(problems.map(|problem| problem.only_if_recreated(inputs.is_done_reading_spec())));
    let old_style = parts.iter().map(|behaviour| {
        (
            format!("spec.{}.labels", behaviour.part),
            &spec.part(behaviour.part).labels,
        )
    });
    let mut old_style = old_style.chain([("spec.labels".into(), &spec.labels)]);
    let selectors = parts
        .iter()
        .filter(|behaviour| !spec.part(behaviour.part).disabled)
        .map(|behaviour| {
            (
                format!("spec.{}.nodeSelector", behaviour.part),
                &spec.part(behaviour.part).node_selector,
            )
        });
    let maps = old_style.clone().chain(selectors);
    for (path, labels) in maps.filter(|(_, labels)| !labels.is_empty()) {
        let problems = invalid_entries(
            &path.into(),
            Section::Labels,
            labels,
            "no pod can be created",
        )
        .into_iter();
        cx.report_all(
            problems.map(|problem| problem.only_if_recreated(inputs.is_done_reading_spec())),
        );
    }
    let mut new_style = parts
        .iter()
        .map(|behaviour| &spec.part(behaviour.part).pod_metadata)
        .chain([&spec.pod_metadata]);
    if let Some((field, _)) = old_style.find(|(_, labels)| !labels.is_empty())
        && new_style.any(|metadata| !metadata.get(Section::Labels).is_empty())
    {
        let message = "Jindo never sets up with both labels and podMetadata.labels; move these to podMetadata.labels";
        cx.report(Problem::new(field, message).only_if_recreated(inputs.is_done_reading_spec()));
    }
    Ok(())
}

fn invalid_profile_metadata(profile: &Profile, cx: &mut Context<'_>) -> CheckResult {
    // A ThinRuntime may override an invalid value, so that is only a warning here.
    // `invalid_inherited_metadata` denies it for a runtime that doesn't.
    let problems = part_problems(&profile.spec, &thin::ENGINE, "").into_iter();
    cx.report_all(problems.map(|problem| {
        if is_about_value(&problem) {
            problem.at_most(MayFail)
        } else {
            problem
        }
    }));
    Ok(())
}

/// Whether the problem is in an entry's value, rather than its key.
fn is_about_value(problem: &Problem) -> bool {
    matches!(problem.path.segments().last(), Some(Segment::Key(key)) if is_qualified_name(&key.to_ascii_lowercase()))
}

fn invalid_inherited_metadata(runtime: &Runtime, profile: &Profile) -> Vec<Problem> {
    let overrides = &runtime.spec.part(RuntimePart::Fuse).pod_metadata;
    let is_overridden = |problem: &Problem| {
        Section::ALL.into_iter().any(|section| {
            let key = problem.path.names().last().unwrap_or_default();
            overrides.get(section).contains_key(key)
                && problem.path == field("spec.fuse", section, key)
        })
    };
    let problems = part_problems(&profile.spec, &thin::ENGINE, &runtime.metadata.name).into_iter();
    problems
        .filter(|problem| is_about_value(problem) && !is_overridden(problem))
        .map(|problem| problem.in_object(&profile.metadata))
        .collect()
}

fn part_problems(spec: &RuntimeSpec, engine: &Engine, release: &str) -> Vec<Problem> {
    let parts = engine.parts;
    let is_fluids_value = |key: &str, value: &str| match key {
        "heritage" => value == "Helm",
        "release" => value == release,
        _ => {
            value.starts_with(&engine.name.to_lowercase())
                || key == "name" && value.starts_with(release)
        }
    };
    let part_metadata = parts.iter().map(|behaviour| {
        (
            format!("spec.{}", behaviour.part),
            &spec.part(behaviour.part).pod_metadata,
            std::slice::from_ref(behaviour),
        )
    });
    let mut problems = Vec::new();
    for (path, metadata, readers) in
        part_metadata.chain([("spec".into(), &spec.pod_metadata, parts)])
    {
        if metadata.entries().next().is_none() {
            continue;
        }
        let mut readers = readers
            .iter()
            .filter(|behaviour| !spec.part(behaviour.part).disabled);
        if readers.clone().next().is_some() {
            // A part's own value replaces the runtime's.
            let is_overridden = |section, key: &str| {
                path == "spec"
                    && readers.clone().all(|behaviour| {
                        spec.part(behaviour.part)
                            .pod_metadata
                            .get(section)
                            .contains_key(key)
                    })
            };
            problems.extend(metadata_problems_unless(
                &path,
                metadata,
                "no pod can be created",
                is_overridden,
            ));
        }
        let selector: BTreeSet<_> = readers
            .by_ref()
            .flat_map(|behaviour| behaviour.selector)
            .collect();
        for key in selector.into_iter().filter(|key| {
            metadata
                .get(Section::Labels)
                .get(key)
                .is_some_and(|value| !is_fluids_value(key, value))
        }) {
            let message = "Fluid finds its pods by this label, so with another value no pod can be created; use another key";
            problems.push(Problem::new(field(&path, Section::Labels, key), message));
        }
    }
    problems
}

fn invalid_operation_metadata(operation: &DataOperation, cx: &mut Context<'_>) -> CheckResult {
    let (path, metadata) = operation.pod_metadata();
    cx.report_all(metadata_problems(
        path,
        metadata,
        "its Job can't be created",
    ));

    let job = operation.job_name();
    for key in names::JOB_LABELS {
        if let Some(value) = metadata.get(Section::Labels).get(key)
            && !(key.ends_with("job-name") && Some(value) == job.as_ref())
        {
            let message = "Kubernetes sets this label itself and refuses another value, so the Job can't be created; remove it";
            cx.report(Problem::new(field(path, Section::Labels, key), message));
        }
    }
    Ok(())
}

/// The webhook recognises a loader by these labels, so a DataLoad must not change them.
fn overridden_loader_labels(load: &DataOperation, _: &CacheRuntime) -> Vec<Problem> {
    let labels = load.spec.pod_metadata.get(Section::Labels);
    let expected = [
        (names::TARGET_DATASET_LABEL, load.spec.dataset.name.as_str()),
        (names::MANAGED_BY_LABEL, names::MANAGED_BY_FLUID),
    ];
    let changed = expected.into_iter().filter(|(key, expected_value)| {
        load.metadata.kind == Kind::DataLoad
            && labels.get(key).is_some_and(|value| value != expected_value)
    });
    let message = "the loader would not get its runtime's config and Secrets; remove this label";
    changed
        .map(|(key, _)| Problem::new(field("spec", Section::Labels, key), message))
        .collect()
}

fn metadata_problems(path: &str, metadata: &PodMetadata, consequence: &str) -> Vec<Problem> {
    metadata_problems_unless(path, metadata, consequence, |_, _| false)
}

fn metadata_problems_unless(
    path: &str,
    metadata: &PodMetadata,
    consequence: &str,
    is_overridden: impl Fn(Section, &str) -> bool,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    for section in Section::ALL {
        let path = Path::from(path).then("podMetadata").then(section.name());
        problems.extend(invalid_entries(
            &path,
            section,
            metadata
                .get(section)
                .iter()
                .filter(|(key, _)| !is_overridden(section, key)),
            consequence,
        ));
    }
    let sizes = metadata
        .get(Section::Annotations)
        .iter()
        .map(|(key, value)| key.len() + value.len());
    if sizes.sum::<usize>() > MAX_ANNOTATION_BYTES {
        let message = format!(
            "this is too large, so {consequence}; {}",
            InvalidEntry::Size
        );
        problems.push(Problem::new(
            format!("{path}.podMetadata.annotations"),
            message,
        ));
    }
    problems
}

fn invalid_entries<'a>(
    path: &Path,
    section: Section,
    entries: impl IntoIterator<Item = (&'a String, &'a String)>,
    consequence: &str,
) -> Vec<Problem> {
    let problems = entries.into_iter().filter_map(|(key, value)| {
        let fix = section.check(key, value).err()?;
        let culprit = quote(if fix == InvalidEntry::Key { key } else { value });
        let message = format!("{culprit} is invalid, so {consequence}; {fix}");
        Some(Problem::new(path.clone().key(key), message).about(culprit))
    });
    problems.collect()
}

fn field(path: &str, section: Section, key: &str) -> Path {
    Path::from(path)
        .then("podMetadata")
        .then(section.name())
        .key(key)
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn pod_metadata_is_denied_only_where_fluid_uses_it() {
        let labelled = |labels: &str| format!("spec: {{podMetadata: {{labels: {{{labels}}}}}}}");
        let finding = |mode: &str, key: &str| {
            format!("{mode} pod-metadata-invalid spec.podMetadata.labels[\"{key}\"]")
        };
        let cache = [&dataset(""), &class(""), &cache_runtime("")];
        assert_eq!(
            create(&cache, &cache_runtime(&labelled("a: b c"))),
            finding("warn", "a")
        );
        assert_eq!(
            create(
                &[&dataset("")],
                &load(&labelled(&format!("a: {}", "v".repeat(63))))
            ),
            ""
        );
        assert_eq!(
            create(
                &[&dataset("")],
                &load(&labelled(&format!("a: {}", "v".repeat(64))))
            ),
            finding("deny", "a")
        );
        assert_eq!(
            create(&[&dataset("")], &load(&labelled("job-name: a"))),
            finding("deny", "job-name")
        );
        assert_eq!(
            create(
                &[&dataset("")],
                &load(&labelled("job-name: cache-loader-job"))
            ),
            ""
        );
        for key in ["targetDataset", "fluid.io/managed-by"] {
            let relabelled = load(&labelled(&format!("{key}: other")));
            assert_eq!(create(&cache, &relabelled), finding("warn", key));
            assert_eq!(
                create(&[&dataset("")], &relabelled),
                "",
                "another engine may serve it"
            );
        }
        assert_eq!(
            create(
                &cache,
                &load(&labelled(
                    "targetDataset: cache, fluid.io/managed-by: fluid, role: x"
                ))
            ),
            ""
        );
    }
}
