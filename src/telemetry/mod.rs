//! How operators and users see what happens: metrics and logs.

pub mod audit;
pub mod logs;
pub mod metrics;
pub mod sync;
