//! Decides whether an edit is right in every kustomize build that uses its file.
//!
//! An overlay is often outside the given paths. So this searches the file's whole git repository. Without
//! one, it searches the working folder or else the given path, and can't rule out an overlay next to that.

use std::{
    collections::{HashMap, HashSet},
    env,
    path::{Path, PathBuf},
};

use ignore::{DirEntry, WalkBuilder};

use crate::{
    fluid::Edit,
    manifests::{
        Manifest, Placement,
        files::{Target, real_path, repository_of},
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
    /// By the folder that was searched, and the folders that list the file.
    usages: HashMap<(PathBuf, Vec<PathBuf>), Option<Usage>>,
}

/// What the kustomizations that use a file do to its objects.
#[derive(Default)]
struct Usage {
    patched: PatchedFields,
    /// The namespaces that those which list the file set. Empty if there are none.
    own_namespaces: HashSet<BuildNamespace>,
    /// The namespaces that any of them sets.
    namespaces: HashSet<BuildNamespace>,
    /// Whether there may be overlays outside the folder that was searched.
    may_be_incomplete: bool,
}

impl Overlays {
    pub fn allow(&mut self, manifest: &Manifest, edits: &[Edit]) -> Result<(), Obstacle> {
        let target = manifest
            .source
            .target
            .as_ref()
            .map_err(|obstacle| *obstacle)?;
        let usage = self.usage(target).ok_or(Obstacle::Patched)?;
        let new_namespace = edits.iter().find_map(|edit| match edit {
            Edit::Set(path, value) if path.names().last() == Some("namespace") => value.as_str(),
            _ => None,
        });
        if let Some(name) = new_namespace {
            usage.check_namespace(manifest, name)?;
        }
        let mut fields = edits.iter().flat_map(|edit| match edit {
            Edit::Set(path, _) | Edit::Remove(path) => vec![path.clone()],
            Edit::Rename(path, name) => vec![path.clone(), path.parent().key(name)],
        });
        let kind = manifest.heading().kind;
        if fields.any(|field| usage.patched.has(&kind, field.names())) {
            return Err(Obstacle::Patched);
        }
        // A fix that moves a value, or copies the namespace, is wrong wherever an overlay changes that value.
        if usage.may_be_incomplete && (new_namespace.is_some() || edits.len() > 1) {
            return Err(Obstacle::UnseenOverlays);
        }
        Ok(())
    }

    /// `None` if the file is a patch, or if it can't be known.
    fn usage(&mut self, target: &Target) -> Option<&Usage> {
        let (file, searched) = (&target.real_path, folder_to_search(target));
        let all =
            (self.kustomizations.entry(searched.clone())).or_insert_with(|| search(&searched));
        if all.that_patches_with(file).is_some() {
            return None;
        }
        let listing = all.that_list(file).map(|(path, _)| path.into()).collect();
        let usage = self.usages.entry((searched.clone(), listing));
        usage
            .or_insert_with(|| Usage::of(file, all, &searched))
            .as_ref()
    }
}

impl Usage {
    fn of(file: &Path, all: &Kustomizations, searched: &Path) -> Option<Self> {
        let mut usage = Self {
            own_namespaces: all
                .that_list(file)
                .map(|(_, folder)| folder.namespace())
                .collect(),
            ..Self::default()
        };
        let is_in_repository = repository_of(file).is_some();
        for (path, folder) in all.that_change(file)? {
            usage.patched.add_folder(path, folder);
            usage.namespaces.insert(folder.namespace());
            usage.may_be_incomplete |= !is_in_repository && searched.starts_with(path);
        }
        Some(usage)
    }

    /// Fails unless the object is in this namespace in every build. A base may be applied by itself too, so it
    /// must have the namespace without any overlay.
    fn check_namespace(&self, manifest: &Manifest, name: &str) -> Result<(), Obstacle> {
        let (heading, new) = (manifest.heading(), BuildNamespace::Set(name.into()));
        let is_stated = match heading.namespace.as_str() {
            "" => manifest.source.placement == Placement::Given(name.into()),
            written => written == name,
        };
        if self.own_namespaces.is_empty() {
            return is_stated.then_some(()).ok_or(Obstacle::Namespace);
        }
        let is_imposed = self.own_namespaces.iter().all(|own| *own == new);
        let is_kept =
            (self.namespaces.iter()).all(|set| [&BuildNamespace::Unset, &new].contains(&set));
        let is_certain = (is_stated || is_imposed) && is_kept && !self.patched.moves(&heading.kind);
        is_certain.then_some(()).ok_or(Obstacle::Moved)
    }
}

fn folder_to_search(
    Target {
        real_path: file,
        given,
    }: &Target,
) -> PathBuf {
    let is_kustomized = || file.ancestors().any(has_kustomization);
    let working = env::current_dir().map(|folder| real_path(&folder));
    match (repository_of(file), working) {
        (Some(root), _) => root.into(),
        (_, Ok(working)) if given.starts_with(&working) && is_kustomized() => working,
        _ => given.clone(),
    }
}

/// An overlay that is hidden, or that git ignores, uses its base all the same.
fn search(folder: &Path) -> Kustomizations {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    let files = walk.build().flatten().map(DirEntry::into_path);
    let files = files.filter(|file| is_kustomization(file) || file == folder);
    Kustomizations::around(files.collect::<Vec<_>>().iter().map(PathBuf::as_path))
}
