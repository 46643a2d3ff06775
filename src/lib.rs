//! An admission webhook that makes [Fluid]'s specs reach their pods, and refuses those that can't work.
//!
//! A review flows one way. `server` reads its body, `review` sees which of Fluid's objects it needs,
//! `catalog` fetches them, and `mutate` or `rules` decides. Those two, and `admission`, `fluid`
//! and `k8s` beneath them, are pure: no I/O, clock or async. `check` and `audit` call the same code,
//! so the three commands can't disagree.
//!
//! The product is the `fluid-admission` binary. This library offers only what that and the
//! benchmarks need.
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
mod review;
mod rules;
mod server;
mod telemetry;
mod text;

pub use crate::{cli::run, review::offline::Offline};
