//! A Dataset, an operation or an application's pod that is stuck, and what an operation waits for.

use std::collections::HashSet;

use super::{
    Check::{Cause, Diagnosis},
    Checked, Context, Mode, Need, Rule,
};
use crate::fluid::{
    Effect::{Stuck, Waits},
    Kind, Problem,
    dataset::Dataset,
    kind::View,
    live::{NO_STATUS, Progress, Stall},
    operation::DataOperation,
    runtime::Runtime,
};

pub static RULE: Rule = Rule {
    id: "not-ready",
    default: Mode::Deny,
    checks: &[
        &Diagnosis(Stuck, overdue),
        &Cause(Stuck, for_predecessor),
        &Cause(Stuck, for_dataset),
        &Cause(Stuck, for_lock),
    ],
};

fn overdue(stall: &Stall, cx: &mut Context<'_>) -> Checked {
    let Stall {
        metadata,
        state,
        cause,
        ..
    } = stall;
    let is_pod = metadata.kind == Kind::Pod;
    // What has never come up is late by its age, however often its pods are replaced.
    let has_come_up = is_pod || !matches!(state.as_str(), NO_STATUS | "NotBound" | "Pending");
    let times = [metadata.created_at(), stall.since.filter(|_| has_come_up)];
    if times
        .into_iter()
        .flatten()
        .all(|time| cx.judge.is_overdue(time))
    {
        // Neither an operation that is over nor one that waits its turn should fail every later audit.
        let is_over = state == "Failed" && metadata.kind.view() == View::DataOperation;
        let effect = if is_over || stall.is_queued {
            Waits
        } else {
            Stuck
        };
        let but = if state == "Bound" {
            ", but not healthy"
        } else {
            ""
        };
        let message = format!("it is {state}{but}. {cause}");
        cx.report_of_unread(Problem::new("status.phase", message).at_most(effect));
    }
    Ok(())
}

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
