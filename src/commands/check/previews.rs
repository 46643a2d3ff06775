//! What each CacheRuntime's pods will get, and where each value comes from.

use std::io::{self, Write};

use serde::{
    Serialize, Serializer,
    ser::{Error, SerializeSeq},
};
use serde_json::Value;

use super::placeholders;
use crate::{
    commands::report::{DIM, ObjectRef, YELLOW},
    fluid::{
        Key, Kind,
        class::Class,
        dataset::Dataset,
        engines::EngineInputs,
        object::{Object, Resource},
        pod_settings::PodSettings,
    },
    manifests::Manifest,
    mutate::PodRole,
    parallel,
    review::{decision::Decision, offline::Offline},
    rules::Policy,
    text::{cut, one_line},
};

const MAX_VALUE_CHARS: usize = 72;
const REFERENCE_NOTE: &str = "Fluid starts no FUSE pod for a reference, but uses its source's; only pods with a sidecar get these pull secrets";

/// The runtimes to preview. They are built a few at a time as they are printed, because together they can be far
/// larger than the input.
pub struct Previews {
    offline: Offline,
    runtimes: Vec<(Kind, Key)>,
}

#[derive(Serialize)]
pub struct Preview {
    #[serde(flatten)]
    object_ref: ObjectRef,
    pods: Vec<PodPreview>,
}

#[derive(Serialize)]
struct PodPreview {
    target: &'static str,
    gets: Vec<InjectedField>,
    skipped: Vec<String>,
}

#[derive(Serialize)]
struct InjectedField {
    field: &'static str,
    name: String,
    value: Value,
    from: String,
}

/// Whether the webhook patches the pods of an object of this kind.
pub fn has_preview(kind: Kind, policy: &Policy) -> bool {
    kind == Kind::CacheRuntime
        || policy.patches_all_engines() && (kind.is_runtime() || kind == Kind::Dataset)
}

/// Of Datasets, only a reference has pods of its own.
fn has_pods(object: &Object) -> bool {
    Dataset::of(object).is_none_or(|dataset| dataset.is_reference())
}

impl Previews {
    pub fn new(offline: Offline, manifests: &[&Manifest]) -> Self {
        let ids = parallel::map(manifests, |manifest| manifest.id()).flatten();
        let mut runtimes: Vec<_> = ids.collect();
        runtimes.sort();
        runtimes.dedup();
        Self { offline, runtimes }
    }

    pub fn each(&self) -> impl Iterator<Item = anyhow::Result<Preview>> {
        parallel::map(&self.runtimes, |id| self.preview(id)).flatten()
    }

    fn preview(&self, (kind, key): &(Kind, Key)) -> Option<anyhow::Result<Preview>> {
        let store = self.offline.store.as_ref()?;
        let runtime = store.read(*kind, key).filter(has_pods)?;
        let class = runtime
            .link()
            .and_then(|class| store.read(Kind::CacheRuntimeClass, &class));
        let namespace = store.read(Kind::Namespace, &Key::cluster_scoped(&key.namespace));
        let objects = [
            Some(runtime.clone()),
            class,
            store.read(Kind::Dataset, key),
            namespace,
        ]
        .into_iter()
        .flatten()
        .collect();
        let offline = Offline {
            objects,
            store: None,
            policy: self.offline.policy.clone(),
        };
        let mut object_ref = ObjectRef::of(runtime.metadata());
        // Several overlays may build a runtime of the same name.
        let built = store.manifest(*kind, key).filter(|found| found.is_built());
        object_ref.file = built.map(|manifest| manifest.file().into());
        let mut pods = pod_previews(&runtime, &offline).transpose()?;
        if placeholders::reach_pods_of(&runtime, store) {
            pods.iter_mut()
                .flatten()
                .for_each(|pod| pod.skipped.clear());
        }
        Some(pods.map(|pods| Preview { object_ref, pods }))
    }
}

pub fn serialize<S: Serializer>(all: &[Previews], serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(None)?;
    for preview in all.iter().flat_map(Previews::each) {
        list.serialize_element(&preview.map_err(S::Error::custom)?)?;
    }
    list.end()
}

/// `offline` must also have the object's class, Dataset and Namespace. `None` if the object has no pods.
fn pod_previews(object: &Object, offline: &Offline) -> anyhow::Result<Option<Vec<PodPreview>>> {
    let id = object.metadata().id();
    let mut class = None;
    let operations = |can_run: &dyn Fn(Kind) -> bool| {
        let all = [
            (Kind::DataLoad, PodRole::Loader),
            (Kind::DataProcess, PodRole::Processor),
            (Kind::DataMigrate, PodRole::Migrator),
        ];
        let possible = all.into_iter().filter(|(kind, _)| can_run(*kind));
        possible.map(|(_, role)| role).collect::<Vec<_>>()
    };
    let roles: Vec<_> = match object {
        Object::CacheRuntime(runtime) => {
            class = offline
                .objects
                .get(Kind::CacheRuntimeClass, &runtime.class_key())
                .and_then(Class::of)
                .map(AsRef::as_ref);
            let can_run = |kind| match kind {
                Kind::DataLoad => class.is_none_or(|class: &Class| class.data_load().is_some()),
                kind => kind == Kind::DataProcess && offline.policy.patches_all_engines(),
            };
            runtime
                .enabled()
                .map(|(component, _)| PodRole::Component(component))
                .chain(operations(&can_run))
                .collect()
        }
        Object::Runtime(runtime) if let Some(inputs) = EngineInputs::of(runtime) => {
            let parts = inputs
                .engine
                .parts
                .iter()
                .filter(|part| !inputs.spec().part(part.part).disabled);
            parts
                .map(|part| PodRole::of_part(part.part))
                .chain(operations(&|kind| inputs.engine.operation(kind).is_some()))
                .collect()
        }
        Object::Dataset(_) => vec![PodRole::Fuse],
        _ => return Ok(None),
    };
    let namespace = offline
        .objects
        .get(Kind::Namespace, &Key::cluster_scoped(&id.1.namespace));
    let owners = [Some(object), offline.objects.get(Kind::Dataset, &id.1)];
    let has_settings = |role: PodRole| {
        let owners = owners.iter().flatten();
        let mut settings = owners.filter_map(|owner| PodSettings::of(owner, role.component()));
        settings.any(|settings| {
            !settings
                .with_defaults(namespace.map(Object::metadata))
                .is_empty()
        })
    };
    let pods = roles.into_iter().map(|role| {
        // Spare building a sample pod. Only a CacheRuntime's can get more than the pod settings.
        if id.0 != Kind::CacheRuntime && !has_settings(role) {
            return Ok(PodPreview::new(role, &Decision::default()));
        }
        let mut pod = PodPreview::new(role, &offline.preview(&id, role, class)?);
        if id.0 == Kind::Dataset && !pod.gets.is_empty() {
            pod.skipped.push(REFERENCE_NOTE.into());
        }
        Ok(pod)
    });
    pods.collect::<anyhow::Result<_>>().map(Some)
}

impl PodPreview {
    fn new(role: PodRole, decision: &Decision) -> Self {
        let plan = decision.patched.iter().map(|patched| &patched.plan);
        let gets = plan.flat_map(|plan| {
            plan.additions.iter().map(|addition| InjectedField {
                field: addition.field.name(),
                name: addition.name.clone(),
                value: plan.value(addition),
                from: addition.layer.to_string(),
            })
        });
        let mut pod = Self {
            target: role.name(),
            gets: gets.collect(),
            skipped: decision.skipped().into(),
        };
        if !decision.verdict.findings.is_empty() {
            pod.skipped
                .push("loaders get nothing from the class, because its data-operations declaration is invalid".into());
        }
        pod
    }
}

impl Preview {
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        self.object_ref.print(out, " gives its pods:")?;
        let fields = self.pods.iter().flat_map(|pod| &pod.gets);
        let width = fields
            .map(|injected| injected.text().chars().count())
            .max()
            .unwrap_or_default();
        for pod in &self.pods {
            writeln!(
                out,
                "  {}{}",
                pod.target,
                if pod.gets.is_empty() { ": nothing" } else { "" }
            )?;
            for injected in &pod.gets {
                writeln!(
                    out,
                    "    {:18} {:width$}  {DIM}from {}{DIM:#}",
                    injected.field,
                    injected.text(),
                    injected.from
                )?;
            }
            for skipped in &pod.skipped {
                writeln!(out, "    {YELLOW}note{YELLOW:#} {}", one_line(skipped))?;
            }
        }
        writeln!(out)
    }
}

impl InjectedField {
    /// The name, with the value if that is a string. Long text is cut.
    fn text(&self) -> String {
        let text = match self
            .value
            .as_str()
            .or(self.value.get("value").and_then(Value::as_str))
        {
            Some(value) => format!("{}={value}", self.name),
            None => self.name.clone(),
        };
        one_line(&cut(&text, MAX_VALUE_CHARS))
    }
}
