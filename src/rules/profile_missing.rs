//! A ThinRuntime whose profile doesn't exist.

use super::{
    Check::{Deletion, State},
    Checked, Context, Mode, Rule,
};
use crate::{
    fluid::{
        Effect::Lacks,
        Kind, Problem,
        runtime::{Profile, Runtime},
    },
    text::list,
};

pub static RULE: Rule = Rule {
    id: "profile-missing",
    default: Mode::Warn,
    checks: &[&State(Lacks, absent), &Deletion(in_use)],
};

fn absent(runtime: &Runtime, cx: &mut Context<'_>) -> Checked {
    runtime.profile_key().map_or(Ok(()), |key| {
        cx.report_if_missing(
            Kind::ThinRuntimeProfile,
            &key,
            "spec.profileName",
            "nothing starts",
        )
    })
}

fn in_use(profile: &Profile, cx: &mut Context<'_>) -> Checked {
    let users = cx.dependants::<Runtime>(Kind::ThinRuntime, &profile.metadata.key())?;
    if !users.is_empty() {
        let users = list(users.iter().map(|runtime| runtime.metadata.key()));
        let message = format!(
            "without it Fluid can't set up or delete {users}, and one that isn't set up yet crashes the Thin controller; recreate the profile, and delete them first"
        );
        cx.report(Problem::new("metadata.name", message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn deleting_a_profile_in_use_draws_a_warning() {
        assert_eq!(
            delete(&[&engine("Thin", "")], &profile("")),
            "warn profile-missing metadata.name"
        );
        assert_eq!(delete(&[], &profile("")), "");
    }
}
