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
mod captures;
mod chart;
mod check;
mod docs;
mod engines;
mod events;
mod explain;
mod faults;
mod gaps;
mod gate;
mod holds;
mod install;
mod limits;
mod loaders;
mod monitoring;
mod releases;
mod requests;
mod rollout;
mod rules;
mod support;
mod sync;
mod tenants;
mod tls_files;
mod tls_managed;
mod upgrade;
mod versions;
