//! What Kubernetes itself defines: keys, name syntax, quantities, decoding and the parts of a pod.

pub mod affinity;
pub mod cron;
pub mod decode;
mod go_type;
pub mod injectors;
pub mod json;
pub mod key;
pub mod map;
pub mod opaque;
pub mod path;
pub mod pod;
pub mod pod_metadata;
pub mod quantity;
pub mod size;
pub mod syntax;
pub mod undecodable;
pub mod unreadable;
pub mod volume;
