//! The fields of a kustomization file that `check` reads.

use std::path::{Path, PathBuf};

use serde::{Deserialize, de::IgnoredAny};

use crate::manifests::read_settings;

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kustomization {
    pub kind: String,
    pub namespace: String,
    pub resources: Vec<PathBuf>,
    pub bases: Vec<PathBuf>,
    pub components: Vec<PathBuf>,
    patches: Vec<PatchEntry>,
    patches_json6902: Vec<PatchEntry>,
    patches_strategic_merge: Vec<String>,
    pub transformers: Vec<IgnoredAny>,
    replacements: Vec<IgnoredAny>,
    configurations: Vec<IgnoredAny>,
    crds: Vec<IgnoredAny>,
    vars: Vec<IgnoredAny>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum PatchEntry {
    Full(Patch),
    /// Before version 5, kustomize also took a file's name here.
    Path(PathBuf),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Patch {
    pub path: Option<PathBuf>,
    /// The patch itself, if it has no file.
    #[serde(rename = "patch")]
    pub inline: String,
    /// If this is absent, the patch names its object itself.
    pub target: Option<Selector>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Selector {
    /// A regular expression.
    pub kind: String,
}

impl Kustomization {
    /// `None` if the folder has none that can be read.
    pub fn read(folder: &Path) -> Option<Self> {
        let file = (NAMES.iter().map(|name| folder.join(name))).find(|file| file.is_file())?;
        read_settings(&file).ok()
    }

    pub fn patches(&self) -> impl Iterator<Item = Patch> {
        let in_file = |path: &Path| Patch {
            path: Some(path.into()),
            ..Patch::default()
        };
        let entries = self.patches.iter().chain(&self.patches_json6902);
        let entries = entries.map(move |entry| match entry {
            PatchEntry::Full(patch) => patch.clone(),
            PatchEntry::Path(path) => in_file(path),
        });
        entries.chain(self.patches_strategic_merge.iter().map(move |text| {
            if text.contains(':') {
                Patch {
                    inline: text.clone(),
                    ..Patch::default()
                }
            } else {
                in_file(text.as_ref())
            }
        }))
    }

    /// Whether it can read or change any field of any object, in a way that only a build would show.
    pub fn has_custom_transforms(&self) -> bool {
        let Self {
            transformers,
            replacements,
            configurations,
            crds,
            vars,
            ..
        } = self;
        let lists = [transformers, replacements, configurations, crds, vars];
        lists.iter().any(|list| !list.is_empty())
    }
}

pub fn is_kustomization(file: &Path) -> bool {
    NAMES.iter().any(|name| file.ends_with(name))
}

pub fn has_kustomization(folder: &Path) -> bool {
    NAMES.iter().any(|name| folder.join(name).is_file())
}
