//! A Dataset, runtime or operation that doesn't finish terminating.

use super::{Check::Diagnosis, Checked, Context, Mode, Rule};
use crate::fluid::{
    Effect::Stuck, Kind, cache_runtime::CacheRuntime, dataset::Dataset, live::Progress,
    operation::DataOperation, runtime::Runtime,
};

pub static RULE: Rule = Rule {
    id: "deletion-stuck",
    default: Mode::Deny,
    checks: &[
        &Diagnosis(Stuck, stuck::<Dataset>),
        &Diagnosis(Stuck, stuck::<CacheRuntime>),
        &Diagnosis(Stuck, stuck::<Runtime>),
        &Diagnosis(Stuck, stuck::<DataOperation>),
    ],
};

fn stuck<T: Progress>(object: &T, cx: &mut Context<'_>) -> Checked {
    match object.metadata().kind {
        // It has the id thinruntime-stuck.
        Kind::ThinRuntime => Ok(()),
        _ => cx.with_hold(object.metadata()),
    }
}
