//! A map of options, labels or amounts that is read once and never changed.

use std::{collections::BTreeMap, iter, slice};

use mem_dbg::MemSize;
use serde::Deserialize;

/// Its entries in the order of their keys. A `BTreeMap` takes over 500 bytes for a single entry, and the cache
/// has several such maps for each object.
#[derive(Clone, Debug, PartialEq, Deserialize, MemSize)]
#[serde(from = "BTreeMap<String, V>")]
pub struct SortedMap<V = String>(Box<[(String, V)]>);

type Iter<'a, V> = iter::Map<slice::Iter<'a, (String, V)>, fn(&(String, V)) -> (&String, &V)>;

impl<V> SortedMap<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.get_key_value(key).map(|(_, value)| value)
    }

    pub fn get_key_value(&self, key: &str) -> Option<(&String, &V)> {
        let index = self
            .0
            .binary_search_by(|(other, _)| other.as_str().cmp(key));
        let (key, value) = self.0.get(index.ok()?)?;
        Some((key, value))
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> Iter<'_, V> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> + Clone {
        self.iter().map(|(key, _)| key)
    }
}

impl<V> Default for SortedMap<V> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<V> From<BTreeMap<String, V>> for SortedMap<V> {
    fn from(map: BTreeMap<String, V>) -> Self {
        Self(map.into_iter().collect())
    }
}

impl<'a, V> IntoIterator for &'a SortedMap<V> {
    type Item = (&'a String, &'a V);
    type IntoIter = Iter<'a, V>;

    fn into_iter(self) -> Iter<'a, V> {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_in_whatever_order_they_were_written_and_the_last_copy_wins() {
        let map: SortedMap<u8> =
            serde_json::from_str(r#"{"c": 1, "a": 2, "b": 3, "a": 4}"#).unwrap();
        let found = ["a", "b", "c", "d"].map(|key| map.get(key).copied());
        assert_eq!(found, [Some(4), Some(3), Some(1), None]);
    }
}
