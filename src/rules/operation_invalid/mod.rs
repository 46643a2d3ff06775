//! A data operation that Fluid can't turn into a Job that does its work.

mod migrate;
mod process;

use super::{Check::State, Checked, Context, Mode, Rule, Which};
use crate::{
    fluid::{
        Effect::{MayFail, NeverWorks},
        Kind, Problem,
        dataset::Dataset,
        operation::DataOperation,
    },
    k8s::pod::Resources,
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "operation-invalid",
    default: Mode::Deny,
    checks: &[
        &State(NeverWorks, alone),
        &State(NeverWorks, waits_for_ever),
        &State(MayFail, jindo_root),
    ],
};

fn alone(operation: &DataOperation, cx: &mut Context<'_>) -> Checked {
    cx.report_all(match operation.metadata.kind {
        Kind::DataProcess => process::faults(operation),
        Kind::DataMigrate => migrate::faults(operation),
        _ => empty_paths(operation),
    });
    cx.report_all(over_limits(operation));
    // A DataLoad's is reported by `dataload-never-runs`.
    if operation.metadata.kind != Kind::DataLoad {
        cx.report_all(operation.schedule_problem());
    }
    Ok(())
}

fn over_limits(operation: &DataOperation) -> impl Iterator<Item = Problem> {
    ["resources", "processor.script.resources"]
        .into_iter()
        .filter_map(|path| {
            let Resources { limits, requests } =
                serde_json::from_str(operation.spec.raw.at(path).text()).ok()?;
            let (name, _) = requests
                .iter()
                .find(|(name, request)| limits.get(*name).is_some_and(|limit| *request > limit))?;
            let message = format!(
                "the request for {} is above its limit, so no Job is created; raise the limit",
                quote(name)
            );
            Some(Problem::new(format!("spec.{path}.requests"), message))
        })
}

fn empty_paths(load: &DataOperation) -> Vec<Problem> {
    let empty = load
        .spec
        .target
        .iter()
        .enumerate()
        .filter(|(_, target)| target.path.is_empty());
    let message = "with an empty path no Job is created; write / for the whole Dataset";
    empty
        .map(|(i, _)| Problem::new(format!("spec.target[{i}].path"), message))
        .collect()
}

fn waits_for_ever(operation: &DataOperation, cx: &mut Context<'_>) -> Checked {
    /// Bounds the reads, and ends a loop that this operation only leads into.
    const LONGEST_CHAIN: usize = 16;
    let own = operation.metadata.id();
    let mut next = operation.predecessor();
    let mut chain = Vec::new();
    while let Some((kind, key)) = next.take_if(|id| {
        *id != own && id.1.namespace == own.1.namespace && chain.len() < LONGEST_CHAIN
    }) {
        let before = cx.peek::<DataOperation>(kind, &key, Which::Known)?;
        next = before
            .filter(|before| before.status.phase != "Complete")
            .and_then(|before| before.predecessor());
        chain.push((kind, key));
    }
    if next.as_ref() != Some(&own) || operation.is_finished() {
        return Ok(());
    }
    for (kind, key) in &chain {
        if cx
            .get::<DataOperation>(*kind, key)?
            .is_none_or(|before| before.spec.run_after.is_none())
        {
            return Ok(());
        }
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

fn jindo_root(load: &DataOperation, cx: &mut Context<'_>) -> Checked {
    let key = load.target();
    if load.metadata.kind == Kind::DataLoad
        && load.spec.target.is_empty()
        && cx.runtime_kinds(&key)?.contains(&Kind::JindoRuntime)
        && cx
            .peek::<Dataset>(Kind::Dataset, &key, Which::Expected)?
            .is_some_and(|dataset| dataset.spec.mounts.len() > 1)
    {
        let message = "with no target, Jindo is reported to fail on a Dataset with several mounts (Fluid issue 4439); list each mount's path here";
        cx.report(Problem::new("spec.target", message));
    }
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
