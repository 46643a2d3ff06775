//! The rules: a file for each id, and the registry that lists them.
//!
//! A rule never imports another. What several rules share is in `fluid`, or in `framework` if it reads other
//! objects. docs/architecture.md shows how to add one.

#![expect(clippy::unnecessary_wraps, reason = "all checks have one signature")]

mod framework;
#[cfg(test)]
mod testing;

pub use self::framework::*;

mod access_mode_invalid;
pub mod claim_missing;
mod class_changed;
mod class_invalid;
pub mod class_missing;
mod component_missing;
mod configmap_missing;
pub mod controller_crash;
pub mod controller_down;
pub mod data_operations_invalid;
mod dataload_namespace;
mod dataload_never_runs;
pub mod dataset_missing;
mod dataset_read_only;
pub mod dataset_stuck;
mod deletion_stuck;
mod edit_disruptive;
mod edit_ignored;
mod edit_stuck;
mod field_ignored;
mod fuse_unavailable;
mod image_incomplete;
pub mod input_empty;
pub mod input_unchecked;
mod key_missing;
mod kind_unsupported;
mod mount_invalid;
pub mod name_invalid;
pub mod name_misspelt;
pub mod not_ready;
mod object_too_large;
mod operation_invalid;
mod operation_unsupported;
mod option_invalid;
mod option_lost;
pub mod pod_blocked;
mod pod_metadata_invalid;
pub mod pod_metadata_stale;
pub mod pod_pull_secret_missing;
pub mod profile_missing;
mod pull_secret_dropped;
pub mod reference_forbidden;
pub mod reference_invalid;
mod reference_source_missing;
pub mod registration_broken;
mod resources_dropped;
pub mod run_after_missing;
mod runtime_conflict;
mod runtime_invalid;
pub mod runtime_missing;
pub mod schema_invalid;
mod switch_ignored;
pub mod thinruntime_adoption;
mod thinruntime_in_use;
mod thinruntime_stuck;
mod thinruntime_terminating;
mod tiered_store_invalid;
mod volume_missing;
mod workload_missing;

/// In the order of their ids.
pub static RULES: &[&Rule] = &[
    &access_mode_invalid::RULE,
    &claim_missing::RULE,
    &class_changed::RULE,
    &class_invalid::RULE,
    &class_missing::RULE,
    &component_missing::RULE,
    &configmap_missing::RULE,
    &controller_crash::RULE,
    &controller_down::RULE,
    &data_operations_invalid::RULE,
    &dataload_namespace::RULE,
    &dataload_never_runs::RULE,
    &dataset_missing::RULE,
    &dataset_read_only::RULE,
    &dataset_stuck::RULE,
    &deletion_stuck::RULE,
    &edit_disruptive::RULE,
    &edit_ignored::RULE,
    &edit_stuck::RULE,
    &field_ignored::RULE,
    &fuse_unavailable::RULE,
    &image_incomplete::RULE,
    &input_empty::RULE,
    &input_unchecked::RULE,
    &key_missing::RULE,
    &kind_unsupported::RULE,
    &mount_invalid::RULE,
    &name_invalid::RULE,
    &name_misspelt::RULE,
    &not_ready::RULE,
    &object_too_large::RULE,
    &operation_invalid::RULE,
    &operation_unsupported::RULE,
    &option_invalid::RULE,
    &option_lost::RULE,
    &pod_blocked::RULE,
    &pod_metadata_invalid::RULE,
    &pod_metadata_stale::RULE,
    &pod_pull_secret_missing::RULE,
    &profile_missing::RULE,
    &pull_secret_dropped::RULE,
    &reference_forbidden::RULE,
    &reference_invalid::RULE,
    &reference_source_missing::RULE,
    &registration_broken::RULE,
    &resources_dropped::RULE,
    &run_after_missing::RULE,
    &runtime_conflict::RULE,
    &runtime_invalid::RULE,
    &runtime_missing::RULE,
    &schema_invalid::RULE,
    &switch_ignored::RULE,
    &thinruntime_adoption::RULE,
    &thinruntime_in_use::RULE,
    &thinruntime_stuck::RULE,
    &thinruntime_terminating::RULE,
    &tiered_store_invalid::RULE,
    &volume_missing::RULE,
    &workload_missing::RULE,
];
