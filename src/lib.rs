//! An admission webhook that makes [Fluid]'s specs reach their pods, and refuses those that can't work.
//!
//! A review flows one way. `server` reads its body, `review` finds out which other objects it depends on,
//! `catalog` fetches those objects, and `mutate` or `rules` decides.
//!
//! `mutate`, `rules` and the modules beneath them (`admission`, `fluid` and `k8s`) are pure: they have no
//! I/O, clock or async code. The webhook, `check` and `audit` all call them, so the three can't disagree.
//!
//! The product is the `fluid-admission` binary. This library exports only what the binary and the
//! benchmarks use.
//!
//! [Fluid]: https://github.com/fluid-cloudnative/fluid

mod admission;
mod catalog;
mod cli;
mod cluster;
mod commands;
mod fluid;
mod k8s;
mod manifests;
mod mutate;
mod parallel;
mod review;
mod rules;
mod server;
mod telemetry;
mod text;

pub use crate::{cli::run, review::offline::Offline};
