//! Cache tiers that Fluid can't build, or builds otherwise than was meant.

mod cache_runtime;
mod engine;

use super::{Check::State, Mode, Rule, Setups};
use crate::fluid::Effect::{LosesSetting, NeverWorks};

pub static RULE: Rule = Rule {
    id: "tiered-store-invalid",
    default: Mode::Deny,
    checks: &[
        &State(NeverWorks, cache_runtime::levels),
        &State(NeverWorks, engine::quotas),
        &Setups(NeverWorks, engine::faults),
        &State(LosesSetting, engine::surprises),
    ],
};
