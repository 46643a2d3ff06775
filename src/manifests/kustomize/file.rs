//! The fields of a kustomization file that `check` reads.

use std::path::{Path, PathBuf};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    k8s::{decode, json},
    manifests::read_settings,
};

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Kustomization {
    pub kind: String,
    pub namespace: String,
    pub resources: Vec<PathBuf>,
    pub bases: Vec<PathBuf>,
    pub components: Vec<PathBuf>,
    patches: Vec<PatchEntry>,
    #[serde(rename = "patchesjson6902")]
    patches_json6902: Vec<PatchEntry>,
    #[serde(rename = "patchesstrategicmerge")]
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
    #[serde(rename = "labelselector")]
    pub labels: String,
    #[serde(rename = "annotationselector")]
    pub annotations: String,
}

impl Kustomization {
    /// `None` if the folder has none that can be read.
    pub fn read(folder: &Path) -> Option<Self> {
        let mut json: Value = read_settings(&file_in(folder)?).ok()?;
        // kustomize takes a key in any case, and one with nothing below it.
        decode::prune_nulls(&mut json);
        json::walk_mut(&mut json, &mut |value| {
            if let Value::Object(fields) = value {
                let written = std::mem::take(fields).into_iter();
                fields.extend(written.map(|(name, value)| (name.to_lowercase(), value)));
            }
        });
        Self::deserialize(json).ok()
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
    file_in(folder).is_some()
}

fn file_in(folder: &Path) -> Option<PathBuf> {
    (NAMES.iter().map(|name| folder.join(name))).find(|file| file.is_file())
}
