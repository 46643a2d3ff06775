//! A running component pod whose labels or annotations differ from a new one's.

use super::{Check::Diagnosis, Checked, Context, Mode, Rule};
use crate::{
    fluid::{Effect::LosesSetting, Problem, live::Pod},
    mutate::Running,
};

pub static RULE: Rule = Rule {
    id: "pod-metadata-stale",
    default: Mode::Deny,
    checks: &[&Diagnosis(LosesSetting, differs)],
};

fn differs(pod: &Pod, cx: &mut Context<'_>) -> Checked {
    let Some(running) = Running::of(pod) else {
        return Ok(());
    };
    let plan = cx
        .runtime_of(&running)?
        .map(|runtime| running.refresh(&runtime));
    if let Some(plan) = plan.filter(|plan| !plan.patch.is_empty())
        && !cx.has_opted_out(&pod.metadata.namespace)?
    {
        let message = format!(
            "its labels or annotations differ from the CacheRuntime's podMetadata; `audit --fix` or `sync` would {}",
            plan.changes()
        );
        cx.report(Problem::new("metadata", message));
    }
    Ok(())
}
