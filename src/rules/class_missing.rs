//! A CacheRuntime whose class doesn't exist.

use super::{
    Check::{Deletion, State},
    Checked, Context, Mode, Rule,
};
use crate::{
    fluid::{Effect::Lacks, Kind, Problem, Timing, cache_runtime::CacheRuntime, class::Class},
    text::{list, quote},
};

pub static RULE: Rule = Rule {
    id: "class-missing",
    default: Mode::Warn,
    checks: &[&State(Lacks, absent), &Deletion(in_use)],
};

fn absent(runtime: &CacheRuntime, cx: &mut Context<'_>) -> Checked {
    if cx.class_of(runtime)?.is_none() {
        let name = &runtime.spec.runtime_class_name;
        let message = format!(
            "there is no CacheRuntimeClass {} yet, so nothing starts; create it, or correct the name",
            quote(name)
        );
        let problem = Problem::new("spec.runtimeClassName", message).about(name);
        cx.report(problem.timed(Timing::UntilCreated(Kind::CacheRuntimeClass)));
    }
    Ok(())
}

fn in_use(class: &Class, cx: &mut Context<'_>) -> Checked {
    let users = cx.users_of(class)?;
    if !users.is_empty() {
        let users = list(users.iter().map(|runtime| runtime.metadata.key()));
        let message = format!(
            "Fluid can't set up or update {users} without it; delete them first, or recreate the class"
        );
        cx.report(Problem::new("metadata.name", message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_missing_class_is_a_warning_at_either_end() {
        assert_eq!(
            create(&[], &runtime("")),
            "warn class-missing spec.runtimeClassName"
        );
        assert_eq!(
            delete(&[&runtime("")], &class("")),
            "warn class-missing metadata.name"
        );
        assert_eq!(delete(&[&runtime(GOING)], &class("topology: null")), "");
    }

    #[test]
    fn no_mode_blocks_a_deletion_or_a_release_that_brings_the_class() {
        let denying = |stored: &[&Value], object, occasion| {
            brief(&judge(&index(stored), &["class-missing=deny"], &object, occasion).findings)
        };
        assert_eq!(
            denying(&[&runtime("")], class(""), Occasion::Delete),
            "warn class-missing metadata.name"
        );
        assert_eq!(
            denying(&[], runtime(""), Occasion::Create),
            "deny class-missing spec.runtimeClassName"
        );
        assert_eq!(
            denying(&[], runtime(IN_RELEASE), Occasion::Create),
            "warn class-missing spec.runtimeClassName"
        );
    }
}
