//! What the kustomizations around the input say about its files.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::IgnoredAny};

use super::{Error, Manifest, Placement, files::real};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MAX_BYTES: u64 = 4 << 20;

/// Files and folders are known by their real paths.
#[derive(Default)]
pub struct Kustomizations {
    /// Each patch, and the folder that applies it.
    patches: HashMap<PathBuf, PathBuf>,
    /// Where the builds that include a file or a folder put its objects.
    placed: HashMap<PathBuf, Placed>,
}

#[derive(Clone, PartialEq)]
enum Placed {
    Nowhere,
    In(String),
    /// The builds differ, or a transformer may move it.
    Uncertain,
}

struct Folder {
    placed: Placed,
    includes: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Kustomization {
    namespace: Option<String>,
    resources: Option<Vec<PathBuf>>,
    bases: Option<Vec<PathBuf>>,
    components: Option<Vec<PathBuf>>,
    transformers: Option<Vec<IgnoredAny>>,
    patches: Option<Vec<Patch>>,
    patches_strategic_merge: Option<Vec<PathBuf>>,
}

#[derive(Deserialize)]
struct Patch {
    path: Option<PathBuf>,
}

impl Kustomizations {
    /// Reads those in the folders above the files, and all that these include.
    pub fn around<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Self {
        let above = files.flat_map(|file| file.ancestors().skip(1));
        let above: HashSet<_> = above.collect();
        let mut waiting: Vec<_> = above
            .into_iter()
            .map(|folder| {
                let is_current = folder.as_os_str().is_empty();
                PathBuf::from(if is_current { Path::new(".") } else { folder })
            })
            .collect();
        waiting.sort();
        let mut waiting = VecDeque::from(waiting);
        let (mut all, mut folders, mut seen) = (Self::default(), HashMap::new(), HashSet::new());
        while let Some(folder) = waiting.pop_front() {
            let id = real(&folder);
            let Some(read) = seen.insert(id.clone()).then(|| read(&folder)).flatten() else {
                continue;
            };
            let patches = read
                .patches
                .into_iter()
                .flatten()
                .filter_map(|patch| patch.path);
            for patch in patches.chain(read.patches_strategic_merge.into_iter().flatten()) {
                all.patches
                    .insert(real(&folder.join(patch)), folder.clone());
            }
            let includes = [read.resources, read.bases, read.components];
            let includes = includes.into_iter().flatten().flatten();
            let includes: Vec<_> = includes.map(|path| real(&folder.join(path))).collect();
            let placed = match read.namespace.filter(|name| !name.is_empty()) {
                _ if read.transformers.is_some_and(|all| !all.is_empty()) => Placed::Uncertain,
                Some(name) => Placed::In(name),
                None => Placed::Nowhere,
            };
            // These come last, so that a message names a folder as the user did.
            waiting.extend(includes.iter().filter(|path| path.is_dir()).cloned());
            folders.insert(id, Folder { placed, includes });
        }
        all.place(&folders);
        all
    }

    /// The outermost `namespace` of a build wins. An entry changes at most twice, so this ends soon.
    fn place(&mut self, folders: &HashMap<PathBuf, Folder>) {
        let included: HashSet<_> = folders.values().flat_map(|own| &own.includes).collect();
        let builds = folders.keys().filter(|folder| !included.contains(folder));
        let mut waiting: Vec<_> = builds.map(|folder| (folder, Placed::Nowhere)).collect();
        while let Some((path, outer)) = waiting.pop() {
            let folder = folders.get(path);
            let inner = match folder {
                Some(folder) if outer == Placed::Nowhere => folder.placed.clone(),
                _ => outer,
            };
            let settled = match self.placed.get(path) {
                Some(known) if [&inner, &Placed::Uncertain].contains(&known) => continue,
                Some(_) => Placed::Uncertain,
                None => inner,
            };
            let within = folder.into_iter().flat_map(|folder| &folder.includes);
            waiting.extend(within.map(|path| (path, settled.clone())));
            self.placed.insert(path.clone(), settled);
        }
    }

    /// `otherwise` holds for a file that no kustomization places.
    pub fn placement(&self, file: &Path, otherwise: &Placement) -> Placement {
        match (self.placed.get(file), otherwise) {
            (Some(Placed::In(namespace)), _) => Placement::Imposed(namespace.as_str().into()),
            (Some(_), Placement::Assumed) => Placement::Unknown,
            _ => otherwise.clone(),
        }
    }

    /// A patch looks like an object with most of its fields left out, and would be misjudged.
    pub fn refuse_patch(&self, file: &Path, object: &Manifest) -> Result<(), Error> {
        self.patches.get(file).map_or(Ok(()), |folder| {
            Err(object.error(format!(
                "this is a kustomize patch, not a whole object. Render it first: kustomize build {} | fluid-admission check -",
                folder.display()
            )))
        })
    }
}

pub fn is_kustomization(file: &Path) -> bool {
    NAMES.iter().any(|name| file.ends_with(name))
}

fn read(folder: &Path) -> Option<Kustomization> {
    let file = NAMES
        .iter()
        .map(|name| folder.join(name))
        .find(|file| file.is_file())?;
    let text = io::read_to_string(File::open(file).ok()?.take(MAX_BYTES)).ok()?;
    serde_saphyr::from_str(&text).ok()
}
