//! Decides whether an edit is right in every kustomize build that uses its file.
//!
//! An overlay is often outside the given paths. So this searches the file's whole git repository. Without
//! one, it searches the working folder or else the given path, and can't rule out an overlay next to that.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
};

use ignore::DirEntry;

use crate::{
    fluid::Edit,
    manifests::{
        Manifest, Placement,
        files::{self, Target, real_path, repository_of},
        kustomize::{
            BuildNamespace, Kustomizations, PatchedFields, has_kustomization, is_kustomization,
        },
        obstacle::Obstacle,
    },
};

/// Keeps what it has read, because a run may have a fix in each of many files.
#[derive(Default)]
pub struct Overlays {
    /// By the folder that was searched.
    kustomizations: HashMap<PathBuf, Kustomizations>,
    /// By the kustomization's folder.
    patched: HashMap<PathBuf, PatchedFields>,
}

impl Overlays {
    pub fn allow(&mut self, manifest: &Manifest, edits: &[Edit]) -> Result<(), Obstacle> {
        let Target {
            real_path: file,
            given,
        } = manifest.source.target.as_ref().map_err(|o| *o)?;
        let repository = repository_of(file);
        let is_kustomized = || file.ancestors().any(has_kustomization);
        let working = env::current_dir().map(|folder| real_path(&folder));
        let searched = match (repository, working) {
            (Some(root), _) => root.into(),
            (_, Ok(working)) if given.starts_with(&working) && is_kustomized() => working,
            _ => given.clone(),
        };
        let kustomizations =
            (self.kustomizations.entry(searched.clone())).or_insert_with(|| search(&searched));
        let changing = kustomizations.that_change(file).ok_or(Obstacle::Patched)?;
        if kustomizations.that_patches_with(file).is_some() {
            return Err(Obstacle::Patched);
        }
        let heading = manifest.heading();

        let new_namespace = edits.iter().find_map(|edit| match edit {
            Edit::Set(path, value) if path.names().last() == Some("namespace") => value.as_str(),
            _ => None,
        });
        if let Some(name) = new_namespace {
            let new = BuildNamespace::Set(name.into());
            // A base may be applied by itself too, so it must have this namespace without any overlay.
            let mut listing = kustomizations.that_list(file).peekable();
            let is_imposed =
                listing.peek().is_some() && listing.all(|(_, folder)| folder.namespace() == new);
            let is_stated = heading.namespace == name
                || heading.namespace.is_empty()
                    && manifest.source.placement == Placement::Given(name.into());
            let is_moved = changing
                .iter()
                .any(|(_, folder)| ![&BuildNamespace::Unset, &new].contains(&&folder.namespace()));
            match (is_imposed || is_stated, changing.is_empty()) {
                (true, _) if !is_moved => {}
                (_, true) => return Err(Obstacle::Namespace),
                (_, false) => return Err(Obstacle::Moved),
            }
        }

        let fields = edits.iter().flat_map(|edit| match edit {
            Edit::Set(path, _) | Edit::Remove(path) => vec![path.clone()],
            Edit::Rename(path, name) => vec![path.clone(), path.parent().key(name)],
        });
        let fields: Vec<_> = fields.collect();
        for (path, folder) in &changing {
            let patched = (self.patched.entry(path.into()))
                .or_insert_with(|| PatchedFields::of(path, folder));
            if (fields.iter()).any(|field| patched.has(&heading.kind, field.names())) {
                return Err(Obstacle::Patched);
            }
            if new_namespace.is_some() && patched.moves(&heading.kind) {
                return Err(Obstacle::Moved);
            }
        }

        // A fix that moves a value, or copies the namespace, is wrong wherever an overlay changes that value.
        let may_have_others = repository.is_none()
            && (changing.iter()).any(|(folder, _)| searched.starts_with(folder));
        if may_have_others && (new_namespace.is_some() || edits.len() > 1) {
            return Err(Obstacle::UnseenOverlays);
        }
        Ok(())
    }
}

fn search(folder: &Path) -> Kustomizations {
    let entries = files::walker(folder, true).build().flatten();
    let files = entries.map(DirEntry::into_path);
    let files = files.filter(|file| is_kustomization(file) || file == folder);
    Kustomizations::around(files.collect::<Vec<_>>().iter().map(PathBuf::as_path))
}
