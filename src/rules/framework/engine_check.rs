//! Checks of a built-in engine's runtime together with its Dataset and its profile.

use super::{
    Context,
    Freshness::CacheThenLive,
    Verdict,
    check::AnyCheck,
    pair::{check_both_sides, check_with_dependants, report},
    retain_new,
    run::RuleRun,
};
use crate::fluid::{
    Effect, Kind, Problem,
    dataset::Dataset,
    engines::EngineInputs,
    runtime::{Profile, Runtime},
};

type CheckFn = fn(&EngineInputs<'_>) -> Vec<Problem>;

/// One function that checks a whole [`EngineInputs`], of which the Dataset and the profile may not exist yet.
///
/// It is called with the runtime alone, then with the profile, then with the Dataset too. A problem that
/// appears only when an object is added belongs to that [`Pair`](super::Pair), and is found whichever of
/// the two is written.
pub struct EngineCheck(pub Effect, pub CheckFn);

impl AnyCheck for EngineCheck {
    fn run(&self, run: &RuleRun<'_>, verdict: &mut Verdict) {
        let Self(effect, check) = *self;
        let alone = |runtime: &Runtime| {
            EngineInputs::of(runtime).map_or_else(Vec::new, |inputs| check(&inputs))
        };
        run.check_spec(effect, verdict, |runtime: &Runtime, cx| {
            report::<_, Dataset>(runtime, alone(runtime), cx);
            Ok(())
        });
        check_both_sides(
            run,
            effect,
            verdict,
            |runtime: &Runtime, profile: &Profile, _| {
                let profile = Some(profile);
                Ok(EngineInputs::of(runtime).map_or_else(Vec::new, |without| {
                    added_problems(check, without, EngineInputs { profile, ..without })
                }))
            },
        );
        check_both_sides(
            run,
            effect,
            verdict,
            |runtime: &Runtime, dataset: &Dataset, cx| {
                let Some(inputs) = EngineInputs::of(runtime).filter(|_| !dataset.is_reference())
                else {
                    return Ok(Vec::new());
                };
                let profile = match runtime.profile_key() {
                    Some(key) => cx.get_usable(Kind::ThinRuntimeProfile, &key, CacheThenLive)?,
                    None => None,
                };
                let (profile, dataset) = (profile.as_deref(), Some(dataset));
                let without = EngineInputs { profile, ..inputs };
                Ok(added_problems(
                    check,
                    without,
                    EngineInputs { dataset, ..without },
                ))
            },
        );
        // Fluid sets a runtime up only once its Dataset exists. So creating the Dataset sets off a crash
        // even if the mistake is all in the runtime.
        if effect == Effect::Crashes {
            run.check_spec(effect, verdict, |dataset: &Dataset, cx| {
                let if_waiting = |runtime: &Runtime, _: &Dataset, _: &Context<'_>| {
                    Ok(if runtime.has_started() {
                        Vec::new()
                    } else {
                        alone(runtime)
                    })
                };
                check_with_dependants(run, dataset, if_waiting, cx)
            });
        }
    }
}

/// The problems that `with` has and `without` doesn't.
fn added_problems(
    check: CheckFn,
    without: EngineInputs<'_>,
    with: EngineInputs<'_>,
) -> Vec<Problem> {
    let mut problems = check(&with);
    if !problems.is_empty() {
        retain_new(&mut problems, &check(&without), Problem::identity);
    }
    problems
}
