//! A pod that Fluid or an application needs can't be created, started or given its Dataset.

mod creation;
mod mount;
mod start;

use super::{Check::Cause, Mode, Rule};
use crate::fluid::{
    Effect::Stuck, cache_runtime::CacheRuntime, operation::DataOperation, runtime::Runtime,
};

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
        &Cause(Stuck, mount::driver),
        &Cause(Stuck, mount::fuse),
        &Cause(Stuck, start::stopped),
    ],
};
