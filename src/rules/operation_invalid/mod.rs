//! A data operation that Fluid can't turn into a Job that does its work.

mod load;
mod migrate;
mod process;

use indoc::indoc;

use super::{
    Check::Spec,
    CheckResult, Context, Example,
    Freshness::{CacheOnly, Live},
    Help, Mode, Rule, Scenario,
};
use crate::{
    fluid::{
        Effect::{MayFail, NeverWorks},
        Kind, Problem,
        engines::FROM_1_1,
        operation::{DataOperation, OperationPolicy},
        version::{Release, VersionRange},
    },
    k8s::pod::Resources,
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "operation-invalid",
    default: Mode::Deny,
    help: HELP,
    checks: &[
        &Spec(NeverWorks, invalid_settings),
        &Spec(NeverWorks, run_after_cycle),
        &Spec(MayFail, load::unreachable_targets),
        &Spec(MayFail, migrate::source_is_not_read),
    ],
};

const HELP: Help = Help {
    summary: "Fluid can't make a working Job from a data operation",
    why: indoc! {"
        Fluid accepts the DataLoad, DataProcess or DataMigrate, but its Job is never created
        or fails. For example, Fluid always joins a script's `image` and `imageTag` with a
        colon, so a script needs both.

        Correct the field that the finding names.
    "},
    example: Example {
        scenario: Scenario::Apply,
        given: "",
        wrong: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: DataProcess
            metadata: {name: resize}
            spec:
              dataset: {name: imagenet, namespace: default, mountPath: /data}
              processor:
                script:
                  image: python:3.12  # no imageTag
                  command: [python]
                  source: print("resizing")
        "#},
        right: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: DataProcess
            metadata: {name: resize}
            spec:
              dataset: {name: imagenet, namespace: default, mountPath: /data}
              processor:
                script:
                  image: python
                  imageTag: "3.12"
                  command: [python]
                  source: print("resizing")
        "#},
    },
};

fn invalid_settings(operation: &DataOperation, cx: &mut Context<'_>) -> CheckResult {
    cx.report_all(match operation.metadata.kind {
        Kind::DataProcess => process::invalid_processor(operation),
        Kind::DataMigrate => migrate::invalid_settings(operation),
        _ => load::empty_paths(operation),
    });
    cx.report_all(requests_above_limits(operation));
    cx.report_all(scheduling_in_cron_job(operation));
    // `dataload-never-runs` reports a DataLoad's schedule and policy.
    if operation.metadata.kind != Kind::DataLoad {
        cx.report_all(operation.schedule_problem());
    }
    // Up to v1.0.8, OnEvent crashes Fluid instead, and `controller-crash` reports that. A DataProcess has no
    // policy in those versions, so it never causes that crash.
    if operation.spec.policy == OperationPolicy::OnEvent
        && operation.metadata.kind != Kind::DataLoad
    {
        let versions = if operation.metadata.kind == Kind::DataProcess {
            VersionRange::ALL
        } else {
            FROM_1_1
        };
        cx.report(
            Problem::new(
                "spec.policy",
                "OnEvent never starts a Job; use Once or Cron",
            )
            .only_on(versions),
        );
    }
    Ok(())
}

/// The charts indent these fields for a Job, which is wrong for a CronJob.
fn scheduling_in_cron_job(operation: &DataOperation) -> Vec<Problem> {
    let (kind, spec) = (operation.metadata.kind, &operation.spec);
    let versions = match kind {
        _ if spec.policy != OperationPolicy::Cron => return Vec::new(),
        Kind::DataLoad => VersionRange::until(Release::V1_0_2),
        Kind::DataMigrate => VersionRange::ALL,
        _ => return Vec::new(),
    };
    let fields = ["affinity", "nodeSelector", "tolerations"].into_iter();
    // Fluid gives a parallel migration an affinity of its own.
    let fields = (fields.filter(|field| spec.raw.get(field).has_content()))
        .chain((spec.parallelism > 1).then_some("parallelism"));
    let message = format!(
        "with this, Fluid can't create a cron {kind}'s CronJob; remove it, or use policy: Once"
    );
    fields
        .map(|field| Problem::new(format!("spec.{field}"), &message).only_on(versions))
        .collect()
}

fn requests_above_limits(operation: &DataOperation) -> impl Iterator<Item = Problem> {
    [
        ("resources", VersionRange::ALL),
        (
            "processor.script.resources",
            VersionRange::since(Release::V1_0_2),
        ),
    ]
    .into_iter()
    .filter_map(|(path, versions)| {
        let Resources { limits, requests } =
            serde_json::from_str(operation.spec.raw.at(path).text()).ok()?;
        let (name, _) = requests
            .iter()
            .find(|(name, request)| limits.get(name).is_some_and(|limit| *request > limit))?;
        let message = format!(
            "the request for {} is above its limit, so no Job is created; raise the limit",
            quote(name)
        );
        Some(Problem::new(format!("spec.{path}.requests"), message).only_on(versions))
    })
}

fn run_after_cycle(operation: &DataOperation, cx: &mut Context<'_>) -> CheckResult {
    /// Limits the cost of confirming a cycle, which takes one live read for each operation in it.
    const LONGEST_CHAIN: usize = 128;
    let start = operation.metadata.id();
    let mut next = operation.predecessor();
    let mut chain = Vec::new();
    while let Some((kind, key)) = next
        .take_if(|id| *id != start && id.1.namespace == start.1.namespace && !chain.contains(id))
    {
        if chain.len() == LONGEST_CHAIN {
            let message = format!(
                "more than {LONGEST_CHAIN} operations come before this one, which is too many to see whether they wait for it in turn; shorten the chain"
            );
            cx.report(Problem::new("spec.runAfter", message).at_most(MayFail));
            return Ok(());
        }
        let predecessor = cx.get_usable::<DataOperation>(kind, &key, CacheOnly)?;
        next = predecessor
            .filter(|predecessor| predecessor.status.phase != "Complete")
            .and_then(|predecessor| predecessor.predecessor());
        chain.push((kind, key));
    }
    if next.as_ref() != Some(&start) || operation.is_finished() {
        return Ok(());
    }
    // The cache shows a cycle. Confirm it with live reads.
    for (kind, key) in &chain {
        let predecessor = cx.get::<DataOperation>(*kind, key, Live)?;
        if predecessor.is_none_or(|predecessor| predecessor.spec.run_after.is_none()) {
            return Ok(());
        }
    }
    // Record the next operation as evidence, because a later write of the same batch may change it and break
    // the cycle.
    if let Some((kind, key)) = chain.first() {
        cx.get_evidence::<DataOperation>(*kind, key)?;
    }
    let cause = if chain.is_empty() {
        "it waits for itself"
    } else {
        "the operation that it waits for waits for this one"
    };
    let message =
        format!("{cause}, so it stays Pending for ever; name an operation that can finish first");
    cx.report(Problem::new("spec.runAfter", message));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_loop_of_run_after_is_denied_where_it_closes() {
        let step = |name: &str, after: &str| {
            load(&format!(
                "metadata: {{name: {name}}}, spec: {{runAfter: {{kind: DataLoad, name: {after}}}}}"
            ))
        };
        let (data, b, c) = (dataset(""), step("b", "c"), step("c", "a"));
        assert_eq!(
            create(&[&data, &b, &c], &step("a", "b")),
            "deny operation-invalid spec.runAfter"
        );
        assert_eq!(create(&[&data, &b, &step("c", "b")], &step("a", "b")), "");
    }
}
