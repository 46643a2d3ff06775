//! Where each value of a document is in its file. The document is parsed again to find this out, so a
//! document with no findings doesn't pay for it.

use std::{borrow::Cow, ops::Range};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::{Manifest, scan::offset};
use crate::k8s::size::MAX_VALUES;

/// The most values of one object whose positions are kept. A field past this limit is located at its
/// parent.
const MAX_NODES: usize = 2 * MAX_VALUES;

/// Where a value is in its file.
pub(super) struct Outline {
    /// Its key, if it is in a map.
    pub name: Box<str>,
    /// Where its key is. If it has no key, this is an empty range at the start of the value.
    pub key: Range<usize>,
    pub value: Range<usize>,
    pub style: NodeStyle,
    pub has_anchor: bool,
    pub key_has_anchor: bool,
    /// A list's entries are in their order. A map's fields are sorted by name.
    pub children: Box<[Outline]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NodeStyle {
    /// A key with nothing after it.
    Empty,
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// Text below `|` or `>`.
    BlockScalar,
    Alias,
    Map {
        is_flow: bool,
    },
    List {
        is_flow: bool,
    },
}

type Spanned<'a> = (Event<'a>, Range<usize>);
type Events<'a, 'b> = &'b mut dyn Iterator<Item = Spanned<'a>>;

/// Calls `visit` with each target and the outline of its manifest. The targets must be in one document, in
/// its order.
pub(super) fn visit_each<T>(
    targets: &[T],
    manifest_of: impl Fn(&T) -> &Manifest,
    mut visit: impl FnMut(&T, Option<&Outline>),
) {
    let Some(manifest) = targets.first().map(&manifest_of) else {
        return;
    };
    let start = manifest.document.start;
    // JSON allows control characters that YAML doesn't. Replace them byte for byte, so that offsets don't
    // change.
    let text = manifest.source.parsable(manifest.document.clone());
    let mut printable = Cow::Borrowed(text);
    for (index, control) in text.match_indices(|c: char| c > '~' && c.is_control()) {
        printable
            .to_mut()
            .replace_range(index..index + control.len(), &"?".repeat(control.len()));
    }
    let events = &mut Parser::new_from_str(&printable)
        .map_while(Result::ok)
        .filter(|(event, _)| {
            event.is_node() || matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. })
        })
        .map(|(event, span)| (event, start + offset(span.start)..start + offset(span.end)));
    let has_nodes = manifest.item.is_none() || enter_items(events).is_some();
    let (mut outline, mut next) = (None, 0);
    for target in targets {
        while has_nodes && next <= manifest_of(target).item.unwrap_or_default() {
            (outline, next) = (Outline::next(events, MAX_NODES), next + 1);
        }
        visit(target, outline.as_ref());
    }
}

/// Reads a List up to its first item.
fn enter_items(events: Events<'_, '_>) -> Option<()> {
    events.next()?;
    while name_of(&events.next()?.0) != "items" {
        Outline::next(events, 0)?;
    }
    matches!(events.next()?.0, Event::SequenceStart { .. }).then_some(())
}

fn name_of<'a>(key: &'a Event<'_>) -> &'a str {
    match key {
        Event::Scalar { value, .. } => value,
        _ => "",
    }
}

impl Outline {
    fn next(events: Events<'_, '_>, mut nodes_left: usize) -> Option<Self> {
        Self::read(events.next()?, events, &mut nodes_left)
    }

    /// Reads the value that starts with this event. `None` if the event ends the parent instead.
    fn read(
        (event, span): Spanned<'_>,
        events: Events<'_, '_>,
        nodes_left: &mut usize,
    ) -> Option<Self> {
        let (style, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let style = match style {
                    ScalarStyle::Plain { implicit, .. } if implicit || value.is_empty() => {
                        NodeStyle::Empty
                    }
                    ScalarStyle::Plain { .. } => NodeStyle::Plain,
                    ScalarStyle::SingleQuoted { .. } => NodeStyle::SingleQuoted,
                    ScalarStyle::DoubleQuoted { .. } => NodeStyle::DoubleQuoted,
                    _ => NodeStyle::BlockScalar,
                };
                (style, anchor_id)
            }
            Event::Alias { .. } => (NodeStyle::Alias, 0),
            Event::MappingStart {
                style, anchor_id, ..
            } => (
                NodeStyle::Map {
                    is_flow: style == StructureStyle::Flow,
                },
                anchor_id,
            ),
            Event::SequenceStart {
                style, anchor_id, ..
            } => (
                NodeStyle::List {
                    is_flow: style == StructureStyle::Flow,
                },
                anchor_id,
            ),
            _ => return None,
        };
        let (mut value, mut children) = (span, Vec::new());
        while let NodeStyle::Map { is_flow } | NodeStyle::List { is_flow } = style {
            let (first, span) = events.next()?;
            if !first.is_node() {
                if is_flow {
                    value.end = span.start + 1;
                }
                break;
            }
            let is_kept = *nodes_left > 0;
            *nodes_left = nodes_left.saturating_sub(1);
            let child = if matches!(style, NodeStyle::Map { .. }) {
                Self::read(events.next()?, events, nodes_left)?.named(&first, span)
            } else {
                Self::read((first, span), events, nodes_left)?
            };
            value.end = child.value.end;
            children.extend(is_kept.then_some(child));
        }
        children.sort_by(|a: &Self, b| a.name.cmp(&b.name));
        Some(Self {
            name: Box::default(),
            key: value.start..value.start,
            value,
            style,
            has_anchor: anchor != 0,
            key_has_anchor: false,
            children: children.into(),
        })
    }

    fn named(mut self, name: &Event<'_>, key: Range<usize>) -> Self {
        if self.style == NodeStyle::Empty {
            self.value = key.end..key.end;
        }
        Self {
            name: name_of(name).into(),
            key_has_anchor: matches!(name, Event::Scalar { anchor_id: 1.., .. }),
            key,
            ..self
        }
    }

    /// A map's field by its name, or a list's entry by its index. If a field is repeated, the last one
    /// counts.
    pub fn child(&self, name: &str) -> Option<&Self> {
        if matches!(self.style, NodeStyle::List { .. }) {
            return self.children.get(name.parse::<usize>().ok()?);
        }
        let after = self.children.partition_point(|child| *child.name <= *name);
        let last = self.children.get(after.checked_sub(1)?);
        last.filter(|child| *child.name == *name)
    }
}
