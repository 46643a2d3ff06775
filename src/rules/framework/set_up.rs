//! The writes with which Fluid begins to set a runtime or an operation up.
//!
//! By then both objects of a pair exist, however they were written. While such a write is refused,
//! Fluid goes no further, and the objects can be corrected or deleted.

use super::{Judge, Need, Occasion, Which};
use crate::fluid::{
    Kind,
    kind::View,
    meta::Metadata,
    object::Object,
    version::{Release, Version},
};

/// Fluid adds this to a runtime after its owner and before its finalizer, from v1.0.5 on.
const DATASET_ID: &str = "fluid.io/dataset-id";

impl Judge<'_> {
    pub(super) fn is_set_up(&self, object: &Object, occasion: Occasion<&Object>) -> bool {
        let new = object.metadata();
        let old = match occasion {
            _ if new.is_terminating()
                || !new.kind.is_runtime() && new.kind.view() != View::DataOperation =>
            {
                return false;
            }
            Occasion::Update(old) => old.metadata(),
            // The ThinRuntime that Fluid makes for a reference.
            Occasion::Create => {
                return matches!(object, Object::Runtime(thin) if thin.is_bare_thin())
                    && new.owners(Kind::Dataset).next().is_some();
            }
            Occasion::Delete | Occasion::Stored => return false,
        };
        // That release crashes as it logs the failure to add an owner.
        let panics_on_refusal = self.policy.fluid.version(new.kind) == Version::Of(Release::V1_0_1);
        let is_labelled = |own: &Metadata| own.labels.get(DATASET_ID).is_some();
        // Fluid retries the owner ever more seldom, but the label every five seconds. So a pair that
        // has waited a while is held at the label, and goes on as soon as it is corrected.
        let waits_at_label = || {
            new.kind.is_runtime()
                && !is_labelled(old)
                && !old.is_taken_up()
                && !self.is_young_pair(new)
        };
        new.is_taken_up() && !old.is_taken_up()
            || !old.is_taken_up() && is_labelled(new) && !is_labelled(old)
            || new.adopter(old).is_some() && !waits_at_label() && !panics_on_refusal
    }

    fn is_young_pair(&self, runtime: &Metadata) -> bool {
        let dataset = self
            .facts
            .find(&Need::one(Kind::Dataset, &runtime.key(), Which::Known));
        let dataset = dataset.unwrap_or_default().pop();
        runtime.is_young(self.now)
            || dataset.is_none_or(|dataset| dataset.metadata().is_young(self.now))
    }
}
