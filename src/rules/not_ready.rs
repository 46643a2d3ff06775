//! A Dataset or an operation that is stuck. The checks say what an operation is waiting for, and
//! `audit` reports whatever has waited too long under this id.

use std::collections::HashSet;

use super::{Check::Cause, Checked, Context, Mode, Need, Rule};
use crate::fluid::{
    Effect::{Stuck, Waits},
    Kind, Problem,
    dataset::Dataset,
    live::Progress,
    operation::DataOperation,
    runtime::Runtime,
};

pub static RULE: Rule = Rule {
    id: "not-ready",
    default: Mode::Deny,
    checks: &[
        &Cause(Stuck, for_predecessor),
        &Cause(Stuck, for_dataset),
        &Cause(Stuck, for_lock),
    ],
};

fn is_waiting(operation: &DataOperation) -> bool {
    matches!(operation.stage(), "" | "Pending") && !operation.metadata.is_terminating()
}

fn for_predecessor(operation: &DataOperation, cx: &mut Context<'_>) -> Checked {
    let Some((kind, key)) = operation.predecessor().filter(|_| is_waiting(operation)) else {
        return Ok(());
    };
    let before = cx.judge.facts.one::<DataOperation>(kind, &key)?;
    // Within the namespace, run-after-missing says this.
    if before.is_none() && key.namespace != operation.metadata.namespace {
        let message = format!(
            "it starts after {kind} {key}, which doesn't exist; create it, or correct the name"
        );
        cx.report(Problem::new("spec.runAfter", message));
    }
    if let Some(before) = before.filter(|before| !before.has_arrived()) {
        let waits = format!(
            "it starts once {kind} {key} is Complete, and that is {}",
            before.state()
        );
        if is_circular(operation, cx)? {
            let message = format!(
                "{waits}, but runAfter leads from there back to this one; delete one of them, and create it again without runAfter"
            );
            cx.report(Problem::new("spec.runAfter", message));
        } else if before.stage() == "Failed" {
            let message = format!("{waits}; fix that one, then delete it and apply it again");
            cx.report(Problem::new("spec.runAfter", message));
        } else {
            cx.report(
                Problem::new("spec.runAfter", format!("{waits}; wait for it")).at_most(Waits),
            );
        }
    }
    Ok(())
}

fn is_circular(operation: &DataOperation, cx: &Context<'_>) -> Result<bool, Need> {
    let (mut next, mut seen) = (operation.predecessor(), HashSet::new());
    while let Some((kind, key)) = next.filter(|id| seen.insert(id.clone())) {
        let before = cx.judge.facts.one::<DataOperation>(kind, &key)?;
        next = before
            .filter(|before| is_waiting(before))
            .and_then(|before| before.predecessor());
    }
    Ok(seen.contains(&operation.metadata.id()))
}

fn for_dataset(operation: &DataOperation, cx: &mut Context<'_>) -> Checked {
    let key = operation.target();
    if is_waiting(operation)
        && let Some(dataset) = cx.judge.facts.one::<Dataset>(Kind::Dataset, &key)?
        && !dataset.has_arrived()
    {
        let message = format!(
            "it starts once Dataset {key} is Bound, and that is {}",
            dataset.state()
        );
        cx.report(Problem::new("status.phase", message));
    }
    Ok(())
}

/// The operations of one kind share a lock in Fluid's dataset-controller, across all namespaces.
fn for_lock(operation: &DataOperation, cx: &mut Context<'_>) -> Checked {
    let (kind, facts) = (operation.metadata.kind, cx.judge.facts);
    let dataset = facts.one::<Dataset>(Kind::Dataset, &operation.target())?;
    if !operation.needs_controller() || !dataset.is_some_and(|dataset| dataset.has_arrived()) {
        return Ok(());
    }
    // A namespace's admin can see at least the neighbours.
    for namespace in [Some(operation.metadata.namespace.as_str()), None] {
        for other in facts.every::<DataOperation>(kind, namespace)? {
            if other.metadata.id() != operation.metadata.id() && keeps_lock(&other, cx)? {
                let message = format!(
                    "it waits for a lock that {kind} {} holds for ever, because Fluid can't read the profile of \
                     that one's ThinRuntime; delete that {kind}, then restart Fluid's dataset-controller",
                    other.metadata.key()
                );
                cx.report(Problem::new("status.phase", message));
                return Ok(());
            }
        }
    }
    Ok(())
}

fn keeps_lock(operation: &DataOperation, cx: &Context<'_>) -> Result<bool, Need> {
    let (key, facts) = (operation.target(), cx.judge.facts);
    Ok(operation.stage().is_empty()
        && facts
            .one::<Runtime>(Kind::ThinRuntime, &key)?
            .is_some_and(|thin| thin.profile_key().is_some())
        && facts
            .one::<Dataset>(Kind::Dataset, &key)?
            .is_some_and(|dataset| dataset.has_arrived()))
}
