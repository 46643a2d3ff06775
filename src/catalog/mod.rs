//! Where the facts come from: files, the server's watches, or a command's own reads of a cluster.

mod cache;
mod discovery;
mod lanes;
mod ledger;
mod live;
pub mod mirror;
mod shares;
mod snapshot;
mod watched;

pub use self::{
    discovery::{Discovery, discover},
    live::Texts,
    shares::{Limits, Semaphores, Share, Shares, Tenant},
    snapshot::Snapshot,
    watched::Watched,
};
use crate::{cluster, fluid::Kind};

/// The truth couldn't be learnt.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("reading {0} objects: {1}")]
    Api(Kind, cluster::Error),
    #[error("{0}")]
    Malformed(String),
    #[error("{0} objects couldn't be read in time")]
    Late(Kind),
    #[error("its {0} objects are too large to read them all")]
    TooLarge(Kind),
}
