//! What a rule is made of, and how the rules are run.
//!
//! A check reads other objects through its [`Context`]. Asking for one that isn't at hand stops
//! the check with a [`Need`]. The caller fetches what all the checks need, and judges again.

mod acceptance;
pub(super) mod application;
mod context;
mod facts;
mod finding;
mod judge;
mod live;
mod lookups;
mod pair;
mod policy;
mod rule;
mod set_up;
mod sources;
#[cfg(test)]
mod tests;
mod trial;
mod weigh;

pub(super) use self::{
    acceptance::Acceptance,
    context::{Checked, Context},
    live::seen,
    pair::{Pair, Setups},
    rule::{Check, Only},
};
pub use self::{
    facts::{Facts, Index, Need, Which},
    finding::{Finding, Open, Severity, Verdict},
    judge::{Judge, Occasion, Venue},
    policy::{Mode, Policy, Setting},
    rule::Rule,
};
