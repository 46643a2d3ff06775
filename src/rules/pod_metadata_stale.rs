//! A running cache pod whose labels or annotations differ from a new one's.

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
    let running = Running::of(pod);
    let Some(target) = running.as_ref().and_then(Running::target) else {
        return Ok(());
    };
    let sources = cx
        .judge
        .facts
        .sources_of(&target, cx.judge.policy)?
        .unwrap_or_default();
    let plan = target.refresh(&sources, &|_, _| false);
    if let Some(owner) = sources.owners.first().filter(|_| !plan.patch.is_empty())
        && !cx.has_opted_out(&pod.metadata.namespace)?
    {
        let message = format!(
            "its labels or annotations differ from the {}'s podMetadata; `audit --fix` or `sync` would {}",
            owner.kind(),
            plan.changes()
        );
        cx.report(Problem::new("metadata", message));
    }
    Ok(())
}
