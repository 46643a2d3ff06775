//! Finds the files that may be manifests.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::{DirEntry, WalkBuilder};
use parking_lot::Mutex;
use rustix::{
    fs::{Access, access},
    io::Errno,
};

use super::{Error, Globs, kustomize::is_kustomization, obstacle::Obstacle};

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// Which files to leave out. The default leaves out only hidden ones.
#[derive(Clone, Default)]
pub struct Filter {
    pub uses_gitignore: bool,
    /// From the command line. These win, and are relative to each given folder too.
    pub flag: Option<Globs>,
    /// From the config file.
    pub config: Option<Globs>,
    /// If the paths hold an earlier version of the input, the input's paths. A file that is left out there must
    /// be left out here too, or it would look deleted.
    pub earlier_than: Vec<PathBuf>,
}

/// The files that one given path stands for.
pub struct Listing {
    pub path: PathBuf,
    files: Vec<PathBuf>,
    /// How many files were excluded although they were named, or are links to nothing.
    pub passed_over: usize,
    /// The files and folders in it that the user may not read.
    pub unreadable: Vec<PathBuf>,
}

/// A file that fixes may be written to.
#[derive(Clone)]
pub struct Target {
    pub real_path: PathBuf,
    /// The outermost given path that holds it.
    pub given: PathBuf,
}

/// The real paths of what the user gave. Fixes are written only inside them. A path that is itself a link is
/// left out.
pub struct GivenPaths(HashSet<PathBuf>);

impl GivenPaths {
    pub fn of(listings: &[Listing]) -> Self {
        let paths = listings.iter().map(|listing| &listing.path);
        let direct = paths.filter(|path| !path.components().as_path().is_symlink());
        Self(direct.map(|path| real_path(path)).collect())
    }

    pub fn target(&self, file: &Path, real_path: &Path) -> Result<Target, Obstacle> {
        if file == Path::new("-") || !file.is_file() {
            return Err(Obstacle::NoFile);
        }
        let given = real_path.ancestors().filter(|path| self.0.contains(*path));
        Ok(Target {
            real_path: real_path.into(),
            given: given.last().ok_or(Obstacle::Outside)?.into(),
        })
    }
}

impl Listing {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }
}

impl Filter {
    pub fn list(&self, paths: &[PathBuf]) -> Result<Vec<Listing>, Error> {
        paths.iter().map(|path| self.list_one(path)).collect()
    }

    fn list_one(&self, path: &Path) -> Result<Listing, Error> {
        if !path.is_dir() {
            let file = located(path);
            let mut all = self.flag.iter().chain(&self.config);
            let is_excluded = self.earlier_than.is_empty()
                && path.is_file()
                && all.find_map(|globs| globs.verdict_within(&file)) == Some(true);
            return Ok(Listing {
                path: path.into(),
                files: Vec::from_iter((!is_excluded).then(|| path.into())),
                passed_over: is_excluded.into(),
                unreadable: Vec::new(),
            });
        }
        let listing = self.walk(path, self.uses_gitignore)?;
        // If git ignores the whole folder, the user still means it, as with a folder of rendered files.
        if listing.files.is_empty() && self.uses_gitignore && !is_repository(path) {
            return self.walk(path, false);
        }
        Ok(listing)
    }

    fn walk(&self, folder: &Path, uses_gitignore: bool) -> Result<Listing, Error> {
        let is_excluded = self.exclusion(folder);
        // Visit each folder once, because links can lead to it in exponentially many ways.
        let folders = Arc::new(Mutex::new(HashSet::from([real_path(folder)])));
        let is_wanted = move |entry: &DirEntry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            !is_hidden(entry.path())
                && !is_excluded(entry.path(), is_folder)
                && (!is_folder || folders.lock().insert(real_path(entry.path())))
        };
        let mut listing = Listing {
            path: folder.into(),
            files: Vec::new(),
            passed_over: 0,
            unreadable: Vec::new(),
        };
        let mut walk = walker(folder, uses_gitignore);
        for entry in walk.follow_links(true).filter_entry(is_wanted).build() {
            match entry.map(DirEntry::into_path) {
                Ok(file) if !may_be_manifest(&file) || !file.is_file() => {}
                Ok(file) if is_forbidden(&file) => listing.unreadable.push(file),
                Ok(file) => listing.files.push(file),
                Err(error) => match failed_path(&error) {
                    Some(link) if link.is_symlink() && !link.exists() => {
                        listing.passed_over += usize::from(may_be_manifest(link));
                    }
                    Some(path) if path != folder && is_forbidden(path) => {
                        listing.unreadable.push(path.into());
                    }
                    // The rest are a link to a folder above, and a pattern that git would skip too.
                    _ if error.io_error().is_none() => {}
                    _ => return Err(Error::new(folder.display(), None, error)),
                },
            }
        }
        Ok(listing)
    }

    /// Returns the test of whether an entry of the folder is excluded.
    fn exclusion(&self, folder: &Path) -> impl Fn(&Path, bool) -> bool + use<> {
        let counterparts = self.earlier_than.iter().filter(|path| path.is_dir());
        let counterparts = counterparts.map(PathBuf::as_path);
        let own = self.earlier_than.is_empty().then_some(folder);
        let roots = counterparts.chain(own).map(|root| {
            let flag = (self.flag.iter()).flat_map(|flag| [flag.clone(), flag.in_folder(root)]);
            let all: Vec<_> = flag.chain(self.config.clone()).collect();
            (real_path(root), all)
        });
        let (roots, folder): (Vec<_>, _) = (roots.collect(), folder.to_owned());
        move |entry, is_folder| {
            roots.iter().any(|(root, all)| {
                let path = root.join(entry.strip_prefix(&folder).unwrap_or(entry));
                all.iter().find_map(|globs| globs.verdict(&path, is_folder)) == Some(true)
            })
        }
    }
}

/// A walk in the order of names. It reads no ignore file that isn't committed, so that every machine finds the
/// same.
fn walker(folder: &Path, uses_gitignore: bool) -> WalkBuilder {
    let is_in_repository = repository_of(&real_path(folder)).is_some();
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false)
        .git_ignore(uses_gitignore)
        .parents(uses_gitignore && is_in_repository)
        .require_git(is_in_repository)
        .sort_by_file_name(Ord::cmp);
    walk
}

fn is_forbidden(path: &Path) -> bool {
    access(path, Access::READ_OK) == Err(Errno::ACCESS)
}

fn failed_path(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => failed_path(err),
        _ => None,
    }
}

fn may_be_manifest(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    let has_extension = (EXTENSIONS.iter()).any(|known| extension.eq_ignore_ascii_case(known));
    (has_extension || is_kustomization(file)) && !is_hidden(file)
}

/// A mounted ConfigMap has each file a second time, in a hidden folder.
fn is_hidden(path: &Path) -> bool {
    (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The path without links, which is the same however the file is reached.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// The absolute path of a file. If the file is a link, that isn't followed.
pub fn located(file: &Path) -> PathBuf {
    real_path(folder_of(file)).join(file.file_name().unwrap_or_default())
}

pub fn folder_of(file: &Path) -> &Path {
    let parent = file.parent().filter(|path| !path.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// Whether the path is still in the folder once its links are followed.
pub fn is_inside(path: &Path, folder: &Path) -> bool {
    (path.canonicalize()).is_ok_and(|path| path.starts_with(real_path(folder)))
}

pub fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// The root of the git repository that holds a real path.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_repository(folder))
}
