//! A kind, a field or one of the webhook's annotations that is a near miss for a known one.
//!
//! The API server refuses a misspelt kind, and refuses or drops a misspelt field, before the webhook is
//! called. So only `check` can find those.

use serde_json::Value;

use indoc::indoc;

use super::{
    Acceptance, Check::Spec, CheckResult, Context, Example, Help, Mode, RULES, Rule, Scenario,
};
use crate::{
    fluid::{
        API_VERSION, Edit,
        Effect::{LosesSetting, Works},
        GROUP, Kind, Problem,
        cache_runtime::CacheRuntime,
        class::Class,
        dataset::Dataset,
        fields::{self, Misspelling, only_near_match},
        keys::{
            ACCEPT, DATA_OPERATIONS, POD_METADATA, PULL_SECRETS, SHARE_WITH, SKIP,
            WAIT_FOR_RUNTIME, WOKEN_AT,
        },
        kind::group_of,
        meta::Metadata,
        object::Resource,
        observed::MetadataOnly,
        operation::DataOperation,
        runtime::{Profile, Runtime},
    },
    k8s::path::Path,
    text::{nearest, quote},
};

pub static RULE: Rule = Rule {
    id: "name-misspelt",
    default: Mode::Warn,
    help: HELP,
    checks: &[
        &Spec(Works, misspelt_annotations::<Class>),
        &Spec(Works, misspelt_annotations::<CacheRuntime>),
        &Spec(Works, misspelt_annotations::<Dataset>),
        &Spec(Works, misspelt_annotations::<DataOperation>),
        &Spec(Works, misspelt_annotations::<Runtime>),
        &Spec(Works, misspelt_annotations::<Profile>),
        &Spec(Works, misspelt_annotations::<MetadataOnly>),
    ],
};

const HELP: Help = Help {
    summary: "A field, kind or annotation is a near miss for a known one",
    why: indoc! {"
        `kubectl apply` refuses a misspelt field or kind. Tools that don't ask for strict
        validation apply the object without the field. If one of the webhook's annotations is
        misspelt, it is stored and does nothing.

        Write the name that the finding suggests. `check --fix` does that for you if nothing
        else can be meant.
    "},
    example: Example {
        scenario: Scenario::Apply,
        given: "",
        wrong: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec:
              tieredStore:  # capital S
                levels: [{mediumtype: MEM, path: /dev/shm, quota: 2Gi}]
        "},
        right: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec:
              tieredstore:
                levels: [{mediumtype: MEM, path: /dev/shm, quota: 2Gi}]
        "},
    },
};

const ANNOTATIONS: [&str; 8] = [
    ACCEPT,
    DATA_OPERATIONS,
    POD_METADATA,
    PULL_SECRETS,
    SHARE_WITH,
    SKIP,
    WAIT_FOR_RUNTIME,
    WOKEN_AT,
];

fn misspelt_annotations<T: Resource>(object: &T, cx: &mut Context<'_>) -> CheckResult {
    cx.report_all(
        unknown_accepted_rules(object.metadata()).chain(ineffective_skip(object.metadata())),
    );
    for key in object
        .metadata()
        .annotations
        .keys()
        .filter(|key| !ANNOTATIONS.contains(key))
    {
        // Compare the prefix and the name separately. Otherwise the long prefix would make any two keys look
        // alike.
        let is_meant = |known: &&str| {
            let halves = key.split_once('/').zip(known.split_once('/'));
            halves.is_some_and(|(written, known)| {
                nearest(written.0, [known.0]).is_some() && nearest(written.1, [known.1]).is_some()
            })
        };
        if let Some(meant) = ANNOTATIONS.into_iter().find(is_meant) {
            let message = format!("the webhook ignores this annotation; did you mean {meant}?");
            let path = Path::from("metadata.annotations").child(key);
            let is_meant_key_unset = object.metadata().annotations.get(meant).is_none();
            let fix = is_meant_key_unset.then(|| Edit::Rename(path.clone(), meant.into()));
            cx.report(Problem::new(path, message).fixed_by(fix));
        }
    }
    Ok(())
}

fn unknown_accepted_rules(object: &Metadata) -> impl Iterator<Item = Problem> {
    let ids = || RULES.iter().map(|rule| rule.id);
    let entries = Acceptance::all(object)
        .enumerate()
        .take(Acceptance::MAX_ENTRIES + 1);
    entries.filter_map(move |(i, entry)| {
        let message = match nearest(entry.rule, ids()) {
            _ if i == Acceptance::MAX_ENTRIES => {
                format!("only the first {i} entries are read; name fields further up")
            }
            Some(id) if id == entry.rule => return None,
            Some(id) => format!(
                "there is no rule {}, so this accepts nothing; did you mean {id}?",
                quote(entry.rule)
            ),
            None => format!(
                "there is no rule {}, so this accepts nothing; `fluid-admission rules` lists them",
                quote(entry.rule)
            ),
        };
        let problem =
            Problem::new(Path::from("metadata.annotations").key(ACCEPT), message).about(entry.rule);
        let meant = only_near_match(entry.rule, ids()).filter(|_| i < Acceptance::MAX_ENTRIES);
        Some(
            match meant.and_then(|meant| with_rule_id_replaced(object, entry.rule, meant)) {
                Some(corrected) => problem.fixed_with(corrected),
                None => problem,
            },
        )
    })
}

/// The `accept` annotation with one id in place of another.
fn with_rule_id_replaced(object: &Metadata, written: &str, meant: &str) -> Option<String> {
    /// A longer annotation gets no fix, because each finding's fix holds a copy of the whole text.
    const MAX_BYTES: usize = 1024;
    let annotation = object
        .annotations
        .get(ACCEPT)
        .filter(|annotation| annotation.len() <= MAX_BYTES)?;
    let entries = annotation.split_inclusive([',', '\n']).map(|entry| {
        let is_written = entry
            .split([':', ','])
            .next()
            .is_some_and(|id| id.trim() == written);
        entry.replacen(written, meant, is_written.into())
    });
    Some(entries.collect())
}

/// `skip` works only as an annotation on a runtime or a Dataset. On a runtime it turns off patches, and on a
/// Dataset it turns off waking too.
fn ineffective_skip(object: &Metadata) -> Option<Problem> {
    let has_meaning = object.kind.is_runtime() || object.kind == Kind::Dataset;
    let section = match object.annotations.get(SKIP) {
        Some(_) if object.kind == Kind::Namespace => {
            let message = "on a Namespace this works only as a label; move it there";
            return Some(Problem::new(
                Path::from("metadata.annotations").key(SKIP),
                message,
            ));
        }
        Some(_) if !has_meaning => "annotations",
        _ => object.labels.get(SKIP).map(|_| "labels")?,
    };
    let message = format!(
        "this turns off no rule here; to accept a rule's findings, annotate {ACCEPT} with its id"
    );
    Some(Problem::new(
        Path::from("metadata").then(section).key(SKIP),
        message,
    ))
}

/// Checks an object's `apiVersion` and `kind`, which may be those of another project.
pub fn misspelt_type(api_version: &str, kind: &str) -> Option<Problem> {
    if api_version == API_VERSION && Kind::of(GROUP, kind).is_some() {
        return None;
    }
    let meant = nearest(kind, Kind::fluid().map(Kind::name))?;
    let group = group_of(api_version);
    let (field, written, meant) = if kind != meant && group == GROUP {
        ("kind", kind, meant)
    } else if kind == meant
        && api_version != API_VERSION
        && (group.ends_with("fluid.io") || nearest(group, [GROUP]).is_some())
    {
        ("apiVersion", api_version, API_VERSION)
    } else {
        return None;
    };
    let message = format!(
        "Fluid has no {}, so this can't be applied; did you mean {meant}?",
        quote(written)
    );
    let problem = Problem::new(field, message)
        .about(written)
        .at_most(LosesSetting);
    // Offer a fix only if nothing else can be meant. Fluid has other API groups, and a misspelt kind may
    // resemble two kinds.
    let is_sure = only_near_match(kind, Kind::fluid().map(Kind::name)).is_some()
        && nearest(group, [GROUP]).is_some();
    Some(if is_sure {
        problem.fixed_with(meant)
    } else {
        problem
    })
}

/// Finds the object's misspelt fields.
pub fn misspelt_fields(kind: Kind, object: &mut Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    fields::walk(kind, object, &mut |shape, written, path| {
        let takes = |name: &str, value: &Value| {
            shape
                .get(name)
                .is_some_and(|field| field.takes(kind, value))
        };
        for (name, Misspelling { meant, fix }) in
            fields::misspellings(path, written, &shape.keys().copied(), takes)
        {
            let message = format!(
                "{kind} has no such field, so it is refused or dropped; did you mean {meant}?"
            );
            let problem = Problem::new(path.clone().child(&name), message);
            problems.push(problem.at_most(LosesSetting).fixed_by(fix));
        }
    });
    problems
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::testing::*;

    #[test]
    fn only_a_near_miss_for_an_annotation_is_reported() {
        for (key, is_reported) in [
            ("admission.fluid.io/data-operation", true),
            ("admision.fluid.io/skip", true),
            ("admission.fluid.com/Skip", true),
            ("admission.fluid.io/waitForRuntime", true),
            ("admission.fluid.io/image-pull-secret", true),
            ("admission.fluid.io/podMetadata", true),
            ("admission.fluid.io/pod-metadata", false),
            ("admission.fluid.io/skip", false),
            ("admission.fluid.io/sync", false),
            ("data.fluid.io/skip", false),
        ] {
            let annotated = dataset(&format!("metadata: {{annotations: {{{key}: x}}}}"));
            assert_eq!(
                create(&[], &annotated).contains("warn name-misspelt"),
                is_reported,
                "{key}"
            );
        }
    }

    #[test]
    fn other_projects_kinds_and_goosefs_are_left_alone() {
        for (version, kind, field) in [
            (API_VERSION, "CacheRuntme", Some("kind")),
            ("data.fluid.io/v1", "Dataset", Some("apiVersion")),
            ("data.fluid.com/v1alpha1", "Dataset", Some("apiVersion")),
            (API_VERSION, "GooseFSRuntime", None),
            (API_VERSION, "DataLoad", None),
            ("com.ie.ibm.hpsys/v1alpha1", "Dataset", None),
        ] {
            assert_eq!(
                misspelt_type(version, kind)
                    .map(|problem| problem.path.to_string())
                    .as_deref(),
                field
            );
        }
    }

    #[test]
    fn the_keys_of_a_free_form_map_are_not_checked() {
        let mut runtime =
            json!({"spec": {"properties": {"replica": "1"}, "worker": {"env": {"nam": "a"}}}});
        assert_eq!(misspelt_fields(Kind::AlluxioRuntime, &mut runtime), []);
    }
}
