//! What a rule is made of, and how the rules are run. Read the files in this order:
//!
//! | File | Has |
//! |---|---|
//! | `rule`, `help` | A [`Rule`]: its id, its help and its checks |
//! | `check` | The kinds of [`Check`], and when each runs |
//! | `context` | The [`Context`] through which a check reports a problem |
//! | `lookups`, `store/` | How a check reads other objects |
//! | `pair`, `engine_check` | Checks of several objects |
//! | `checker`, `run` | The [`Checker`], which runs every rule on one object |
//! | `set_up` | Which of Fluid's own writes are checked for crashes |
//! | `policy` | The administrator's settings |
//! | `classify/` | How a problem becomes a [`Finding`]: a denial, a warning or nothing |
//!
//! Nothing here does I/O. If a check asks for an object that hasn't been fetched, `?` stops the check
//! and returns the [`Query`]. The caller fetches what all the checks asked for, and runs them again.

pub(super) mod application;
mod baseline;
mod check;
mod checker;
mod classify;
mod context;
mod engine_check;
mod finding;
mod help;
mod lookups;
mod pair;
mod policy;
pub(super) mod references;
mod rule;
mod run;
mod set_up;
mod store;
#[cfg(test)]
mod tests;

pub use self::{
    baseline::retain_new,
    checker::{Checker, Environment, Trigger},
    classify::Acceptance,
    finding::{Finding, Pending, Severity, Verdict},
    help::{Example, Help, Scenario},
    policy::{Mode, ModeFlag, Policy},
    rule::Rule,
    store::{Freshness, Index, Linked, Lookup, ObjectStore, Query, Select},
};
pub(super) use self::{
    check::{Check, OnVersions, Repair, WhenStuck},
    context::{CheckResult, Context},
    engine_check::EngineCheck,
    pair::Pair,
    store::BestEffort,
};
