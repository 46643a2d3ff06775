//! What JSON costs once it is parsed, and how an object that would cost too much is cut down.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::path::Path;

/// The most JSON values that are read of one of Fluid's objects.
pub const MAX_VALUES: usize = 50_000;
/// Of an object with more, each list or map that has more than this is left out.
const MAX_PART_VALUES: usize = 1000;
/// A map with more keys than this has users' keys, not fields.
const MAX_FIELDS: usize = 64;
/// What the views take for a map, for one of its entries, and for any value, at the worst.
const MAP_BYTES: usize = 300;
const ENTRY_BYTES: usize = 64;
const VALUE_BYTES: usize = 24;

/// About the most bytes of memory that a view of this text can take.
pub fn of(json: &[u8]) -> usize {
    let marks = [(b'{', MAP_BYTES), (b':', ENTRY_BYTES), (b',', VALUE_BYTES)];
    json.len()
        + marks
            .map(|(mark, bytes)| bytes * bytecount::count(json, mark))
            .iter()
            .sum::<usize>()
}

/// Without `managedFields`, which no view reads, and within what [`lighten`] leaves.
pub fn of_stored(object: &str) -> usize {
    let weight = of(object.as_bytes()) - of(managed_fields(object).as_bytes());
    weight.min(object.len() + MAX_VALUES * (MAP_BYTES + ENTRY_BYTES))
}

fn managed_fields(object: &str) -> &str {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata<'a> {
        #[serde(borrow)]
        managed_fields: &'a RawValue,
    }
    serde_json::from_str(object).map_or("", |object: Object<'_>| {
        object.metadata.managed_fields.get()
    })
}

/// If the object has more than [`MAX_VALUES`], returns it without its long lists and maps, and their paths.
pub fn lighten(object: &str) -> Option<(String, Vec<Path>)> {
    // A value takes at least two bytes.
    if object.len() < 2 * MAX_VALUES
        || values(object).saturating_sub(values(managed_fields(object))) <= MAX_VALUES
    {
        return None;
    }
    let mut left_out = Vec::new();
    let rest = without_long_parts(object, &Path::default(), &mut left_out);
    left_out.retain(|path| *path != "metadata.managedFields".into());
    Some((
        rest.map_or_else(|| "{}".into(), |rest| rest.get().into()),
        left_out,
    ))
}

fn without_long_parts(json: &str, path: &Path, left_out: &mut Vec<Path>) -> Option<Box<RawValue>> {
    /// Fluid's kinds have no list this far below maps alone.
    const MAX_DEPTH: usize = 12;
    if values(json) <= MAX_PART_VALUES {
        return RawValue::from_string(json.into()).ok();
    }
    let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok();
    let Some(fields) =
        fields.filter(|fields| fields.len() <= MAX_FIELDS && path.segments().len() < MAX_DEPTH)
    else {
        left_out.push(path.clone());
        return None;
    };
    let kept = fields.iter().filter_map(|(name, value)| {
        Some((
            name,
            without_long_parts(value.get(), &path.clone().child(name), left_out)?,
        ))
    });
    serde_json::value::to_raw_value(&kept.collect::<BTreeMap<_, _>>()).ok()
}

fn values(json: &str) -> usize {
    count_values(json.as_bytes()).0
}

/// How many values there are, up to the first error.
pub fn count_values(json: &[u8]) -> (usize, serde_json::Result<()>) {
    let mut count = 0;
    let read = Counter(&mut count).deserialize(&mut serde_json::Deserializer::from_slice(json));
    (count, read)
}

struct Counter<'a>(&'a mut usize);

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        *self.0 += 1;
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Counter(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while fields.next_key::<de::IgnoredAny>()?.is_some() {
            fields.next_value_seed(Counter(self.0))?;
        }
        Ok(())
    }

    super::decode::accept_scalars!();
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_an_object_past_the_limit_loses_its_long_parts() {
        let object = |modes: usize| {
            let managed = vec![json!({}); MAX_VALUES];
            json!({"metadata": {"name": "a", "managedFields": managed}, "spec": {"modes": vec![""; modes], "short": [1]}}).to_string()
        };
        assert_eq!(lighten(&object(MAX_VALUES - 10)), None);
        let (rest, left_out) = lighten(&object(MAX_VALUES)).unwrap();
        assert_eq!(left_out, ["spec.modes".into()]);
        assert_eq!(
            serde_json::from_str::<Value>(&rest).unwrap(),
            json!({"metadata": {"name": "a"}, "spec": {"short": [1]}})
        );
    }
}
