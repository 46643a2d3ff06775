//! Patches for pods and Jobs: [`Target::recognise`] says whose the object is, and [`plan`] says
//! what it gets.

mod applied;
mod defaults;
mod dependencies;
mod metadata;
mod plan;
mod profiles;
mod running;
pub mod sample;
mod supply;
mod target;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use serde_json::json;

use self::target::Stage;
pub use self::{
    plan::{Field, Plan},
    running::Running,
    target::{Role, Target},
};
use crate::{
    fluid::{
        cache_runtime::CacheRuntime,
        class::Class,
        dataset::Dataset,
        loader::{Layer, Loader},
    },
    k8s::pod::Reference,
    text::quote,
};

/// The objects that a patch is made from. `None` means that one is known not to exist.
#[derive(Debug, Default)]
pub struct Sources {
    pub runtime: Option<Arc<CacheRuntime>>,
    // Only a loader reads these.
    pub class: Option<Arc<Class>>,
    pub dataset: Option<Arc<Dataset>>,
}

pub fn plan(target: &Target<'_>, sources: &Sources) -> Plan {
    let mut plan = Plan::default();
    let Some(runtime) = &sources.runtime else {
        let name = quote(&target.runtime.name);
        plan.warn(format!(
            "not patched: this namespace has no CacheRuntime {name}"
        ));
        return plan;
    };
    if runtime.metadata.annotations.skips_patches() {
        return plan;
    }
    match &target.stage {
        Stage::Component(component) => {
            metadata::overwrite(&mut plan, target, runtime, *component);
            append_pull_secrets(&mut plan, target, runtime, &[]);
        }
        Stage::Loader(pod) => {
            let mut loader = declared(&mut plan, runtime, sources.class.as_deref());
            plan.warnings.extend_from_slice(&loader.notes);
            profiles::yield_to_annotations(&mut plan, target.metadata, &pod.contents, &mut loader);
            metadata::fill_in(&mut plan, target, runtime, &loader);
            // Kubernetes adds a ServiceAccount's pull secrets only to a pod that has none, so a
            // first entry in a Job's template would suppress them. The pod's turn comes later.
            if !target.is_job || !target.pull_secrets.is_empty() {
                append_pull_secrets(&mut plan, target, runtime, &loader.pull_secrets);
            }
            dependencies::add(&mut plan, target, pod, &loader, sources.dataset.as_deref());
            defaults::place(&mut plan, target, &pod.contents, &loader.defaults);
        }
    }
    plan
}

/// What the class gives this runtime's loaders. Without a usable class, that is nothing.
fn declared<'a>(
    plan: &mut Plan,
    runtime: &CacheRuntime,
    class: Option<&'a Class>,
) -> Cow<'a, Loader> {
    match class.map(|class| (class, class.loader())) {
        Some((class, Ok(loader))) => return loader.for_runtime(runtime, class),
        Some((class, Err(problems))) => {
            let problems = problems.iter().cloned();
            plan.problems = problems.map(|p| p.of(&class.metadata)).collect();
        }
        None => {
            let name = quote(&runtime.spec.runtime_class_name);
            plan.warn(format!(
                "the loader gets nothing from its class: there is no CacheRuntimeClass {name}"
            ));
        }
    }
    Cow::default()
}

fn append_pull_secrets(
    plan: &mut Plan,
    target: &Target<'_>,
    runtime: &CacheRuntime,
    inherited: &[(Reference, Layer)],
) {
    let mut named: HashSet<_> = target.pull_secrets.iter().map(|s| &*s.name).collect();
    let mut list = target
        .spec_path()
        .child("imagePullSecrets", !named.is_empty());
    let inherited = inherited.iter().map(|(secret, layer)| (secret, *layer));
    let own = runtime
        .spec
        .image_pull_secrets
        .iter()
        .map(|s| (s, Layer::Runtime));
    for (Reference { name }, layer) in inherited.chain(own) {
        if !name.is_empty() && named.insert(name) {
            plan.append(
                &mut list,
                Field::PullSecret,
                name,
                &json!({ "name": name }),
                layer,
            );
        }
    }
}
