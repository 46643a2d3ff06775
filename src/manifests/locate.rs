//! Finds a field in its file, for a finding or an error to point at.

use std::{fmt::Display, ops::Range};

use super::{
    Error, Manifest,
    outline::{self, NodeStyle, Outline},
};
use crate::fluid::Problem;
use crate::k8s::{
    decode::Mistyped,
    path::{Path, Segment},
};

/// A field to find. If it is absent, its nearest parent is found instead.
pub struct FieldRef<'a> {
    pub manifest: &'a Manifest,
    pub path: &'a Path,
    /// If the field is a map that has this key, the key is found instead.
    pub key: &'a str,
}

/// The byte range of each field in its file. If the fields are in the order of the input, each document is
/// parsed once.
pub fn locate(fields: &[FieldRef<'_>]) -> Vec<Range<usize>> {
    let mut spans = Vec::with_capacity(fields.len());
    for in_document in fields.chunk_by(|a, b| a.manifest.precedes_in_document(b.manifest)) {
        outline::visit_each(
            in_document,
            |field| field.manifest,
            |field, outline| {
                let start = field.manifest.document.start;
                let span = outline.map(|outline| outline.find(field.path.segments(), field.key));
                spans.push(span.unwrap_or(start..start));
            },
        );
    }
    spans
}

impl Manifest {
    pub fn error(&self, problem: impl Display) -> Error {
        self.error_at(&Path::default(), problem)
    }

    pub(super) fn mistyped(&self, error: &Mistyped) -> Error {
        let Problem { path, message, .. } = error.problem_in(&self.value());
        self.error_at(&path, format!("{path}: {message}"))
    }

    fn error_at(&self, path: &Path, problem: impl Display) -> Error {
        let field = FieldRef {
            manifest: self,
            path,
            key: "",
        };
        let span = locate(&[field]).pop().unwrap_or_default();
        self.source.error(span.start, problem)
    }
}

impl Outline {
    fn find(&self, path: &[Segment], key: &str) -> Range<usize> {
        match self.step(path) {
            Some((child, rest)) => child.find(rest, key),
            None if path.is_empty() => self.child(key).unwrap_or(self).span(),
            None => self.span(),
        }
    }

    /// The child that `path` starts with, and the rest of the path.
    fn step<'a>(&self, path: &'a [Segment]) -> Option<(&Self, &'a [Segment])> {
        match path.split_first()? {
            (Segment::Index(index), rest) => Some((self.child(&index.to_string())?, rest)),
            (Segment::Key(key), rest) => Some((self.child(key)?, rest)),
            (Segment::Field(_), _) => longest_field(path, |name| self.child(name)),
        }
    }

    /// The text to underline. For a scalar, that is its key and value. For a map or a list, it is only the
    /// key. A map with no key is shown by its first field.
    fn span(&self) -> Range<usize> {
        match self.style {
            NodeStyle::Map { .. } if self.key.is_empty() => {
                let first = self
                    .children
                    .iter()
                    .filter(|child| !child.key.is_empty())
                    .min_by_key(|child| child.key.start);
                first.map_or(self.value.clone(), Self::span)
            }
            NodeStyle::Map { .. } | NodeStyle::List { .. } | NodeStyle::Alias
                if !self.key.is_empty() =>
            {
                self.key.clone()
            }
            _ => self.key.start..self.value.end,
        }
    }
}

/// In serde's paths, the key `a.b` looks the same as two nested fields. So this finds the child whose name
/// matches the most segments, and returns it with the rest of the path.
pub(super) fn longest_field<T>(
    mut path: &[Segment],
    child: impl Fn(&str) -> Option<T>,
) -> Option<(T, &[Segment])> {
    let (mut name, mut longest) = (String::new(), None);
    while let [Segment::Field(field), rest @ ..] = path {
        name.push_str(field);
        longest = child(&name).map(|child| (child, rest)).or(longest);
        name.push('.');
        path = rest;
    }
    longest
}
