//! The `tieredstore` of a built-in engine's runtime.

use mem_dbg::MemSize;
use serde::Deserialize;

use crate::k8s::quantity::Quantity;

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default)]
pub struct TieredStore {
    pub levels: Box<[Level]>,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Level {
    pub mediumtype: String,
    volume_type: String,
    pub path: String,
    pub quota: Option<Quantity>,
    pub quota_list: String,
    pub low: String,
    volume_source: VolumeSource,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSource {
    empty_dir: Option<EmptyDir>,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default)]
struct EmptyDir {
    medium: String,
}

impl TieredStore {
    /// The first level of the fastest medium, with its index. EFC uses no other.
    pub fn fastest(&self) -> Option<(usize, &Level)> {
        let rank = |level: &Level| ["MEM", "SSD"].map(|medium| level.mediumtype != medium);
        self.levels
            .iter()
            .enumerate()
            .min_by_key(|(_, level)| rank(level))
    }

    /// Whether the last level is in memory. JuiceFS and Jindo take the medium from the last level, and
    /// everything else from the first.
    pub fn ends_in_memory(&self) -> bool {
        self.levels.last().is_some_and(Level::is_memory)
    }

    pub fn first_quota_if_memory(&self) -> Option<Quantity> {
        self.levels.first()?.quota.filter(|_| self.ends_in_memory())
    }
}

impl Level {
    pub fn is_memory(&self) -> bool {
        self.mediumtype == "MEM"
    }

    pub fn is_host_path(&self) -> bool {
        self.volume_type != "emptyDir"
    }

    pub fn is_empty_dir_without_medium(&self) -> bool {
        let source = self.volume_source.empty_dir.as_ref();
        !self.is_host_path() && source.is_some_and(|source| source.medium.is_empty())
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.path.split(',')
    }

    pub fn has_many_paths(&self) -> bool {
        self.path.contains(',')
    }

    /// The quota of each path: the entries of `quotaList`, or else equal shares of `quota`.
    pub fn shares(&self) -> impl Iterator<Item = Quantity> {
        let listed = self.quota_list.split(',').filter_map(Quantity::parse);
        let paths = self.paths().count();
        let even = self.quota.filter(|_| self.quota_list.is_empty());
        listed.chain(
            even.into_iter()
                .flat_map(move |quota| std::iter::repeat_n(quota.share(paths), paths)),
        )
    }
}

pub fn field(index: usize, name: &str) -> String {
    format!("spec.tieredstore.levels[{index}].{name}")
}
