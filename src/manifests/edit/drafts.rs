//! The edited files, until they are saved or shown.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
    sync::Arc,
};

use tempfile::TempPath;

use super::{Splice, spliced};
use crate::manifests::{
    Error, Manifest, files::folder_of, scan::AliasAllowance, source::SourceFile, unpack::unpack,
};
use crate::text;

/// Each file as it was read, and as it is now.
#[derive(Default)]
pub struct Drafts(BTreeMap<PathBuf, [Arc<SourceFile>; 2]>);

/// A file's bytes before and after its fixes.
pub struct Change<'a> {
    /// The path by which the file was found.
    pub name: &'a str,
    pub real_path: &'a Path,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

impl Drafts {
    /// Applies the splices to the drafts, and returns the input's manifests as they are afterwards.
    pub fn edit<'a>(
        &mut self,
        input: &[Manifest],
        splices: impl Iterator<Item = (&'a Manifest, &'a Splice)>,
    ) -> Result<Vec<Manifest>, Error> {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for (manifest, splice) in splices {
            if let Ok(target) = &manifest.source.target {
                by_file.entry(&target.real_path).or_default().push(splice);
            }
        }
        let mut edited = Vec::with_capacity(input.len());
        for manifests in input.chunk_by(|a, b| Arc::ptr_eq(&a.source, &b.source)) {
            let draft = manifests.first().and_then(|Manifest { source, .. }| {
                let file = &source.target.as_ref().ok()?.real_path;
                Some((source, by_file.remove_entry(file)?))
            });
            let Some((old, (file, splices))) = draft else {
                edited.extend_from_slice(manifests);
                continue;
            };
            let text = spliced(&old.text, 0..old.text.len(), splices);
            let new = Arc::new(old.with(text.ok_or_else(|| old.error(0, "two fixes overlap"))?));
            edited.extend(unpack(&new, &mut AliasAllowance::unlimited())?);
            let [_, latest] = self
                .0
                .entry(file.clone())
                .or_insert_with(|| [old, old].map(Arc::clone));
            *latest = new;
        }
        Ok(edited)
    }

    pub fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        self.0.iter().map(|(real_path, [old, new])| Change {
            name: &old.name,
            real_path,
            old: old.bytes(),
            new: new.bytes(),
        })
    }

    /// Writes every file's replacement before it replaces any, so that a failure almost always leaves all of
    /// them as they were.
    pub fn save(&self) -> Result<(), Error> {
        let replacements = self.changes().map(|change| match change.write_beside() {
            Ok(replacement) => Ok((change.name, change.real_path, replacement)),
            Err(error) => Err(failure(change.name, &error, &[])),
        });
        let mut replaced = Vec::new();
        for (name, file, replacement) in replacements.collect::<Result<Vec<_>, _>>()? {
            (replacement.persist(file))
                .map_err(|failed| failure(name, &failed.error, &replaced))?;
            replaced.push(name);
        }
        Ok(())
    }
}

impl Change<'_> {
    /// Writes the new bytes to a temporary file. Fails if the file no longer has the old ones.
    fn write_beside(&self) -> io::Result<TempPath> {
        if fs::read(self.real_path)? != self.old {
            return Err(io::Error::other("the file has changed since it was read"));
        }
        let metadata = fs::metadata(self.real_path)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder_of(self.real_path))?;
        draft.write_all(&self.new)?;
        // Keep the file's owner. This can fail unless the command runs as root, as it may in a container, but
        // only then does it matter.
        fchown(&draft, Some(metadata.uid()), Some(metadata.gid())).ok();
        draft.as_file().set_permissions(metadata.permissions())?;
        draft.as_file().sync_all()?;
        Ok(draft.into_temp_path())
    }
}

fn failure(name: &str, error: &io::Error, replaced: &[&str]) -> Error {
    let outcome = match replaced {
        [] => "No file was changed".into(),
        _ => format!("Only these files were changed: {}", text::list(replaced)),
    };
    let problem = format!("the fixes couldn't be written: {error}. {outcome}");
    Error::new(name, None, problem)
}
