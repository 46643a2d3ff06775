//! A pod that Fluid or an application needs can't be created, started or given its Dataset.
//!
//! A problem that comes of a pod's use of a Dataset is `about` that Dataset or its sidecar. `audit`
//! leaves an application's other troubles alone.

mod creation;
mod driver;
mod fuse;
mod mount;
mod start;

use super::{Check::Cause, Mode, Rule, seen};
use crate::fluid::{
    Effect::Stuck, cache_runtime::CacheRuntime, operation::DataOperation, runtime::Runtime,
};

/// The field of a problem that lies with the pod's node.
pub const OF_NODE: &str = "spec.nodeName";

pub static RULE: Rule = Rule {
    id: "pod-blocked",
    default: Mode::Deny,
    checks: &[
        &Cause(Stuck, creation::of_pods),
        &Cause(Stuck, creation::of_workloads::<CacheRuntime>),
        &Cause(Stuck, creation::of_workloads::<Runtime>),
        &Cause(Stuck, creation::of_workloads::<DataOperation>),
        &Cause(Stuck, creation::loader_account),
        &Cause(Stuck, mount::claims),
        &Cause(Stuck, mount::scheduled_claims),
        &Cause(Stuck, mount::parts),
        &Cause(Stuck, start::stopped),
    ],
};
