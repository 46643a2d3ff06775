//! Reads kustomizations without building them, to learn which files are patches, which namespace each file's
//! objects go to, and which builds use a file.

mod build;
mod file;
mod patched;

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    path::{Path, PathBuf},
};

use self::file::Kustomization;
pub use self::{
    build::build,
    file::{has_kustomization, is_kustomization},
    patched::PatchedFields,
};
use super::{
    Placement,
    files::{folder_of, real_path},
};

/// The keys of the maps are real paths.
#[derive(Default)]
pub struct Kustomizations {
    folders: HashMap<PathBuf, Folder>,
    /// For each file or folder, the folders that list it.
    listed_by: HashMap<PathBuf, Vec<PathBuf>>,
    /// Each patch, and the folder that applies it, named as the user would.
    patches: HashMap<PathBuf, PathBuf>,
    /// For each file or folder, the namespace that the builds which include it give its objects.
    namespaces: HashMap<PathBuf, BuildNamespace>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum BuildNamespace {
    Unset,
    Set(String),
    /// The builds disagree, or a transformer may change the namespace.
    Uncertain,
}

/// A folder that has a kustomization.
pub struct Folder {
    kustomization: Kustomization,
    resources: Vec<PathBuf>,
    components: Vec<PathBuf>,
}

impl Kustomizations {
    /// Reads the kustomizations in the folders above the files, and every kustomization that those
    /// include.
    pub fn around<'a>(files: impl Iterator<Item = &'a Path>) -> Self {
        let above = files.flat_map(Path::ancestors).map(folder_of);
        let above: BTreeSet<_> = above.collect();
        let mut waiting: VecDeque<_> = above.into_iter().map(PathBuf::from).collect();
        let (mut all, mut seen) = (Self::default(), HashSet::new());
        while let Some(path) = waiting.pop_front() {
            let real_folder = real_path(&path);
            let is_new = seen.insert(real_folder.clone());
            let Some(kustomization) = is_new.then(|| Kustomization::read(&path)).flatten() else {
                continue;
            };
            let resolve = |relative: &PathBuf| real_path(&path.join(relative));
            for patch in kustomization.patches().filter_map(|patch| patch.path) {
                all.patches.insert(resolve(&patch), path.clone());
            }
            let resources = kustomization.resources.iter().chain(&kustomization.bases);
            let folder = Folder {
                resources: resources.map(resolve).collect(),
                components: kustomization.components.iter().map(resolve).collect(),
                kustomization,
            };
            for included in folder.includes() {
                let listed_by = all.listed_by.entry(included.clone()).or_default();
                listed_by.push(real_folder.clone());
            }
            // Included folders go to the back of the queue, so that a message names a folder by the path
            // that the user gave.
            waiting.extend(folder.includes().filter(|path| path.is_dir()).cloned());
            all.folders.insert(real_folder, folder);
        }
        all.assign_namespaces();
        all
    }

    /// Passes each build's namespace down to what it includes. The outermost `namespace` wins. An entry
    /// changes at most twice, so the loop ends even if the includes form a cycle.
    fn assign_namespaces(&mut self) {
        let builds = (self.folders.keys()).filter(|folder| !self.listed_by.contains_key(*folder));
        let mut waiting: Vec<_> = builds.map(|path| (path, BuildNamespace::Unset)).collect();
        let mut namespaces = HashMap::new();
        while let Some((path, outer)) = waiting.pop() {
            let folder = self.folders.get(path);
            let inner = folder.map_or(outer.clone(), |folder| outer.or(folder.namespace()));
            let mut settled = match namespaces.get(path) {
                Some(earlier) if [&inner, &BuildNamespace::Uncertain].contains(&earlier) => {
                    continue;
                }
                Some(_) => BuildNamespace::Uncertain,
                None => inner,
            };
            namespaces.insert(path.clone(), settled.clone());
            let Some(folder) = folder else { continue };
            // A Component changes the folder's resources, and those of the Components before it.
            for component in folder.components.iter().rev() {
                waiting.push((component, settled.clone()));
                settled = settled.or(self.namespace_of_component(component));
            }
            waiting.extend(folder.resources.iter().map(|path| (path, settled.clone())));
        }
        self.namespaces = namespaces;
    }

    fn namespace_of_component(&self, path: &Path) -> BuildNamespace {
        match self.folders.get(path) {
            Some(component) if component.components.is_empty() => component.namespace(),
            Some(component) => component.namespace().or(BuildNamespace::Uncertain),
            None => BuildNamespace::Uncertain,
        }
    }

    /// Returns `default` for a file that no kustomization includes.
    pub fn placement(&self, file: &Path, default: &Placement) -> Placement {
        match (self.namespaces.get(file), default) {
            (Some(BuildNamespace::Set(namespace)), _) => {
                Placement::Imposed(namespace.as_str().into())
            }
            (Some(_), Placement::Assumed) => Placement::Unknown,
            _ => default.clone(),
        }
    }

    /// The folder whose kustomization has this file as a patch.
    pub fn that_patches_with(&self, file: &Path) -> Option<&Path> {
        self.patches.get(file).map(PathBuf::as_path)
    }

    /// The folders that list the file itself.
    pub fn that_list(&self, file: &Path) -> impl Iterator<Item = (&Path, &Folder)> {
        let paths = self.listed_by.get(file).into_iter().flatten();
        paths.filter_map(|path| Some((path.as_path(), self.folders.get(path)?)))
    }

    /// The folders that can change the file's objects: those that include it at any depth, and their
    /// Components. `None` if one of those Components can't be read, as when it is remote.
    pub fn that_change<'a>(&'a self, file: &'a Path) -> Option<Vec<(&'a Path, &'a Folder)>> {
        let including = reachable([file], |path| self.that_list(path).map(|(path, _)| path));
        let components = |path| {
            let folder = self.folders.get(path);
            folder.into_iter().flat_map(|folder| &folder.components)
        };
        let all = reachable(including, |path| components(path).map(PathBuf::as_path));
        let folders = all.into_iter().filter(|path| *path != file);
        folders
            .map(|path| Some((path, self.folders.get(path)?)))
            .collect()
    }

    /// The folders of the kustomizations among the files, without Components and those that another of them
    /// includes.
    pub fn outermost<'a>(&self, files: impl Iterator<Item = &'a Path>) -> HashSet<PathBuf> {
        let kustomizations = files.filter(|file| is_kustomization(file));
        let mut folders: HashSet<_> = kustomizations
            .map(|file| real_path(folder_of(file)))
            .collect();
        folders.retain(|path| {
            let folder = self.folders.get(path);
            folder.is_none_or(|folder| folder.kustomization.kind != "Component")
        });
        let included = folders.iter().flat_map(|path| self.includes(path));
        let included = reachable(included, |path| self.includes(path));
        let outermost = folders.iter().filter(|path| !included.contains(&***path));
        outermost.cloned().collect()
    }

    /// The real paths of the resources, patches and kustomization files of these builds.
    pub fn used_by<'a>(&'a self, builds: impl Iterator<Item = &'a PathBuf>) -> HashSet<PathBuf> {
        let included = reachable(builds.map(PathBuf::as_path), |path| self.includes(path));
        let mut used: HashSet<PathBuf> = included.iter().map(Into::into).collect();
        for path in included {
            let Some(folder) = self.folders.get(path) else {
                continue;
            };
            let patches = folder
                .kustomization
                .patches()
                .filter_map(|patch| patch.path);
            let files = patches.chain(file::NAMES.map(Into::into));
            used.extend(files.map(|file| real_path(&path.join(file))));
        }
        used
    }

    fn includes<'a>(&'a self, path: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        let folder = self.folders.get(path);
        (folder.into_iter().flat_map(Folder::includes)).map(PathBuf::as_path)
    }
}

impl Folder {
    fn includes(&self) -> impl Iterator<Item = &PathBuf> {
        self.resources.iter().chain(&self.components)
    }

    /// The namespace that this kustomization itself sets.
    pub fn namespace(&self) -> BuildNamespace {
        match self.kustomization.namespace.as_str() {
            _ if !self.kustomization.transformers.is_empty() => BuildNamespace::Uncertain,
            "" => BuildNamespace::Unset,
            name => BuildNamespace::Set(name.into()),
        }
    }
}

impl BuildNamespace {
    fn or(self, inner: Self) -> Self {
        if self == Self::Unset { inner } else { self }
    }
}

/// The paths at `start`, and all that `next` leads to from them.
fn reachable<'a, I: Iterator<Item = &'a Path>>(
    start: impl IntoIterator<Item = &'a Path>,
    next: impl Fn(&'a Path) -> I,
) -> BTreeSet<&'a Path> {
    let (mut waiting, mut found) = (Vec::from_iter(start), BTreeSet::new());
    while let Some(path) = waiting.pop() {
        if found.insert(path) {
            waiting.extend(next(path));
        }
    }
    found
}
