//! A Dataset's mounts. Any number of operations and pods may use one Dataset, so what they ask of all its mounts is
//! worked out once.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Deref,
};

use mem_dbg::MemSize;
use serde::Deserialize;

use super::dataset::Mount;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(from = "Vec<Mount>")]
pub struct Mounts {
    all: Box<[Mount]>,
    /// The index of the first mount that refers to another Dataset.
    reference: Option<usize>,
    /// Sorted. The hash of each folder at or above a mount's path, and whether it is such a path.
    folders: Box<[(u64, bool)]>,
    /// The indexes of the `pvc://` mounts, in the order of their claims.
    by_claim: Box<[usize]>,
}

impl From<Vec<Mount>> for Mounts {
    fn from(all: Vec<Mount>) -> Self {
        let mut folders = Vec::new();
        for mount in &all {
            folders.extend(ancestor_hashes(&mount.dataset_path()).map(|hash| (hash, false)));
            if let Some((_, is_mount)) = folders.last_mut() {
                *is_mount = true;
            }
        }
        folders.sort_unstable();
        folders.dedup();
        let claim = |index: &usize| all.get(*index)?.claim();
        let mut by_claim: Box<[_]> = (0..all.len())
            .filter(|index| claim(index).is_some())
            .collect();
        by_claim.sort_by_key(claim);
        Self {
            by_claim,
            reference: all.iter().position(|mount| mount.source().is_some()),
            all: all.into(),
            folders: folders.into(),
        }
    }
}

impl Mounts {
    /// The first mount that refers to another Dataset, with its index.
    pub fn reference(&self) -> Option<(usize, &Mount)> {
        Some((self.reference?, self.all.get(self.reference?)?))
    }

    /// Whether a mount has this claim as its source.
    pub fn has_claim(&self, name: &str) -> bool {
        let claim = |index: &usize| self.all.get(*index)?.claim();
        (self.by_claim.binary_search_by_key(&Some(name), claim)).is_ok()
    }

    /// Whether a path in the Dataset is inside a mount, or above one.
    pub fn reach(&self, path: &str) -> bool {
        let has = |folder| self.folders.binary_search(&folder).is_ok();
        ancestor_hashes(path).any(|hash| has((hash, true)))
            || (ancestor_hashes(path).last()).is_some_and(|hash| has((hash, false)))
    }
}

impl Deref for Mounts {
    type Target = [Mount];

    fn deref(&self) -> &[Mount] {
        &self.all
    }
}

/// A hash of each folder's path, from the root down to `path`. Hashes keep the cost linear in the length of
/// the path.
fn ancestor_hashes(path: &str) -> impl Iterator<Item = u64> {
    let names = path.split('/').filter(|name| !["", "."].contains(name));
    [""].into_iter()
        .chain(names)
        .scan(DefaultHasher::new(), |hasher, name| {
            name.hash(hasher);
            Some(hasher.finish())
        })
}
