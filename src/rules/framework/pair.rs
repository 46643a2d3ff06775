//! Checks of two objects that meet, such as a runtime and its Dataset. They run whichever of the
//! two is written. They look first at what the watches hold, and read live to confirm a denial.

use std::{collections::HashSet, sync::Arc};

use super::{Checked, Context, Need, Which, rule::AnyCheck, trial::Trial};
use crate::{
    fluid::{
        Effect, Key, Kind, Problem,
        cache_runtime::CacheRuntime,
        class::Class,
        dataset::Dataset,
        engines::Setup,
        object::Resource,
        operation::DataOperation,
        runtime::{Profile, Runtime},
    },
    k8s::path::Path,
};

/// More problems than fit in an answer.
const ENOUGH: usize = 100;

/// A problem that names no object is the first one's.
pub struct Pair<A, B>(pub Effect, pub fn(&A, &B) -> Vec<Problem>);

/// A check of a built-in engine's runtime: alone, and paired with its Dataset and its profile.
pub struct Setups(pub Effect, pub fn(&Setup<'_>) -> Vec<Problem>);

/// An object that needs a `B`.
pub trait Needs<B>: Resource {
    /// How to find the `B`.
    const LOOKUP: fn(String) -> Which;
    const BLAME: Blame;

    fn needed(&self) -> Option<Key>;

    /// Whether a `B` that is written now can still harm it.
    fn is_waiting(&self) -> bool {
        true
    }

    /// Whether it has started, and Fluid won't read this field again.
    fn is_past(&self, _: &Path) -> bool {
        false
    }
}

/// Whether the write of a `B` answers for a pair's problem.
#[derive(Clone, Copy, PartialEq)]
pub enum Blame {
    /// The two have one name and one owner.
    Always,
    /// It serves many tenants, so only if it suits none of them.
    IfItSuitsNone,
    /// It may be the others that are wrong.
    OnlyForCrash,
}

impl Needs<Class> for CacheRuntime {
    // A stale class could let a crash through.
    const LOOKUP: fn(String) -> Which = Which::Current;
    const BLAME: Blame = Blame::OnlyForCrash;

    fn needed(&self) -> Option<Key> {
        Some(self.class_key())
    }

    fn is_waiting(&self) -> bool {
        !self.has_set_up_any()
    }

    fn is_past(&self, _: &Path) -> bool {
        self.has_started()
    }
}

impl Needs<Dataset> for Runtime {
    const LOOKUP: fn(String) -> Which = Which::Expected;
    const BLAME: Blame = Blame::Always;

    fn needed(&self) -> Option<Key> {
        Some(self.metadata.key())
    }

    fn is_past(&self, path: &Path) -> bool {
        Setup::of(self).is_some_and(|setup| setup.is_past(path))
    }
}

impl Needs<Dataset> for CacheRuntime {
    const LOOKUP: fn(String) -> Which = Which::Expected;
    const BLAME: Blame = Blame::Always;

    fn needed(&self) -> Option<Key> {
        Some(self.metadata.key())
    }
}

impl Needs<Profile> for Runtime {
    const LOOKUP: fn(String) -> Which = Which::Expected;
    const BLAME: Blame = Blame::IfItSuitsNone;

    fn needed(&self) -> Option<Key> {
        self.profile_key()
    }

    fn is_waiting(&self) -> bool {
        !self.has_started()
    }

    fn is_past(&self, path: &Path) -> bool {
        Needs::<Dataset>::is_past(self, path)
    }
}

/// A reference and its source.
impl Needs<Self> for Dataset {
    const LOOKUP: fn(String) -> Which = Which::Expected;
    const BLAME: Blame = Blame::OnlyForCrash;

    fn needed(&self) -> Option<Key> {
        self.sound_source().map(|(source, _)| source)
    }
}

macro_rules! operations_need {
    ($($view:ty: $lookup:ident),*) => {$(
        impl Needs<$view> for DataOperation {
            const LOOKUP: fn(String) -> Which = Which::$lookup;
            const BLAME: Blame = Blame::OnlyForCrash;

            fn needed(&self) -> Option<Key> {
                Some(self.target())
            }
        }
    )*};
}

operations_need!(Dataset: Expected, Runtime: Known, CacheRuntime: Known);

impl<A: Needs<B>, B: Resource> AnyCheck for Pair<A, B> {
    fn run(&self, trial: &mut Trial<'_>) {
        both_ways(trial, self.0, |a, b, _| Ok(self.1(a, b)));
    }
}

impl AnyCheck for Setups {
    fn run(&self, trial: &mut Trial<'_>) {
        let Self(effect, faults) = *self;
        trial.state(effect, |runtime: &Runtime, cx| {
            let problems = Setup::of(runtime).map_or_else(Vec::new, |alone| faults(&alone));
            report::<_, Dataset>(runtime, problems, cx);
            Ok(())
        });
        both_ways(trial, effect, |runtime: &Runtime, profile: &Profile, _| {
            let profile = Some(profile);
            Ok(Setup::of(runtime).map_or_else(Vec::new, |alone| {
                added(faults, alone, Setup { profile, ..alone })
            }))
        });
        both_ways(trial, effect, |runtime: &Runtime, dataset: &Dataset, cx| {
            let Some(alone) = Setup::of(runtime).filter(|_| !dataset.is_reference()) else {
                return Ok(Vec::new());
            };
            let profile = runtime
                .profile_key()
                .map(|key| cx.peek(Kind::ThinRuntimeProfile, &key, Which::Expected));
            let profile = profile.transpose()?.flatten();
            let without = Setup {
                profile: profile.as_deref(),
                ..alone
            };
            Ok(added(
                faults,
                without,
                Setup {
                    dataset: Some(dataset),
                    ..without
                },
            ))
        });
    }
}

/// The problems of `whole` that `part` doesn't have.
fn added(
    faults: fn(&Setup<'_>) -> Vec<Problem>,
    part: Setup<'_>,
    whole: Setup<'_>,
) -> Vec<Problem> {
    let mut problems = faults(&whole);
    if !problems.is_empty() {
        let before: HashSet<_> = faults(&part).iter().map(Problem::identity).collect();
        problems.retain(|problem| !before.contains(&problem.identity()));
    }
    problems
}

type Faults = Result<Vec<Problem>, Need>;

fn both_ways<A: Needs<B>, B: Resource>(
    trial: &mut Trial<'_>,
    effect: Effect,
    faults: impl Fn(&A, &B, &Context<'_>) -> Faults,
) {
    trial.state(effect, |a: &A, cx| with_needed(a, &faults, cx));
    let is_blamed = A::BLAME != Blame::OnlyForCrash || effect == Effect::Crashes;
    let effect = if is_blamed {
        effect
    } else {
        effect.min(Effect::MayFail)
    };
    trial.state(effect, |b: &B, cx| with_needing(b, &faults, cx));
}

fn with_needed<A: Needs<B>, B: Resource>(
    a: &A,
    faults: impl Fn(&A, &B, &Context<'_>) -> Faults,
    cx: &mut Context<'_>,
) -> Checked {
    let Some(key) = a.needed() else {
        return Ok(());
    };
    for kind in Kind::with_view(B::VIEW) {
        // A stale copy could let a crash through, and no later write would stop it.
        let is_live = cx.is_set_up && !kind.is_runtime();
        if let Some(known) =
            cx.peek::<B>(kind, &key, if is_live { Which::Current } else { A::LOOKUP })?
        {
            let mut problems = confirmed(&*known, |b, cx| faults(a, b, cx), cx)?;
            // With two runtimes of one name, there is no telling which will serve.
            if kind.is_runtime()
                && !problems.is_empty()
                && cx.effect < Effect::Crashes
                && cx.runtime_kinds(&key)?.len() > 1
            {
                problems.clear();
            }
            report(a, problems, cx);
        }
    }
    Ok(())
}

fn with_needing<A: Needs<B>, B: Resource>(
    b: &B,
    faults: impl Fn(&A, &B, &Context<'_>) -> Faults,
    cx: &mut Context<'_>,
) -> Checked {
    let key = b.metadata().key();
    let faults = |a: &A, cx: &Context<'_>| match a.needed() {
        Some(needed) if needed == key => faults(a, b, cx),
        _ => Ok(Vec::new()),
    };
    let mut users = Vec::<Arc<A>>::new();
    for kind in Kind::with_view(A::VIEW) {
        match A::BLAME {
            Blame::Always => users.extend(cx.peek(kind, &key, Which::Known)?),
            _ => users.extend(cx.dependants(kind, &key)?),
        }
    }
    let is_suited =
        |a: &Arc<A>| !a.is_waiting() || faults(a, cx).is_ok_and(|found| found.is_empty());
    let is_excused = A::BLAME == Blame::IfItSuitsNone && users.iter().any(is_suited);
    for a in users.iter().filter(|a| a.is_waiting()) {
        if is_excused {
            cx.note_partner(a.metadata());
            let problems = faults(a, cx)?.into_iter();
            report(
                &**a,
                problems.map(|problem| problem.at_most(Effect::MayFail)),
                cx,
            );
            continue;
        }
        let problems = confirmed(&**a, faults, cx)?;
        let has_any = !problems.is_empty();
        report(&**a, problems, cx);
        // One is enough to deny it, and each costs a read.
        if has_any && cx.may_deny && A::BLAME != Blame::Always || cx.problems.len() > ENOUGH {
            break;
        }
    }
    Ok(())
}

/// The faults with an object as it is now, if the watches show any and a denial may follow.
fn confirmed<T: Resource>(
    known: &T,
    faults: impl Fn(&T, &Context<'_>) -> Faults,
    cx: &mut Context<'_>,
) -> Faults {
    let problems = faults(known, cx)?;
    if problems.is_empty() {
        return Ok(problems);
    }
    if !cx.may_deny {
        cx.note_partner(known.metadata());
        return Ok(problems);
    }
    let Some(now) = cx.confirm(known)? else {
        return Ok(Vec::new());
    };
    cx.note_partner(now.metadata());
    faults(&now, cx)
}

fn report<A: Needs<B>, B>(
    a: &A,
    problems: impl IntoIterator<Item = Problem>,
    cx: &mut Context<'_>,
) {
    for problem in problems {
        cx.actor = a.metadata().kind;
        let is_past = a.is_past(&problem.path);
        cx.report(problem.or_of(a.metadata()).unless_started(is_past));
    }
}
