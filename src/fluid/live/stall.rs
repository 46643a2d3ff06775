//! An object that `explain` calls unhealthy, with what its chain shows.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::fluid::meta::Metadata;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Stall {
    pub metadata: Metadata,
    /// Its phase, or for a pod what kubectl's STATUS column has.
    pub state: String,
    /// The earliest that the trouble can have begun, if that is known.
    #[serde(skip)]
    pub since: Option<Timestamp>,
    /// Whether it only waits for an operation that is running.
    pub is_queued: bool,
    /// A sentence.
    pub cause: String,
}
