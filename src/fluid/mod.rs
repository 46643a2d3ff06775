//! Typed views of Fluid's objects, and what Fluid does with their fields.

pub mod application;
pub mod cache_runtime;
pub mod class;
pub mod class_spec;
mod component;
pub mod dataset;
pub mod engines;
pub mod fields;
pub mod image;
pub mod installation;
pub mod keys;
pub mod kind;
pub mod loader;
pub mod meta;
mod mounts;
pub mod names;
pub mod object;
pub mod observed;
pub mod operation;
pub mod pod_metadata;
pub mod pod_settings;
mod problem;
pub mod runtime;
pub mod runtime_with_class;
pub mod sharing;
pub mod tiers;
pub mod version;

pub use self::{
    component::{Component, Components},
    kind::{API_VERSION, GROUP, Kind},
    problem::{Edit, Effect, Problem, Timing, describe_field},
};
pub use crate::k8s::key::Key;
