//! A pod's claim that is probably meant to be a Dataset's: it is misspelt, or the Dataset has been renamed or
//! is in another namespace.
//!
//! Most claims have nothing to do with Fluid, and may already exist in the cluster. So a claim that
//! resembles no Dataset isn't reported.

use std::collections::HashSet;

use indoc::indoc;

use super::{
    Check::Spec, CheckResult, Context, Example, Freshness::Live, Help, Lookup, Mode, Query, Rule,
    Scenario, Select,
};
use crate::{
    fluid::{Effect::MayFail, Key, Kind, Problem, application::Application, dataset::Dataset},
    text::{cut, nearest, quote},
};

pub static RULE: Rule = Rule {
    id: "claim-missing",
    default: Mode::Warn,
    help: HELP,
    checks: &[&Spec(MayFail, missing_claims)],
};

const HELP: Help = Help {
    summary: "A pod's claim is a misspelt Dataset, or one in another namespace",
    why: indoc! {"
        Fluid creates a claim with each Dataset's name, in the Dataset's namespace. A pod that
        names a claim which doesn't exist stays Pending. `check` warns if a claim is close to
        a Dataset's name, or matches a Dataset in another namespace. It also warns if kustomize's
        `namePrefix` or `nameSuffix` has renamed the Dataset, which leaves the claim as it was.

        Correct the name. To use another namespace's Dataset, add a Dataset that mounts
        `dataset://NAMESPACE/NAME` to the pod's namespace.
    "},
    example: Example {
        scenario: Scenario::Apply,
        given: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata: {name: imagenet}
            spec:
              mounts: [{name: train, mountPoint: "s3://imagenet/train"}]
        "#},
        wrong: indoc! {"
            apiVersion: v1
            kind: Pod
            metadata: {name: train}
            spec:
              containers:
              - name: train
                image: example.com/train:v1
                volumeMounts:
                - {name: data, mountPath: /data}
              volumes:
              - name: data
                persistentVolumeClaim: {claimName: imagnet}  # misspelt
        "},
        right: indoc! {"
            apiVersion: v1
            kind: Pod
            metadata: {name: train}
            spec:
              containers:
              - name: train
                image: example.com/train:v1
                volumeMounts:
                - {name: data, mountPath: /data}
              volumes:
              - name: data
                persistentVolumeClaim: {claimName: imagenet}
        "},
    },
};

/// A shorter Dataset name is never suggested, because very short names all resemble each other.
const MIN_SUGGESTED_LENGTH: usize = 4;
const MAX_KIND_CHARS: usize = 63;

fn missing_claims(application: &Application, cx: &mut Context<'_>) -> CheckResult {
    for template in &application.templates {
        let mounted: HashSet<_> = template.claims.iter().map(|claim| &*claim.name).collect();
        for claim in &template.claims {
            let key = Key::new(&application.metadata.namespace, &claim.name);
            if cx.object(Kind::Dataset, &key, Live)?.is_some()
                || (cx.object(Kind::PersistentVolumeClaim, &key, Live)?).is_some()
            {
                continue;
            }
            let datasets = cx.list_usable::<Dataset>(Query::near(Kind::Dataset, &key))?;
            // A claim that a Dataset mounts must exist by itself, and often has a similar name.
            if (datasets.iter()).any(|dataset| dataset.spec.mounts.has_claim(&key.name)) {
                continue;
            }
            let names = datasets
                .iter()
                .map(|dataset| dataset.metadata.name.as_str());
            // If the pod mounts a Dataset as well, it didn't mean that one.
            let names = names.filter(|name| !mounted.contains(name));
            let advice = suggest_renamed(&key.name, &application.metadata.name, names.clone());
            let advice = match advice.or_else(|| suggest_similar_name(&key.name, names)) {
                None => suggest_reference(&key, cx)?,
                advice => advice,
            };
            if let Some(advice) = advice {
                let message = format!(
                    "no Dataset or claim in namespace {} is named {}, so unless the cluster has one, the pod stays Pending; {advice}",
                    quote(&key.namespace),
                    quote(&key.name)
                );
                cx.report(Problem::new(claim.path.clone(), message).about(&claim.name));
            }
        }
    }
    Ok(())
}

/// The problem with a Dataset that `check --previous` sees deleted while a workload still mounts it. `kind`
/// and `name` are the workload's.
pub fn deleted_while_mounted(kind: &str, name: &str) -> Problem {
    let workload = format!("{} {}", cut(kind, MAX_KIND_CHARS), quote(name));
    let message = format!(
        "{workload} still mounts this Dataset, so its pods hold up the deletion, and new ones stay Pending; \
         keep the Dataset, or take its claim out of that workload first"
    );
    Problem::new("metadata.name", message)
        .about(workload)
        .at_most(MayFail)
}

/// kustomize gives a Dataset and a workload the same prefix and suffix. It doesn't know that a claim belongs to the
/// Dataset, so it leaves `claimName` as it is.
fn suggest_renamed<'a>(
    claim: &str,
    workload: &str,
    mut datasets: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let renamed = datasets.find(|name| {
        let shared = name
            .bytes()
            .zip(workload.bytes())
            .take_while(|(a, b)| a == b);
        (0..=shared.count()).any(|prefix_length| {
            let suffix = name
                .get(prefix_length..)
                .and_then(|rest| rest.strip_prefix(claim));
            suffix.is_some_and(|suffix| {
                workload.ends_with(suffix) && prefix_length + suffix.len() < workload.len()
            })
        })
    })?;
    Some(format!(
        "write {} if you meant that Dataset, because kustomize's namePrefix and nameSuffix don't change this field",
        quote(renamed)
    ))
}

fn suggest_similar_name<'a>(
    claim: &str,
    datasets: impl Iterator<Item = &'a str>,
) -> Option<String> {
    // A numbered sibling, such as `shard-2` beside `shard-1`, isn't a misspelling.
    let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit() || c == '-', "");
    let is_sibling = |name: &str| stem(name) == stem(claim) && digits(name) != digits(claim);
    let names = datasets.filter(|name| name.len() >= MIN_SUGGESTED_LENGTH);
    let near = nearest(claim, names).filter(|name| !is_sibling(name))?;
    Some(format!("write {} if you meant that Dataset", quote(near)))
}

fn digits(name: &str) -> String {
    name.chars().filter(char::is_ascii_digit).collect()
}

/// If another namespace has a Dataset with the claim's name, advises adding a reference to that Dataset.
fn suggest_reference(claim: &Key, cx: &Context<'_>) -> Lookup<Option<String>> {
    let query = Query::new(Kind::Dataset, None, Select::Namesakes(claim.name.clone()));
    let datasets = cx.list_usable::<Dataset>(query)?;
    Ok(datasets.first().map(|dataset| {
        // A reference to a reference never binds.
        let source = dataset.runtime_key();
        format!(
            "a pod can't mount Dataset {} from another namespace, so add a Dataset {} to its own, with \
             mounts: [{{name: source, mountPoint: \"dataset://{source}\"}}] and no runtime",
            dataset.metadata.key(),
            quote(&claim.name)
        )
    }))
}

#[cfg(test)]
mod tests {
    use crate::rules::{framework::application::tests::*, testing::*};

    #[test]
    fn a_claim_is_reported_only_if_it_resembles_a_dataset() {
        let (cache, shard) = (dataset(""), dataset("metadata: {name: shard-1}"));
        let in_other_namespace = dataset("metadata: {name: speech, namespace: other}");
        let found = |claim: &str| {
            let volumes = format!(
                "spec: {{volumes: [{{name: data, persistentVolumeClaim: {{claimName: {claim}}}}}]}}"
            );
            application_findings(&[&cache, &shard, &in_other_namespace], &job(&volumes))
        };
        for (claim, words) in [
            ("cahce", "write \"cache\""),
            ("shard1", "write \"shard-1\""),
            ("speech", "dataset://other/speech"),
        ] {
            let found = found(claim);
            assert_eq!(
                summarize(&found),
                "warn claim-missing spec.template.spec.volumes[0].persistentVolumeClaim.claimName"
            );
            assert!(found[0].problem.message.contains(words), "{found:?}");
        }
        for claim in ["cache", "checkpoints", "shard-2", "cache2"] {
            assert_eq!(found(claim), [], "{claim}");
        }
    }

    #[test]
    fn a_dataset_that_was_renamed_with_the_workload_is_suggested() {
        for (name, workload, source, is_reported) in [
            ("stg-cache", "stg-train", "s3://a", true),
            ("cache-v2", "train-v2", "s3://a", true),
            ("stgcache-v2", "stgtrain-v2", "s3://a", true),
            ("image-cache", "train", "s3://a", false),
            ("stg-cache-v2", "stg-train", "s3://a", false),
            ("stg-cache", "stg-train", "pvc://cache/a", false),
            ("caches", "train", "pvc://cache", false),
        ] {
            let renamed = dataset(&format!(
                "metadata: {{name: {name}}}, spec: {{mounts: [{{mountPoint: '{source}'}}]}}"
            ));
            let job = with(&job(""), &format!("metadata: {{name: {workload}}}"));
            let found = application_findings(&[&renamed], &job);
            let advice = found
                .iter()
                .map(|found| found.problem.message.contains("namePrefix"));
            assert_eq!(
                advice.collect::<Vec<_>>(),
                &[true][..is_reported.into()],
                "{name}"
            );
        }
    }

    #[test]
    fn a_stateful_sets_own_claim_replaces_the_volume() {
        let set = with(&job(""), "{apiVersion: apps/v1, kind: StatefulSet}");
        let in_other_namespace = dataset("metadata: {namespace: other}");
        assert_eq!(application_findings(&[&in_other_namespace], &set).len(), 1);
        let with_claim_template = with(
            &set,
            "spec: {volumeClaimTemplates: [{metadata: {name: data}}]}",
        );
        assert_eq!(
            application_findings(&[&in_other_namespace], &with_claim_template),
            []
        );
    }
}
