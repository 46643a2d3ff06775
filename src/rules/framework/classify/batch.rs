//! Objects that Helm, Flux or Argo CD applies together.
//!
//! One commit may change both a Dataset and its runtime. The webhook sees each change alone, beside the
//! other object's old version, and a denial would block the whole commit. So while the rest of the batch
//! may still correct a problem, it is only a warning.

use crate::{
    fluid::{Effect, Kind, meta::Batch, object::Object},
    rules::{Context, framework::context::Stage},
};

/// Whether the checked object's batch may go on to apply an object of this kind.
pub fn may_apply_later(kind: Kind, cx: &Context<'_>) -> bool {
    match cx.subject.batch() {
        // Helm applies custom kinds in alphabetical order.
        Some(Batch::Helm(..)) => kind.name() >= cx.subject.kind.name(),
        // These dry-run every object against the stored ones before they apply any.
        Some(Batch::Flux(..) | Batch::Argo(_)) => cx.environment().is_admission(),
        None => false,
    }
}

/// The checked object's batch, if it may go on to change an object that is evidence for the problem.
pub fn that_may_correct<'a>(effect: Effect, cx: &Context<'a>) -> Option<Batch<'a>> {
    let batch = cx.subject.batch()?;
    let is_helm = matches!(batch, Batch::Helm(..));
    let is_update = matches!(cx.stage, Stage::Update | Stage::SetUp);
    // A crash is let through only for a new runtime under Flux or Argo CD. If the batch doesn't correct it, the
    // webhook can still refuse Fluid's finalizer, unless the runtime came with that. For a reference's that
    // would be too late, because Fluid settles the source as soon as it sees the ThinRuntime.
    let can_be_held = cx.subject.kind.is_runtime()
        && !cx.subject.has_fluid_finalizer()
        && !is_reference_runtime(cx);
    if effect.harms_others() && (is_helm || is_update || !can_be_held) {
        return None;
    }
    let mut evidence = cx.evidence.iter().map(Object::metadata);
    let may_change = evidence.any(|other| {
        other.batch() == Some(batch)
            && !other.is_terminating()
            && (is_helm && is_update || may_apply_later(other.kind, cx))
    });
    may_change.then_some(batch)
}

fn is_reference_runtime(cx: &Context<'_>) -> bool {
    let is_reference =
        |other: &Object| matches!(other, Object::Dataset(dataset) if dataset.is_reference());
    cx.subject.kind == Kind::ThinRuntime && cx.evidence.iter().any(is_reference)
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_crash_is_not_left_to_a_set_up_that_the_runtime_would_skip() {
        const BY_FLUX: &str = "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: a, kustomize.toolkit.fluxcd.io/namespace: a}}";
        let without_mounts = with(&dataset("spec: {mounts: null}"), BY_FLUX);
        let runtime = engine("JuiceFS", BY_FLUX);
        let taken_up = with(
            &runtime,
            "metadata: {finalizers: [juicefs-runtime-controller-finalizer]}",
        );
        assert!(create(&[&without_mounts], &runtime).contains("warn controller-crash"));
        assert!(create(&[&without_mounts], &taken_up).contains("deny controller-crash"));
    }
}
