//! A field that was left out when its object was read.

use std::fmt;

use mem_dbg::MemSize;

use super::path::Path;

#[derive(Clone, Debug, PartialEq, MemSize)]
pub struct UnreadableField {
    pub path: Path,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, MemSize)]
pub enum Reason {
    /// Holds the decoder's message.
    WrongType(String),
    /// The object has too many values, and this is one of its long lists or maps.
    TooLarge,
    /// In a file, another tool has yet to fill in a value that the field depends on.
    Placeholder,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WrongType(message) => message,
            Self::TooLarge => "the object is too large",
            Self::Placeholder => "it has a placeholder",
        })
    }
}
