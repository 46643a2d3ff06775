//! The `admission.k8s.io/v1` wire format, and the patches that it carries.

pub mod heading;
pub mod patch;
pub mod request;
pub mod response;
pub mod workload;
