//! `check`: the server's rules and patches, on manifests.

mod base;
mod found;
mod github;
mod objects;
mod patches;
mod previews;
mod sarif;
mod terminal;
mod update;
mod written;

use serde::{
    Serialize, Serializer,
    ser::{Error, SerializeSeq},
};

use self::{found::Found, patches::Patched, previews::Preview};
use crate::{
    fluid::{Key, Kind},
    manifests::{Document, Manifest, Schemas},
    review::offline::Offline,
    rules::{Index, Policy, Severity, input_empty},
};

pub struct Check {
    /// What is already applied.
    pub base: Vec<Manifest>,
    /// One for each path that held no object.
    pub blanks: Vec<Manifest>,
    pub schemas: Option<Schemas>,
    pub policy: Policy,
    /// Whether the default namespace is one that the user didn't choose.
    pub is_namespace_assumed: bool,
    pub has_previews: bool,
}

#[derive(Serialize)]
pub struct CheckReport {
    findings: Vec<Found>,
    runtimes: Previews,
    patches: Vec<Patched>,
    /// How many were judged or patched.
    objects: usize,
    /// How many were of other kinds.
    ignored: usize,
}

/// Each is made as it is printed, because together they can be far larger than the input.
struct Previews {
    offline: Offline,
    runtimes: Vec<Key>,
}

impl Check {
    pub fn run(&self, input: &[Manifest]) -> anyhow::Result<CheckReport> {
        let (store, mut findings) = objects::judge(self, input)?;
        let offline = Offline {
            objects: Index::default(),
            store: Some(store),
            policy: self.policy.clone(),
        };
        let (mut patches, mut runtimes) = (Vec::new(), Vec::new());
        for (order, manifest) in input.iter().enumerate() {
            if manifest.is_review() || matches!(manifest.kind(), Some(Kind::Pod | Kind::Job)) {
                let (document, mut rows) = (manifest.open(), Vec::new());
                match patches::of(&document, &offline, &mut rows) {
                    Ok(diff) => patches.extend(diff.filter(|_| self.has_previews)),
                    Err(error) if is_fluids(&document) => return Err(error),
                    Err(_) => {}
                }
                findings.extend(
                    rows.into_iter()
                        .map(|row| Found::of_row(order, manifest, row)),
                );
            } else if self.has_previews && manifest.kind() == Some(Kind::CacheRuntime) {
                let heading = manifest.heading();
                runtimes.push(Key::new(
                    manifest.namespace_or_default(&heading.namespace),
                    &heading.name,
                ));
            }
        }
        runtimes.sort();
        runtimes.dedup();
        for blank in &self.blanks {
            let finding =
                written::finding(&input_empty::RULE, &self.policy, input_empty::problem());
            findings.extend(finding.map(|finding| Found::new(input.len(), blank, finding)));
        }
        found::locate(&mut findings);
        let objects = input
            .iter()
            .filter(|one| one.is_review() || one.kind().is_some())
            .count();
        Ok(CheckReport {
            findings,
            runtimes: Previews { offline, runtimes },
            patches,
            objects,
            ignored: input.len() - objects,
        })
    }
}

/// A mistake in any other Pod or Job is no concern of the webhook's.
fn is_fluids(workload: &Document) -> bool {
    let labels = ["/metadata/labels", "/spec/template/metadata/labels"].into_iter();
    let labels = labels.filter_map(|pointer| workload.json.pointer(pointer)?.as_object());
    let mut keys = labels.flat_map(serde_json::Map::keys);
    workload.is_review()
        || keys.any(|key| key == "fluid.io/managed-by" || key.starts_with("cacheruntime.fluid.io/"))
}

impl CheckReport {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|found| found.severity == severity)
            .count()
    }
}

impl Previews {
    fn each(&self) -> impl Iterator<Item = anyhow::Result<Preview>> {
        self.runtimes.iter().filter_map(|key| {
            let store = self.offline.store.as_ref()?;
            let runtime = store.read(Kind::CacheRuntime, key)?;
            let class = store.read(Kind::CacheRuntimeClass, &runtime.link()?);
            let objects = [Some(runtime), class, store.read(Kind::Dataset, key)]
                .into_iter()
                .flatten()
                .collect();
            let alone = Offline {
                objects,
                store: None,
                policy: self.offline.policy.clone(),
            };
            previews::of(&alone)
                .map(|mut previews| previews.pop())
                .transpose()
        })
    }
}

impl Serialize for Previews {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut list = to.serialize_seq(None)?;
        for preview in self.each() {
            list.serialize_element(&preview.map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}
