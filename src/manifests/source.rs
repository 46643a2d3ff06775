//! The text of one file, and positions in it.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
    sync::{Arc, OnceLock},
};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use serde::de::DeserializeOwned;

use super::{Error, comments, files::Target, obstacle::Obstacle, parsed::ParsedObjects};

const MAX_FILE_MIB: usize = 128;
const MAX_BYTES: usize = MAX_FILE_MIB << 20;
const CHECKPOINT_BYTES: usize = 1024;
/// How much of a line is quoted on each side of a field. Minified JSON is all one line.
const EXCERPT_BYTES: usize = 120;

pub struct SourceFile {
    pub name: String,
    pub text: String,
    pub placement: Placement,
    /// Where to write fixes, or why they can't be written.
    pub target: Result<Target, Obstacle>,
    /// Whether the text is what kustomize built from the file of this name.
    pub is_built: bool,
    /// Shared by the files of a run.
    pub parsed: Arc<ParsedObjects>,
    /// Why the bytes can't be parsed. The text then only serves to tell whether they concern Fluid.
    defect: Option<Defect>,
    /// The text for the parser, if it needs to be different. See [`comments`].
    without_comments: OnceLock<String>,
    /// The encoding, if the file has a byte order mark.
    bom_encoding: Option<&'static Encoding>,
    /// The position at every [`CHECKPOINT_BYTES`], so that finding a position doesn't count from the start
    /// of the file.
    checkpoints: OnceLock<Vec<Position>>,
}

#[derive(Clone, Copy)]
enum Defect {
    TooLarge,
    /// Holds the offset of the first character that couldn't be decoded.
    Encoding(usize),
}

/// Which namespace a file's objects are applied in.
#[derive(Clone, PartialEq)]
pub enum Placement {
    /// An object that names no namespace is assumed to be in `default`.
    Assumed,
    /// An object that names no namespace is in this one, which the user gave.
    Given(Arc<str>),
    /// A kustomization puts every object in this namespace, even an object that names another.
    Imposed(Arc<str>),
    /// The file's kustomizations don't settle the namespace of an object that names none.
    Unknown,
}

impl Placement {
    /// Stands for a namespace that is [unknown](Self::Unknown).
    pub const UNKNOWN_NAMESPACE: &str = "?";

    pub(super) fn namespace<'a>(&'a self, written_namespace: &'a str) -> &'a str {
        match self {
            Self::Imposed(namespace) => namespace,
            _ if !written_namespace.is_empty() => written_namespace,
            Self::Given(namespace) => namespace,
            Self::Assumed => "default",
            Self::Unknown => Self::UNKNOWN_NAMESPACE,
        }
    }
}

/// Both count from 1, and the column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    const START: Self = Self { line: 1, column: 1 };

    fn after(self, bytes: &[u8]) -> Self {
        bytes
            .iter()
            .fold(self, |Self { line, column }, byte| match byte {
                b'\n' => Self {
                    line: line + 1,
                    column: 1,
                },
                // A UTF-8 continuation byte doesn't start a new character.
                0x80..0xc0 => Self { line, column },
                _ => Self {
                    line,
                    column: column + 1,
                },
            })
    }
}

impl SourceFile {
    pub fn read(
        path: &Path,
        placement: Placement,
        target: Result<Target, Obstacle>,
    ) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        let mut fill =
            |from: &mut dyn Read| from.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        let result = if path == Path::new("-") {
            fill(&mut io::stdin())
        } else {
            File::open(path).and_then(|mut file| fill(&mut file))
        };
        let source = Self {
            placement,
            target,
            ..Self::decode(path, &bytes)
        };
        result.map_err(|error| Error::new(&source.name, None, error))?;
        Ok(source)
    }

    pub fn built(kustomization: &Path, output: &[u8], placement: Placement) -> Self {
        Self {
            placement,
            is_built: true,
            ..Self::decode(kustomization, output)
        }
    }

    pub fn empty(path: &Path) -> Self {
        Self::decode(path, b"")
    }

    fn decode(path: &Path, bytes: &[u8]) -> Self {
        // A byte order mark selects UTF-16.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let is_undecoded = |c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER;
        let defect = (bytes.len() > MAX_BYTES).then_some(Defect::TooLarge);
        Self {
            name: match path.to_string_lossy() {
                name if name == "-" => "<stdin>".into(),
                name => name.into(),
            },
            defect: defect.or_else(|| text.find(is_undecoded).map(Defect::Encoding)),
            text: text.into_owned(),
            placement: Placement::Assumed,
            target: Err(Obstacle::NoFile),
            is_built: false,
            parsed: Arc::default(),
            bom_encoding: Encoding::for_bom(bytes).map(|(encoding, _)| encoding),
            without_comments: OnceLock::new(),
            checkpoints: OnceLock::new(),
        }
    }

    /// The same file with another text.
    pub fn with(&self, text: String) -> Self {
        Self {
            name: self.name.clone(),
            text,
            placement: self.placement.clone(),
            target: self.target.clone(),
            parsed: Arc::clone(&self.parsed),
            without_comments: OnceLock::new(),
            checkpoints: OnceLock::new(),
            ..*self
        }
    }

    /// Fails if the bytes can't be parsed, whatever they say.
    pub fn check_decoded(&self) -> Result<(), Error> {
        match self.defect {
            None => Ok(()),
            Some(Defect::TooLarge) => {
                let problem = format!("the file is larger than {MAX_FILE_MIB} MiB; split it");
                Err(Error::new(&self.name, None, problem))
            }
            Some(Defect::Encoding(offset)) => {
                Err(self.error(offset, "this line isn't UTF-8 text; save the file as UTF-8"))
            }
        }
    }

    /// Whether the text came from a pipe or a program, not from a file.
    pub fn is_stream(&self) -> bool {
        matches!(self.target, Err(Obstacle::NoFile))
    }

    /// From now on, [`Self::parsable`] has no comment that the parser would refuse.
    pub fn blank_comments(&self) {
        (self.without_comments).get_or_init(|| comments::blanked(&self.text));
    }

    /// A part of the text, for the parser.
    pub fn parsable(&self, range: Range<usize>) -> &str {
        let text = self.without_comments.get().unwrap_or(&self.text);
        text.get(range).unwrap_or_default()
    }

    /// The text in the file's encoding.
    pub fn bytes(&self) -> Vec<u8> {
        let text = [self.bom_encoding.map_or("", |_| "\u{feff}"), &self.text].concat();
        match self.bom_encoding {
            Some(encoding) if encoding == UTF_16LE => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some(encoding) if encoding == UTF_16BE => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            _ => text.into_bytes(),
        }
    }

    pub fn error(&self, offset: usize, problem: impl Display) -> Error {
        let line = (!self.is_built).then(|| self.position(offset).line);
        Error::new(&self.name, line, problem)
    }

    pub fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    /// What kustomize has built isn't in the file, so all of it is placed at the file's start.
    pub fn position(&self, offset: usize) -> Position {
        if self.is_built {
            return Position::START;
        }
        let bytes = self.text.as_bytes();
        let checkpoints = self.checkpoints.get_or_init(|| {
            let ends = bytes
                .chunks(CHECKPOINT_BYTES)
                .scan(Position::START, |position, chunk| {
                    *position = position.after(chunk);
                    Some(*position)
                });
            [Position::START].into_iter().chain(ends).collect()
        });
        let index = offset / CHECKPOINT_BYTES;
        let checkpoint = checkpoints.get(index).unwrap_or(&Position::START);
        checkpoint.after(
            bytes
                .get(index * CHECKPOINT_BYTES..offset)
                .unwrap_or_default(),
        )
    }

    /// The line on which `span` starts, as the text before the span, in it and after it.
    pub fn excerpt(&self, span: &Range<usize>) -> [&str; 3] {
        let char_boundary = |offset: usize| self.text.floor_char_boundary(offset);
        let start = char_boundary(span.start);
        let before = self.slice(char_boundary(start.saturating_sub(EXCERPT_BYTES))..start);
        let rest = self.slice(start..char_boundary(start + EXCERPT_BYTES));
        let rest = rest.split(['\r', '\n']).next().unwrap_or_default();
        let (within, after) = rest.split_at_checked(span.len()).unwrap_or((rest, ""));
        [
            before.rsplit('\n').next().unwrap_or_default(),
            within,
            after,
        ]
    }
}

/// Reads a YAML file that configures a tool. An empty file gives the defaults.
pub fn read_settings<T: DeserializeOwned + Default>(file: &Path) -> Result<T, Error> {
    const MAX_VALUES: usize = 500_000;
    let source = SourceFile::read(file, Placement::Assumed, Err(Obstacle::NoFile))?;
    source.check_decoded()?;
    source.blank_comments();
    let options = crate::k8s::decode::options(MAX_VALUES, 16 * MAX_VALUES);
    let text = source.parsable(0..source.text.len());
    let settings: Result<Option<T>, _> = serde_saphyr::from_str_with_options(text, options);
    (settings.map(Option::unwrap_or_default)).map_err(|error| Error::new(&source.name, None, error))
}
