//! Turns the edits of one fix into splices, in the style of the text around them.

use std::ops::Range;

use serde_json::Value;

use super::{Splice, lines::Lines, meaning, spelling};
use crate::{
    fluid::Edit,
    k8s::path::{Path, Segment},
    manifests::{
        obstacle::Obstacle,
        outline::{NodeStyle, Outline},
    },
};

struct Splicer<'a> {
    text: Lines<'a>,
    root: &'a Outline,
    /// How new text is written. JSON needs quotes.
    style: NodeStyle,
    /// The first field that the fix removes. If the fix also sets a field, the two edits are treated as a
    /// move.
    moved: Option<&'a Path>,
    /// Whether the moved field's comment has been copied to the new field.
    has_moved_comment: bool,
    splices: Vec<Splice>,
}

pub fn splices(text: &str, root: &Outline, edits: &[Edit]) -> Result<Vec<Splice>, Obstacle> {
    let is_quoted = |field: &Outline| {
        text.get(field.key.clone())
            .is_some_and(|key| key.starts_with('"'))
    };
    let removed = || {
        edits.iter().filter_map(|edit| match edit {
            Edit::Remove(path) => Some(path),
            _ => None,
        })
    };
    let mut splicer = Splicer {
        text: Lines(text),
        root,
        style: if root.children.iter().all(is_quoted) {
            NodeStyle::DoubleQuoted
        } else {
            NodeStyle::Plain
        },
        moved: removed().next(),
        has_moved_comment: false,
        splices: Vec::new(),
    };
    for edit in edits {
        match edit {
            Edit::Set(path, value) => splicer.set(path, value)?,
            Edit::Rename(path, name) => splicer.rename(path, name)?,
            Edit::Remove(_) => {}
        }
    }
    removed().try_for_each(|path| splicer.remove(path))?;
    Ok(splicer.splices)
}

impl<'a> Splicer<'a> {
    fn set(&mut self, path: &Path, value: &Value) -> Result<(), Obstacle> {
        let (node, rest) = self.follow(path.segments())?;
        if let (NodeStyle::Map { is_flow }, [first, rest @ ..]) = (node.style, rest) {
            let above = path.segments().len() - rest.len() - 1;
            let moved = self
                .moved
                .and_then(|moved| moved.segments().split_at_checked(above));
            // A field that moves out of a map goes just before that map.
            let before = moved.filter(|(parent, _)| path.segments().starts_with(parent));
            let before = before.and_then(|(_, below)| node.child(&meaning::name(below.first()?)));
            let (name, value) = (meaning::name(first), meaning::nested(rest, value));
            return if is_flow {
                self.add_to_flow(node, &name, &value)
            } else {
                self.add_to_block(node, before, &name, &value)
            };
        }
        let is_quoted = matches!(
            node.style,
            NodeStyle::SingleQuoted | NodeStyle::DoubleQuoted
        );
        let new = spelling::value(
            &meaning::nested(rest, value),
            if is_quoted { node.style } else { self.style },
        );
        match node.style {
            NodeStyle::Plain | NodeStyle::SingleQuoted | NodeStyle::DoubleQuoted => {
                self.put(node.value.clone(), new);
            }
            NodeStyle::BlockScalar => return Err(Obstacle::Layout),
            NodeStyle::Map { is_flow: true } | NodeStyle::List { is_flow: true } => {
                self.replace(node.value.clone(), new)?;
            }
            _ => {
                let colon = self.text.after_colon(node)?;
                self.replace(colon..self.text.end(node).max(colon), format!(" {new}"))?;
            }
        }
        Ok(())
    }

    fn add_to_flow(&mut self, map: &Outline, name: &str, value: &Value) -> Result<(), Obstacle> {
        let field = spelling::field(name, value, self.style);
        match last_field(map) {
            None => self.insert(map.value.start + 1, field),
            Some(last) if last.style == NodeStyle::Empty => {
                self.insert(last.key.start, format!("{field}, "));
            }
            Some(last) => {
                let gap = self
                    .text
                    .indent(last.key.start)
                    .map_or(" ".into(), |indent| {
                        format!("{}{indent}", self.text.line_break(last.key.start))
                    });
                self.insert(last.value.end, format!(",{gap}{field}"));
            }
        }
        // `[a: b]` has a map with no braces, to which a field can't be added.
        self.text
            .slice(map.value.clone())
            .starts_with('{')
            .then_some(())
            .ok_or(Obstacle::Layout)
    }

    fn add_to_block(
        &mut self,
        map: &Outline,
        before: Option<&Outline>,
        name: &str,
        value: &Value,
    ) -> Result<(), Obstacle> {
        let last = last_field(map).ok_or(Obstacle::Layout)?;
        let line_break = self.text.line_break(last.key.start);
        let mut indent = " ".repeat(self.text.column(last.key.start));
        let indent_step = indent
            .len()
            .checked_sub(self.text.column(map.key.start))
            .filter(|indent_step| *indent_step > 0)
            .unwrap_or(2);
        let (mut lines, mut name, mut value) = (Vec::new(), name, value);
        while let Some((inner, below)) = value
            .as_object()
            .filter(|map| map.len() == 1)
            .and_then(|map| map.iter().next())
        {
            lines.push(format!("{indent}{}:", spelling::text(name, self.style)));
            (name, value, indent) = (inner, below, indent + &" ".repeat(indent_step));
        }
        let moved = self
            .moved
            .filter(|_| !self.has_moved_comment)
            .and_then(|path| self.find(path).ok());
        let comment = moved.and_then(|(_, field)| self.text.comment_after(field));
        self.has_moved_comment |= comment.is_some();
        lines.push(format!(
            "{indent}{}{}",
            spelling::field(name, value, self.style),
            comment.unwrap_or_default()
        ));
        let lines = lines.join(line_break);
        // Insert directly after the field above, because any comments between the two belong to the lower
        // field.
        let above = before.and_then(|before| previous_sibling(map, before));
        match before.filter(|first| above.is_none() && self.text.indent(first.key.start).is_some())
        {
            Some(first) => self.insert(self.text.line_start(first.key.start), lines + line_break),
            None => self.insert(
                self.text.line_end(self.text.end(above.unwrap_or(last))),
                format!("{line_break}{lines}"),
            ),
        }
        Ok(())
    }

    fn rename(&mut self, path: &Path, name: &str) -> Result<(), Obstacle> {
        let (_, field) = self.find(path)?;
        let style = match self.text.slice(field.key.clone()).chars().next() {
            Some('"') => NodeStyle::DoubleQuoted,
            Some('\'') => NodeStyle::SingleQuoted,
            _ => NodeStyle::Plain,
        };
        self.put(field.key.clone(), spelling::text(name, style));
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> Result<(), Obstacle> {
        let (parent, field) = self.find(path)?;
        if field.has_anchor {
            return Err(Obstacle::Shared);
        }
        let (mut start, end) = (field.key.start, self.text.end(field));
        let later = parent.children.iter().map(|other| other.key.start);
        let next = later.filter(|next| *next > field.key.start).min();
        let (is_flow, empty) = match parent.style {
            NodeStyle::List { is_flow } => (is_flow, " []"),
            _ => (parent.style == NodeStyle::Map { is_flow: true }, " {}"),
        };
        if parent.style == (NodeStyle::List { is_flow: false }) {
            start = self
                .text
                .slice(0..start)
                .trim_end()
                .strip_suffix('-')
                .ok_or(Obstacle::Layout)?
                .len();
        }
        if is_flow || self.text.indent(start).is_none() {
            return match (previous_sibling(parent, field), next) {
                (_, Some(next)) => self.replace(start..next, ""),
                (Some(previous), None) => self.replace(previous.value.end..end, ""),
                (None, None) => self.replace(parent.value.clone(), empty.trim()),
            };
        }
        // A key with nothing below it is null. So if the parent loses its only child, write `{}` or `[]`.
        let is_refilled = |splice: &Splice| {
            (self.text.line_start(start)..=self.text.line_end(end)).contains(&splice.range.start)
        };
        if parent.children.len() == 1 && !self.splices.iter().any(is_refilled) {
            self.insert(self.text.after_colon(parent)?, empty);
        }
        let is_comment_moved = self.has_moved_comment && self.moved == Some(path);
        match self.text.comment_after(field) {
            Some(comment) if !is_comment_moved => self.replace(
                start..self.text.line_end(end) - comment.trim_start().len(),
                "",
            ),
            _ if self.text.slice(start..end).contains('#') => Err(Obstacle::Comment),
            _ => {
                self.put(self.text.whole_lines(start..end), "");
                Ok(())
            }
        }
    }

    /// The deepest node on the path that exists, and the rest of the path.
    fn follow<'p>(
        &self,
        mut path: &'p [Segment],
    ) -> Result<(&'a Outline, &'p [Segment]), Obstacle> {
        let mut node = self.root;
        loop {
            if node.has_anchor || node.style == NodeStyle::Alias {
                return Err(Obstacle::Shared);
            }
            let Some((first, rest)) = path.split_first() else {
                return Ok((node, path));
            };
            match node.child(&meaning::name(first)) {
                Some(child) => (node, path) = (child, rest),
                None if node.child("<<").is_some() => return Err(Obstacle::Shared),
                None => return Ok((node, path)),
            }
        }
    }

    /// Finds a field that is to be renamed or removed. Returns its parent, then the field.
    fn find(&self, path: &Path) -> Result<(&'a Outline, &'a Outline), Obstacle> {
        let (last, above) = path.segments().split_last().ok_or(Obstacle::Layout)?;
        match self.follow(above)? {
            (parent, _) if parent.child("<<").is_some() => Err(Obstacle::Shared),
            (parent, []) => match parent.child(&meaning::name(last)) {
                Some(field) if field.key_has_anchor => Err(Obstacle::Shared),
                field => Ok((parent, field.ok_or(Obstacle::Layout)?)),
            },
            _ => Err(Obstacle::Layout),
        }
    }

    fn put(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.splices.push(Splice {
            range,
            text: text.into(),
        });
    }

    fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.put(at..at, text);
    }

    /// As [`Self::put`], for a range that may span several scalars. Fails if a comment between them would
    /// be lost.
    fn replace(&mut self, range: Range<usize>, text: impl Into<String>) -> Result<(), Obstacle> {
        if self.text.slice(range.clone()).contains('#') {
            return Err(Obstacle::Comment);
        }
        self.put(range, text);
        Ok(())
    }
}

fn last_field(map: &Outline) -> Option<&Outline> {
    map.children.iter().max_by_key(|field| field.key.start)
}

fn previous_sibling<'a>(parent: &'a Outline, child: &Outline) -> Option<&'a Outline> {
    let earlier = parent
        .children
        .iter()
        .filter(|other| other.key.start < child.key.start);
    earlier.max_by_key(|other| other.key.start)
}
