//! The ThinRuntime of a live reference Dataset is deleted.

use super::{Check::Deletion, Checked, Context, Mode, Only, Rule};
use crate::fluid::version::On;
use crate::{
    fluid::{Kind, Problem, runtime::Runtime},
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "thinruntime-in-use",
    default: Mode::Warn,
    checks: &[
        // Ended by Fluid's pull request 6138.
        &Only(On::UNTIL_FIXED, Deletion(in_use)),
    ],
};

fn in_use(thin: &Runtime, cx: &mut Context<'_>) -> Checked {
    let owners: Vec<_> = thin
        .metadata
        .owners(Kind::Dataset)
        .map(|owner| &owner.uid)
        .collect();
    // The garbage collector may be removing that of an earlier Dataset with the same name.
    if thin.metadata.kind == Kind::ThinRuntime
        && let Some(dataset) = cx.dataset(&thin.metadata.key())?
        && dataset.is_reference()
        && !dataset.metadata.is_terminating()
        && (owners.is_empty() || owners.contains(&&dataset.metadata.uid))
    {
        let message = format!(
            "reference Dataset {} can then stay NotBound until it is edited; delete the Dataset instead, \
             or run `fluid-admission audit --fix` afterwards",
            quote(&dataset.metadata.name)
        );
        cx.report(Problem::new("metadata.name", message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn only_a_live_references_own_thin_runtime_is_in_use() {
        let adopt = "metadata: {ownerReferences: [{kind: Dataset, name: cache, uid: '2'}]}";
        let view = reference("cache", "a/b");
        assert_eq!(
            delete(&[&view], &thin("")),
            "warn thinruntime-in-use metadata.name"
        );
        assert_eq!(delete(&[&view], &thin(adopt)), "");
        assert_eq!(delete(&[&with(&view, GOING)], &thin("")), "");
        assert_eq!(delete(&[&dataset("")], &thin("")), "");
    }
}
