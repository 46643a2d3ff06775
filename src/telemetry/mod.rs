//! How operators and users see what we do: metrics, logs and Events.

pub mod events;
pub mod logs;
pub mod metrics;
