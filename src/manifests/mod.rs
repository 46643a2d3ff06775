//! Reads manifests as kubectl does, and knows where each field is in its file.
//!
//! A parsed tree takes about fifty times the memory of its text. So an object is kept as compact JSON, and
//! only [some](parsed) are also kept parsed.

mod comments;
mod document;
mod edit;
mod files;
mod globs;
mod heading;
mod kustomize;
mod locate;
mod manifest;
mod mistyped;
mod object;
mod obstacle;
mod origin;
mod outline;
mod parsed;
mod placeholder;
mod reader;
mod scan;
mod schema;
mod source;
mod split;
mod store;
mod unchecked;
mod unpack;

use std::{fmt::Display, path::PathBuf};

pub use self::{
    document::Document,
    edit::{Change, Drafts, Fix, Splice, plan},
    files::{Filter, folder_of, is_inside, real_path, repository_of},
    globs::Globs,
    locate::{FieldRef, locate},
    manifest::Manifest,
    placeholder::{
        has_placeholder, has_placeholder_at, may_have_placeholder, with_replicas_filled,
    },
    reader::{Builds, Input, Reader},
    schema::Schemas,
    source::{Placement, Position, read_settings},
    store::ManifestStore,
};
use crate::text;

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {problem}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    file: String,
    line: Option<usize>,
    problem: String,
    /// Whether the text isn't YAML or JSON at all.
    is_syntax: bool,
}

/// Reads files, folders and `-`, in the order given. Fails if a file that may concern Fluid can't be read as it is.
pub fn read(paths: &[PathBuf], default_namespace: &str) -> Result<Vec<Manifest>, Error> {
    let input = Reader::new(Some(default_namespace)).read(paths, &Filter::default())?;
    match input.unchecked.first() {
        Some((mention, what)) => Err(mention.error(what)),
        None => Ok(input.manifests),
    }
}

impl Error {
    fn new(file: impl Display, line: Option<usize>, problem: impl Display) -> Self {
        Self {
            file: text::one_line(&file.to_string()),
            line,
            problem: text::one_line(&text::cut(&problem.to_string(), 400)),
            is_syntax: false,
        }
    }
}
