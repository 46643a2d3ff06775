//! A reference to another namespace's Dataset that its owner doesn't share.
//!
//! Fluid serves a reference through a ThinRuntime of the same name, and settles its source when it first sees that
//! ThinRuntime. So both objects are checked, whoever writes them and in whatever order.

mod owner;
#[cfg(test)]
mod tests;

use indoc::indoc;

use super::{
    Check::{Spec, Status, Update},
    CheckResult, Context, Example,
    Freshness::Live,
    Help, Lookup, Mode, Rule, Scenario,
};
use crate::{
    fluid::{
        Effect::{Intrudes, MayFail},
        Key, Kind, Problem,
        cache_runtime::CacheRuntime,
        dataset::Dataset,
        keys::SHARE_WITH,
        observed::MetadataOnly,
        runtime::Runtime,
        sharing::ShareList,
    },
    k8s::path::Path,
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "reference-forbidden",
    default: Mode::Deny,
    help: HELP,
    checks: &[
        &Spec(Intrudes, forbidden_reference),
        &Spec(Intrudes, runtime_of_forbidden_reference),
        &Spec(Intrudes, forbidden_source_in_status),
        &Spec(MayFail, owner::invalid_list::<Dataset>),
        &Spec(MayFail, owner::invalid_list::<MetadataOnly>),
        &Spec(MayFail, owner::list_on_runtime::<Runtime>),
        &Spec(MayFail, owner::list_on_runtime::<CacheRuntime>),
        &Update(MayFail, owner::narrowed_on_dataset),
        &Update(MayFail, owner::narrowed_on_namespace),
        &Status(MayFail, owner::still_mounted),
    ],
};

const HELP: Help = Help {
    summary: "A Dataset mounts one that isn't shared with its namespace",
    why: indoc! {"
        In Fluid, any namespace can mount any other's Dataset with `dataset://`. The annotation
        `admission.fluid.io/share-with` lists the namespaces that may. It stands on the Dataset,
        or on its Namespace as the default. Without it, every namespace may.

        Ask the Dataset's owner to add your namespace. You can't accept this finding, and warn
        mode doesn't lift it.
    "},
    example: Example {
        scenario: Scenario::Apply,
        given: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata:
              name: imagenet
              namespace: vision
              annotations: {admission.fluid.io/share-with: research}
            spec:
              mounts: [{name: train, mountPoint: "s3://imagenet/train"}]
        "#},
        wrong: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata: {name: imagenet, namespace: speech}  # isn't listed
            spec:
              mounts: [{name: source, mountPoint: "dataset://vision/imagenet"}]
        "#},
        right: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata: {name: imagenet, namespace: research}
            spec:
              mounts: [{name: source, mountPoint: "dataset://vision/imagenet"}]
        "#},
    },
};

/// Fluid binds no reference to a reference, so following a chain is only a second defence.
const MAX_CHAIN: usize = 4;

/// Whether a namespace may mount a source.
#[derive(PartialEq)]
enum Access {
    Allowed,
    Forbidden,
    /// The source doesn't exist, and may be private once it does.
    Undecided,
}

/// Reads live, because a stale copy could give access that has just been withdrawn.
fn access(namespace: &str, source: &Key, cx: &Context<'_>) -> Lookup<Access> {
    let mut source = source.clone();
    for _ in 0..MAX_CHAIN {
        let dataset = cx.get::<Dataset>(Kind::Dataset, &source, Live)?;
        let is_foreign = source.namespace != namespace;
        let Some(dataset) = dataset else {
            // Files may hold only part of a system, and the source may have a list of its own.
            return Ok(if !is_foreign || !cx.environment().is_admission() {
                Access::Allowed
            } else if is_shared_by_default(&source.namespace, namespace, cx)? {
                Access::Undecided
            } else {
                Access::Forbidden
            });
        };
        if !is_shared(&dataset, namespace, cx)? {
            return Ok(Access::Forbidden);
        }
        match dataset.valid_source() {
            Some((next, _)) => source = next,
            None => break,
        }
    }
    Ok(Access::Allowed)
}

fn is_shared(dataset: &Dataset, namespace: &str, cx: &Context<'_>) -> Lookup<bool> {
    match ShareList::of(&dataset.metadata) {
        _ if dataset.metadata.namespace == namespace => Ok(true),
        Some(list) => Ok(list.has(namespace)),
        None => is_shared_by_default(&dataset.metadata.namespace, namespace, cx),
    }
}

fn is_shared_by_default(owner: &str, namespace: &str, cx: &Context<'_>) -> Lookup<bool> {
    let owner = cx.get::<MetadataOnly>(Kind::Namespace, &Key::cluster_scoped(owner), Live)?;
    let list = owner
        .as_ref()
        .and_then(|owner| ShareList::of(&owner.metadata));
    Ok(list.is_none_or(|list| list.has(namespace)))
}

fn forbidden_reference(dataset: &Dataset, cx: &mut Context<'_>) -> CheckResult {
    let Some((source, field)) = dataset.valid_source() else {
        return Ok(());
    };
    let access = access(&dataset.metadata.namespace, &source, cx)?;
    // Without a ThinRuntime, a reference can wait for its source. Fluid's write of one is held until then.
    let has_runtime = || -> Lookup<bool> {
        let thin = cx.get::<Runtime>(Kind::ThinRuntime, &dataset.metadata.key(), Live)?;
        Ok(thin.is_some_and(|thin| thin.is_thin_without_profile()))
    };
    if access == Access::Forbidden || must_wait(&access, &source, cx)? && has_runtime()? {
        cx.report_even_if_unreadable(problem_of(dataset, &access, &source, field, cx));
    }
    Ok(())
}

fn runtime_of_forbidden_reference(thin: &Runtime, cx: &mut Context<'_>) -> CheckResult {
    if thin.is_thin_without_profile()
        && cx.environment().is_admission()
        && let Some(dataset) = cx.get_evidence::<Dataset>(Kind::Dataset, &thin.metadata.key())?
        && let Some((source, field)) = dataset.valid_source()
    {
        let access = access(&thin.metadata.namespace, &source, cx)?;
        if access == Access::Forbidden || must_wait(&access, &source, cx)? {
            let problem = problem_of(&dataset, &access, &source, field, cx);
            cx.report_even_if_unreadable(problem.in_object(&dataset.metadata));
        }
    }
    Ok(())
}

/// If a ThinRuntime has no Dataset, Fluid takes the source from its status, and keeps to it when a Dataset comes.
fn forbidden_source_in_status(thin: &Runtime, cx: &mut Context<'_>) -> CheckResult {
    if cx.environment().is_admission()
        && thin.metadata.kind == Kind::ThinRuntime
        && let Some(source) = &thin.status.source
        && let access @ (Access::Forbidden | Access::Undecided) =
            access(&thin.metadata.namespace, source, cx)?
    {
        let problem = Problem::new(
            "status.mounts",
            message(&access, source, &thin.metadata.namespace),
        );
        cx.report_even_if_unreadable(problem.about(source.to_string()));
    }
    Ok(())
}

/// Whether a ThinRuntime must wait for the source to be created. While the source has no runtime either,
/// `controller-crash` already holds it, for a reason that doesn't depend on sharing.
fn must_wait(access: &Access, source: &Key, cx: &Context<'_>) -> Lookup<bool> {
    if *access == Access::Undecided {
        for kind in Kind::runtimes() {
            if cx.object(kind, source, Live)?.is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// A stored reference may be edited, unless that changes what it mounts.
fn problem_of(
    reference: &Dataset,
    access: &Access,
    source: &Key,
    field: Path,
    cx: &Context<'_>,
) -> Problem {
    let mut message = message(access, source, &reference.metadata.namespace);
    if cx.environment().is_cluster() && reference.is_bound() {
        message += ". It is already Bound, and can read the data until it is deleted";
    }
    let mount = reference.spec.mounts.reference();
    Problem::new(field, message).about(mount.map_or("", |(_, mount)| &mount.mount_point))
}

/// It doesn't say who else may mount the source, or whether a private one exists.
fn message(access: &Access, source: &Key, namespace: &str) -> String {
    let source = quote(&source.to_string());
    match access {
        Access::Undecided => format!(
            "there is no Dataset {source} yet, so it isn't known whether it is shared; wait until it exists"
        ),
        _ => format!(
            "{source} isn't shared with namespace {}; ask its owner to add that to the annotation {SHARE_WITH}, then apply this",
            quote(namespace)
        ),
    }
}
