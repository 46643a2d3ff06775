//! Recognises the write with which Fluid begins to set up a runtime or a data operation.
//!
//! A user's two writes, such as a Dataset and its runtime, can pass the webhook at the same moment and
//! miss each other. But before Fluid acts on an object, it writes to it, and by then both objects exist.
//! So the checks for crashes run again on that write. While it is refused, Fluid goes no further, and the
//! user can correct or delete the objects. The docs call this a *hold*.
//!
//! For a runtime, Fluid makes up to three writes, in this order:
//!
//! 1. It adds the Dataset as an owner. If that is refused, it retries less and less often.
//! 2. From v1.0.5, it adds the label [`DATASET_ID`]. It retries that every five seconds.
//! 3. It adds its finalizer. A data operation gets only this write.

use super::{Checker, Freshness::CacheOnly, Trigger};
use crate::fluid::{
    Kind,
    kind::View,
    meta::Metadata,
    object::Object,
    version::{FluidVersion, Release},
};

const DATASET_ID: &str = "fluid.io/dataset-id";

/// Whether this is a new CacheRuntime or DataLoad, whose set-up is still to come. If a stale class lets a crash
/// through now, the hold will stop it.
pub(super) fn is_checked_again(object: &Object, trigger: Trigger<&Object>) -> bool {
    matches!(object.kind(), Kind::CacheRuntime | Kind::DataLoad)
        && matches!(trigger, Trigger::Create)
        && !object.metadata().has_fluid_finalizer()
}

impl Checker<'_> {
    pub(super) fn is_set_up_write(&self, object: &Object, trigger: Trigger<&Object>) -> bool {
        let new = object.metadata();
        if new.is_terminating() || !new.kind.is_runtime() && new.kind.view() != View::DataOperation
        {
            return false;
        }
        match trigger {
            Trigger::Update(old) => self.is_set_up_step(old.metadata(), new),
            // Fluid creates the ThinRuntime of a reference Dataset.
            Trigger::Create => {
                matches!(object, Object::Runtime(thin) if thin.is_thin_without_profile())
                    && new.owners(Kind::Dataset).next().is_some()
            }
            Trigger::Delete | Trigger::Stored => false,
        }
    }

    fn is_set_up_step(&self, old: &Metadata, new: &Metadata) -> bool {
        let has_label = |metadata: &Metadata| metadata.labels.get(DATASET_ID).is_some();
        let is_untouched = !old.has_fluid_finalizer() && !has_label(old);
        let adds_finalizer = new.has_fluid_finalizer() && !old.has_fluid_finalizer();
        let adds_label = is_untouched && has_label(new);
        let adds_owner = new.new_dataset_owner(old).is_some();
        // Once Fluid's retries of the first write have slowed down, let it through and refuse the
        // second. A corrected runtime then goes on within seconds.
        let is_held_later = || new.kind.is_runtime() && is_untouched && !self.is_young_pair(new);
        // Fluid v1.0.1 panics as it logs that the first write was refused.
        let would_panic =
            || self.policy.fluid.version(new.kind) == FluidVersion::Of(Release::V1_0_1);
        adds_finalizer || adds_label || adds_owner && !is_held_later() && !would_panic()
    }

    /// Whether the runtime or its Dataset was created a moment ago. A Dataset that isn't cached yet was.
    fn is_young_pair(&self, runtime: &Metadata) -> bool {
        let dataset = self.store.object(Kind::Dataset, &runtime.key(), CacheOnly);
        runtime.is_young(self.now)
            || (dataset.ok().flatten()).is_none_or(|dataset| dataset.metadata().is_young(self.now))
    }
}
