//! A first pass over YAML, which expands no alias. It finds the documents, and refuses a file that
//! would be too large or too deep once expanded.

use std::{collections::HashMap, ops::Range};

use serde_saphyr::granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle};

const MAX_DEPTH: usize = 64;
/// The most keys and values in one object. Kubernetes stores nothing that large, and stopping here saves
/// reading the rest.
const MAX_NODES: usize = 500_000;
/// About what a value's punctuation takes in JSON.
const NODE_BYTES: usize = 4;
/// Aliases may copy this much, and [`BYTES_PER_BYTE`] more for each byte of input.
const FREE_BYTES: usize = 512 << 10;
const BYTES_PER_BYTE: usize = 10;

pub const TOO_MANY_VALUES: &str = "this object has too many values to check; split it";

/// How many more bytes YAML aliases may copy in this run.
pub struct AliasAllowance(usize);

impl Default for AliasAllowance {
    fn default() -> Self {
        Self(FREE_BYTES)
    }
}

impl AliasAllowance {
    /// For a text that has been read once already.
    pub fn unlimited() -> Self {
        Self(usize::MAX)
    }
}

/// Where one document is in its file.
pub struct Extent {
    pub range: Range<usize>,
    /// The offsets of scalars such as `12e4567`. They overflow a float, so kubectl reads them as text.
    pub overflows: Vec<usize>,
}

pub struct ScanError {
    pub offset: usize,
    pub problem: String,
    pub cause: Cause,
}

#[derive(Clone, Copy)]
pub enum Cause {
    Syntax,
    UnseparatedComment,
    /// The text is valid, but too large or too deep.
    Limit,
}

/// A value's size once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    depth: usize,
}

/// A mapping or sequence that has yet to end.
struct OpenCollection {
    anchor: usize,
    size: Size,
    /// Whether the next value is a key. `None` in a sequence.
    is_at_key: Option<bool>,
}

struct Scan<'a> {
    allowance: &'a mut AliasAllowance,
    anchors: HashMap<usize, Size>,
    open: Vec<OpenCollection>,
    /// Whether the document's last key was `items`, each of which is an object of its own.
    is_in_items: bool,
    /// How many nodes the current object has so far.
    nodes: usize,
}

pub fn offset(marker: Marker) -> usize {
    marker.byte_offset().unwrap_or_default()
}

pub fn documents(text: &str, allowance: &mut AliasAllowance) -> Result<Vec<Extent>, ScanError> {
    allowance.0 = allowance
        .0
        .saturating_add(text.len().saturating_mul(BYTES_PER_BYTE));
    let mut scan = Scan {
        allowance,
        anchors: HashMap::new(),
        open: Vec::new(),
        is_in_items: false,
        nodes: 0,
    };
    let mut documents = Vec::<Extent>::new();
    for event in Parser::new_from_str(text) {
        let (event, location) = event.map_err(|error| ScanError {
            offset: offset(*error.marker()),
            problem: format!("this isn't valid YAML: {}", error.info()),
            cause: match error.kind() {
                ErrorKind::CommentNotSeparated => Cause::UnseparatedComment,
                _ => Cause::Syntax,
            },
        })?;
        let at = offset(location.start);
        match (&event, documents.last_mut()) {
            (Event::DocumentStart { .. }, previous) => {
                // A document's first line may be indented, so start at the beginning of that line.
                let before = text.get(..at).unwrap_or_default();
                let line = before.rfind(['\r', '\n']).map_or(0, |end| end + 1);
                let start = previous.map_or(0, |previous| {
                    previous.range.end = line;
                    line
                });
                documents.push(Extent {
                    range: start..text.len(),
                    overflows: Vec::new(),
                });
                scan.anchors.clear();
            }
            (
                Event::Scalar {
                    value,
                    style: ScalarStyle::Plain { .. },
                    tag: None,
                    ..
                },
                Some(document),
            ) if value.parse().is_ok_and(f64::is_infinite) => {
                document.overflows.push(at);
            }
            _ => {}
        }
        let failure = |cause, problem: &str| ScanError {
            offset: at,
            problem: problem.into(),
            cause,
        };
        if scan.is_at_key()
            && matches!(
                event,
                Event::MappingStart { .. } | Event::SequenceStart { .. }
            )
        {
            let problem = "a field's name must be text, not a map or a list";
            return Err(failure(Cause::Syntax, problem));
        }
        (scan.count(&event).and_then(|()| scan.measure(&event)))
            .map_err(|problem| failure(Cause::Limit, problem))?;
    }
    Ok(documents)
}

impl Scan<'_> {
    fn is_at_key(&self) -> bool {
        (self.open.last()).is_some_and(|open| open.is_at_key == Some(true))
    }

    fn count(&mut self, event: &Event<'_>) -> Result<(), &'static str> {
        match (self.open.len(), event) {
            (0, _) => (self.nodes, self.is_in_items) = (0, false),
            (1, Event::Scalar { value, .. }) if self.is_at_key() => {
                self.is_in_items = value == "items";
            }
            (2, _) if self.is_in_items => self.nodes = 0,
            _ => self.nodes += usize::from(event.is_node()),
        }
        (self.nodes <= MAX_NODES)
            .then_some(())
            .ok_or(TOO_MANY_VALUES)
    }

    fn measure(&mut self, event: &Event<'_>) -> Result<(), &'static str> {
        let (anchor, size) = match *event {
            Event::Scalar {
                ref value,
                anchor_id,
                ..
            } => (
                anchor_id,
                Size {
                    bytes: NODE_BYTES + value.len(),
                    depth: 0,
                },
            ),
            Event::Alias { anchor_id, .. } => {
                let size = self.anchors.get(&anchor_id).copied();
                let size = size.ok_or(
                    "this alias refers to a value that contains it, or to another document",
                )?;
                self.spend(size)?;
                (0, size)
            }
            Event::MappingStart { anchor_id, .. } | Event::SequenceStart { anchor_id, .. } => {
                self.open.push(OpenCollection {
                    anchor: anchor_id,
                    size: Size {
                        bytes: NODE_BYTES,
                        depth: 1,
                    },
                    is_at_key: matches!(event, Event::MappingStart { .. }).then_some(true),
                });
                return Ok(());
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self
                .open
                .pop()
                .map(|open| (open.anchor, open.size))
                .unwrap_or_default(),
            _ => return Ok(()),
        };
        if self.open.len() + size.depth > MAX_DEPTH {
            return Err("values are nested more than 64 levels deep");
        }
        if anchor != 0 {
            // The parser keeps a copy of each anchored value.
            self.spend(size)?;
            self.anchors.insert(anchor, size);
        }
        if let Some(parent) = self.open.last_mut() {
            parent.size.bytes += size.bytes;
            parent.size.depth = parent.size.depth.max(size.depth + 1);
            parent.is_at_key = parent.is_at_key.map(|was_at_key| !was_at_key);
        }
        Ok(())
    }

    fn spend(&mut self, size: Size) -> Result<(), &'static str> {
        self.allowance.0 = self.allowance.0.checked_sub(size.bytes).ok_or(
            "YAML aliases expand the input to more than ten times its size; use fewer of them, and don't nest them",
        )?;
        Ok(())
    }
}
