//! The place of a field in an object.

use std::fmt;

use mem_dbg::MemSize;
use serde_json::Value;

use crate::text::quote;

/// Written as `spec.mounts[0].options["a.b"]`. The empty path is the whole object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, MemSize)]
pub struct Path(Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, MemSize)]
pub enum Segment {
    Field(String),
    Index(usize),
    /// An entry of a map, which a user has named.
    Key(String),
}

impl Segment {
    pub fn find_in<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Index(index) => parent.get(index),
            Self::Field(name) | Self::Key(name) => parent.get(name),
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Field(name) | Self::Key(name) => Some(name),
            Self::Index(_) => None,
        }
    }
}

impl Path {
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Appends a path that is written in the code. For a name that a user wrote, use [`Self::key`] or
    /// [`Self::child`].
    pub fn then(mut self, rest: impl Into<Self>) -> Self {
        self.0.extend(rest.into().0);
        self
    }

    pub fn key(self, key: &str) -> Self {
        self.with(Segment::Key(key.into()))
    }

    pub fn index(self, index: usize) -> Self {
        self.with(Segment::Index(index))
    }

    /// Appends a name from a user's object: as a field if it looks like a field's name, or else as a quoted
    /// key.
    pub fn child(self, name: &str) -> Self {
        if (1..64).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric()) {
            self.with(Segment::Field(name.into()))
        } else {
            self.key(name)
        }
    }

    fn with(mut self, segment: Segment) -> Self {
        self.0.push(segment);
        self
    }

    /// Frees the spare capacity, to save memory when very many paths are kept.
    pub fn shrunk(mut self) -> Self {
        self.0.shrink_to_fit();
        self
    }

    pub fn parent(&self) -> Self {
        Self(
            self.0
                .split_last()
                .map_or_else(Vec::new, |(_, rest)| rest.into()),
        )
    }

    /// Whether this path is `ancestor`, or lies below it. `a.b` and `a["b"]` count as the same path.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        let is_same =
            |(a, b): (&Segment, &Segment)| a == b || a.name().is_some() && a.name() == b.name();
        self.0.len() >= ancestor.0.len() && self.0.iter().zip(&ancestor.0).all(is_same)
    }

    pub fn find_in<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        (self.0.iter()).try_fold(object, |value, segment| segment.find_in(value))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.is_within(other) || other.is_within(self)
    }

    /// The fields and keys, without the indexes. These stay the same when an entry moves in its list.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(Segment::name)
    }
}

/// Parses a path as `Display` writes it. Anything that isn't an index or a quoted key is read as a field's
/// name.
impl From<&str> for Path {
    fn from(mut text: &str) -> Self {
        let mut path = Self::default();
        while !text.is_empty() {
            let (segment, rest) = bracketed(text).unwrap_or_else(|| {
                let text = text.strip_prefix('.').unwrap_or(text);
                let ends = text.match_indices(['.', '[']).map(|(end, _)| end);
                let mut splits = ends.filter(|end| *end > 0).map(|end| text.split_at(end));
                let split = splits.find(|(_, rest)| !rest.starts_with("[]"));
                let (name, rest) = split.unwrap_or((text, ""));
                (Segment::Field(name.into()), rest)
            });
            (path, text) = (path.with(segment), rest);
        }
        path
    }
}

/// Parses a leading `[0]` or `["key"]`, and returns it with the rest of the text.
fn bracketed(text: &str) -> Option<(Segment, &str)> {
    let inner = text.strip_prefix('[')?;
    let mut values = serde_json::Deserializer::from_str(inner).into_iter();
    let segment = match values.next()?.ok()? {
        Value::String(key) => Segment::Key(key),
        index => Segment::Index(index.as_u64()?.try_into().ok()?),
    };
    Some((
        segment,
        inner.get(values.byte_offset()..)?.strip_prefix(']')?,
    ))
}

impl From<String> for Path {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&serde_path_to_error::Path> for Path {
    fn from(path: &serde_path_to_error::Path) -> Self {
        use serde_path_to_error::Segment::{Enum, Map, Seq, Unknown};
        path.iter().fold(Self::default(), |path, step| match step {
            Seq { index } => path.index(*index),
            Map { key: name } | Enum { variant: name } => path.child(name),
            Unknown => path,
        })
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(i, segment)| match segment {
                Segment::Field(name) if i == 0 => f.write_str(name),
                Segment::Field(name) => write!(f, ".{name}"),
                Segment::Index(index) => write!(f, "[{index}]"),
                Segment::Key(key) => write!(f, "[{}]", quote(key)),
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_path_parses_to_the_same_path() {
        let path = Path::from("spec.mounts")
            .index(10)
            .then("options")
            .key("a.b\"]");
        assert_eq!(path.to_string(), r#"spec.mounts[10].options["a.b\"]"]"#);
        assert_eq!(Path::from(path.to_string()), path);
        assert_eq!(Path::from("webhooks[].a").to_string(), "webhooks[].a");
    }

    #[test]
    fn a_path_is_within_another_by_whole_segments() {
        let is_within = |a: &str, b: &str| Path::from(a).is_within(&b.into());
        assert!(is_within(r#"spec.labels["a"]"#, "spec.labels.a"));
        assert!(is_within("spec.mounts[1].name", "spec.mounts"));
        assert!(!is_within("spec.mounts[1].name", "spec.mounts[0]"));
        assert!(!is_within("spec.replicas", "spec.replica"));
    }
}
