//! Patterns for paths, in the syntax of `.gitignore`.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Clone)]
pub struct Globs {
    /// The absolute path of the folder that the patterns are relative to.
    root: PathBuf,
    patterns: Gitignore,
}

impl Globs {
    pub fn new(root: &Path, patterns: &[String]) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        for pattern in patterns {
            // A shell completes a path with `./`, which would match nothing.
            let anchored = pattern.strip_prefix("./").map(|rest| format!("/{rest}"));
            builder.add_line(None, anchored.as_ref().unwrap_or(pattern))?;
        }
        Ok(Self {
            root: super::files::real_path(root),
            patterns: builder.build()?,
        })
    }

    /// The same patterns, relative to another folder.
    pub(super) fn in_folder(&self, root: &Path) -> Self {
        Self {
            root: super::files::real_path(root),
            patterns: self.patterns.clone(),
        }
    }

    /// Whether a pattern matches the file, or a folder above it.
    pub fn cover(&self, file: &Path) -> bool {
        self.verdict_within(&super::files::located(file)) == Some(true)
    }

    /// `Some(false)` if a pattern that starts with `!` matches. `path` must be [located](super::files::located).
    pub(super) fn verdict(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let relative = path.strip_prefix(&self.root).ok()?;
        let found = self.patterns.matched(relative, is_folder);
        (!found.is_none() && path != self.root).then(|| found.is_ignore())
    }

    /// As [`Self::verdict`], for the file or else the nearest folder above it that has one.
    pub(super) fn verdict_within(&self, file: &Path) -> Option<bool> {
        file.ancestors()
            .find_map(|path| self.verdict(path, path != file))
    }
}
