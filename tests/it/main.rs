//! The binary as users run it. One test program, because each extra one links kube again.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "these are tests"
)]

mod all_engines;
mod audit;
mod burst;
mod callers;
mod captures;
mod chart;
mod check;
mod crashes;
mod docs;
mod engines;
mod events;
mod example_policies;
mod explain;
mod faults;
mod gaps;
mod gate;
mod holds;
mod image;
mod install;
mod limits;
mod loaders;
mod monitor;
mod monitoring;
mod namespace_defaults;
mod outage;
mod overflow;
mod releases;
mod requests;
mod rollout;
mod rules;
mod sharing;
mod support;
mod sync;
mod tenants;
mod throttling;
mod tls_files;
mod tls_managed;
mod upgrade;
mod validity;
mod versions;
