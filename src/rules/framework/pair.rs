//! Checks of two objects, one of which depends on the other, such as a runtime and its Dataset.
//!
//! Users apply the two in either order, so the check runs when either is written. It usually finds
//! the other object in the cache. If that shows a problem that may be denied, it reads the object live to confirm.
//!
//! A `Pair` reports the same problem from both sides. Where the two sides need different advice, or a
//! third object decides, a rule has one `Spec` check for each side instead.

use std::sync::Arc;

use super::{
    CheckResult, Context,
    Freshness::{self, CacheOnly, CacheThenLive, Live},
    Verdict,
    check::AnyCheck,
    run::RuleRun,
    store::Lookup,
};
use crate::{
    fluid::{
        Effect, Key, Kind, Problem,
        cache_runtime::CacheRuntime,
        class::Class,
        dataset::Dataset,
        engines::EngineInputs,
        object::Resource,
        operation::DataOperation,
        runtime::{Profile, Runtime},
    },
    k8s::path::Path,
};

/// Stop looking at dependants after this many problems. More wouldn't fit in an answer.
const MAX_PROBLEMS: usize = 100;

/// A check of an `A` and the `B` that it depends on. The [`DependsOn`] impls below list the possible pairs.
/// A problem is in the `A`, unless it says otherwise.
pub struct Pair<A, B>(pub Effect, pub fn(&A, &B) -> Vec<Problem>);

/// An object that Fluid uses together with a `B`.
pub trait DependsOn<B>: Resource {
    /// How the `B` is read when this object is written.
    const FRESHNESS: Freshness;
    const DENY_DEPENDENCY: DenyDependency;

    /// The key of its `B`.
    fn dependency(&self) -> Option<Key>;

    /// Whether Fluid is still to read the `B` for it, so that a new or edited `B` can harm it. An
    /// operation always counts as waiting, so a check that doesn't apply to a finished one must test that.
    fn is_waiting(&self) -> bool {
        true
    }

    /// Whether it is running, and Fluid won't read this field again until it is recreated.
    fn has_consumed(&self, _field: &Path) -> bool {
        false
    }
}

/// When a write of the `B` is denied for a problem of the pair. Otherwise it gets a warning.
#[derive(Clone, Copy, PartialEq)]
pub enum DenyDependency {
    /// The two objects have the same name, and belong to the same user.
    Always,
    /// The `B` serves many tenants, and must not be blocked by one of them.
    IfAllDependantsFail,
    /// The mistake may just as well be in the dependants.
    OnlyForCrash,
}

impl DependsOn<Class> for CacheRuntime {
    // On an update, a stale class could let a crash through.
    const FRESHNESS: Freshness = Live;
    const DENY_DEPENDENCY: DenyDependency = DenyDependency::OnlyForCrash;

    fn dependency(&self) -> Option<Key> {
        Some(self.class_key())
    }

    fn is_waiting(&self) -> bool {
        !self.has_set_up_any()
    }

    fn has_consumed(&self, _: &Path) -> bool {
        self.has_started()
    }
}

impl DependsOn<Dataset> for Runtime {
    const FRESHNESS: Freshness = CacheThenLive;
    const DENY_DEPENDENCY: DenyDependency = DenyDependency::Always;

    fn dependency(&self) -> Option<Key> {
        Some(self.metadata.key())
    }

    fn has_consumed(&self, field: &Path) -> bool {
        EngineInputs::of(self).is_some_and(|inputs| inputs.has_consumed(field))
    }
}

impl DependsOn<Dataset> for CacheRuntime {
    const FRESHNESS: Freshness = CacheThenLive;
    const DENY_DEPENDENCY: DenyDependency = DenyDependency::Always;

    fn dependency(&self) -> Option<Key> {
        Some(self.metadata.key())
    }
}

impl DependsOn<Profile> for Runtime {
    const FRESHNESS: Freshness = CacheThenLive;
    const DENY_DEPENDENCY: DenyDependency = DenyDependency::IfAllDependantsFail;

    fn dependency(&self) -> Option<Key> {
        self.profile_key()
    }

    fn is_waiting(&self) -> bool {
        !self.has_started()
    }

    fn has_consumed(&self, field: &Path) -> bool {
        DependsOn::<Dataset>::has_consumed(self, field)
    }
}

/// A reference and its source.
impl DependsOn<Self> for Dataset {
    const FRESHNESS: Freshness = CacheThenLive;
    const DENY_DEPENDENCY: DenyDependency = DenyDependency::OnlyForCrash;

    fn dependency(&self) -> Option<Key> {
        self.valid_source().map(|(source, _)| source)
    }
}

/// An operation depends on its Dataset, and on the runtime of the same name.
macro_rules! operations_depend_on {
    ($($view:ty: $freshness:ident),*) => {$(
        impl DependsOn<$view> for DataOperation {
            const FRESHNESS: Freshness = $freshness;
            const DENY_DEPENDENCY: DenyDependency = DenyDependency::OnlyForCrash;

            fn dependency(&self) -> Option<Key> {
                Some(self.target())
            }
        }
    )*};
}

operations_depend_on!(Dataset: CacheThenLive, Runtime: CacheOnly, CacheRuntime: CacheOnly);

impl<A: DependsOn<B>, B: Resource> AnyCheck for Pair<A, B> {
    fn run(&self, run: &RuleRun<'_>, verdict: &mut Verdict) {
        let Self(effect, check) = *self;
        check_both_sides(run, effect, verdict, |a, b, _| Ok(check(a, b)));
    }
}

/// Runs `check` if the run's object is either an `A` or a `B`.
pub(super) fn check_both_sides<A: DependsOn<B>, B: Resource>(
    run: &RuleRun<'_>,
    effect: Effect,
    verdict: &mut Verdict,
    check: impl Fn(&A, &B, &Context<'_>) -> Lookup<Vec<Problem>>,
) {
    run.check_spec(effect, verdict, |a: &A, cx| {
        check_with_dependency(a, &check, cx)
    });
    let effect = match A::DENY_DEPENDENCY {
        DenyDependency::OnlyForCrash if effect != Effect::Crashes => effect.min(Effect::MayFail),
        _ => effect,
    };
    run.check_spec(effect, verdict, |b: &B, cx| {
        check_with_dependants(run, b, &check, cx)
    });
}

fn check_with_dependency<A: DependsOn<B>, B: Resource>(
    a: &A,
    check: impl Fn(&A, &B, &Context<'_>) -> Lookup<Vec<Problem>>,
    cx: &mut Context<'_>,
) -> CheckResult {
    let Some(key) = a.dependency() else {
        return Ok(());
    };
    for kind in Kind::with_view(B::VIEW) {
        // At set-up, a stale copy could let a crash through, and no later write would stop it.
        let freshness = match A::FRESHNESS {
            _ if cx.is_set_up_write() && !kind.is_runtime() => Live,
            Live => cx.evidence_freshness,
            cached => cached,
        };
        let Some(cached) = cx.get_usable::<B>(kind, &key, freshness)? else {
            continue;
        };
        let problems = confirmed_problems(&*cached, |b, cx| check(a, b, cx), cx)?;
        // If runtimes of two kinds have this name, it isn't known which one Fluid will use.
        let is_ambiguous = kind.is_runtime()
            && !problems.is_empty()
            && cx.effect < Effect::Crashes
            && cx.runtime_kinds(&key)?.len() > 1;
        if !is_ambiguous {
            report(a, problems, cx);
        }
    }
    Ok(())
}

pub(super) fn check_with_dependants<A: DependsOn<B>, B: Resource>(
    run: &RuleRun<'_>,
    b: &B,
    check: impl Fn(&A, &B, &Context<'_>) -> Lookup<Vec<Problem>>,
    cx: &mut Context<'_>,
) -> CheckResult {
    let key = b.metadata().key();
    // Read live, a dependant may turn out to name another `B` by now.
    let check = |a: &A, cx: &Context<'_>| match a.dependency() {
        Some(dependency) if dependency == key => check(a, b, cx),
        _ => Ok(Vec::new()),
    };
    let mut dependants = Vec::<Arc<A>>::new();
    for kind in Kind::with_view(A::VIEW) {
        match A::DENY_DEPENDENCY {
            DenyDependency::Always if run.absent_runtimes.contains(&kind) => {}
            // The dependant has the same name, so there is no link to follow.
            DenyDependency::Always => dependants.extend(cx.get_usable(kind, &key, CacheOnly)?),
            _ => dependants.extend(cx.dependants(kind, &key)?),
        }
    }
    let works = |a: &Arc<A>| !a.is_waiting() || check(a, cx).is_ok_and(|found| found.is_empty());
    let only_warns =
        A::DENY_DEPENDENCY == DenyDependency::IfAllDependantsFail && dependants.iter().any(works);
    for a in dependants
        .iter()
        .map(Arc::as_ref)
        .filter(|a| a.is_waiting())
    {
        if only_warns {
            cx.add_partner(a.metadata());
            let problems = check(a, cx)?.into_iter();
            report(
                a,
                problems.map(|problem| problem.at_most(Effect::MayFail)),
                cx,
            );
            continue;
        }
        let problems = confirmed_problems(a, check, cx)?;
        // One failing dependant is enough to deny a shared object, and each costs a request.
        let is_denied =
            !problems.is_empty() && cx.may_deny() && A::DENY_DEPENDENCY != DenyDependency::Always;
        report(a, problems, cx);
        if is_denied || cx.problems.len() > MAX_PROBLEMS {
            break;
        }
    }
    Ok(())
}

/// Checks against the cached object. If that finds something that may be denied, checks again against
/// the live one.
fn confirmed_problems<T: Resource>(
    cached: &T,
    check: impl Fn(&T, &Context<'_>) -> Lookup<Vec<Problem>>,
    cx: &mut Context<'_>,
) -> Lookup<Vec<Problem>> {
    let problems = check(cached, cx)?;
    if problems.is_empty() {
        return Ok(problems);
    }
    if !cx.may_deny() {
        cx.add_partner(cached.metadata());
        return Ok(problems);
    }
    let Some(live) = cx.confirm(cached)? else {
        return Ok(Vec::new());
    };
    cx.add_partner(live.metadata());
    check(&live, cx)
}

pub(super) fn report<A: DependsOn<B>, B>(
    a: &A,
    problems: impl IntoIterator<Item = Problem>,
    cx: &mut Context<'_>,
) {
    for mut problem in problems {
        cx.failing_kind = a.metadata().kind;
        problem.object.get_or_insert_with(|| a.metadata().id());
        let is_consumed = a.has_consumed(&problem.path);
        cx.report(problem.only_if_recreated(is_consumed));
    }
}
