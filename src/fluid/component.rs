//! The three parts of a CacheRuntime.

use std::fmt;

use mem_dbg::MemSize;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Component {
    Master,
    Worker,
    Client,
}

impl Component {
    pub const ALL: [Self; 3] = [Self::Master, Self::Worker, Self::Client];

    pub fn name(self) -> &'static str {
        match self {
            Self::Master => "master",
            Self::Worker => "worker",
            Self::Client => "client",
        }
    }

    /// Whether Fluid keeps the replicas, image and resources up to date after set-up.
    pub fn is_synced(self) -> bool {
        self != Self::Client
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One value for each component.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct Components<T> {
    master: T,
    worker: T,
    client: T,
}

impl<T> Components<T> {
    pub fn get(&self, component: Component) -> &T {
        match component {
            Component::Master => &self.master,
            Component::Worker => &self.worker,
            Component::Client => &self.client,
        }
    }
}
