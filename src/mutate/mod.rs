//! Patches for pods and Jobs: [`Target::recognise`] says whose the object is, and [`plan`] says
//! what it gets.

mod applied;
mod dependencies;
mod metadata;
mod plan;
pub mod sample;
mod supply;
mod target;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, sync::Arc};

use serde_json::json;

use self::target::Stage;
pub use self::{
    plan::{Field, Plan},
    target::{Role, Target},
};
use crate::{
    fluid::{
        dataset::Secrets,
        loader::{ClassLoader, Layer, Loader, Problem},
        settings::Settings,
    },
    k8s::pod::Reference,
    text::quote,
};

/// The objects that a patch is made from. `None` means that one is known not to exist.
#[derive(Debug, Default)]
pub struct Sources {
    pub runtime: Option<Arc<Settings>>,
    // Only a loader reads these.
    pub class: Option<Arc<ClassLoader>>,
    pub dataset: Option<Arc<Secrets>>,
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
    if runtime.skipped {
        return plan;
    }
    match &target.stage {
        Stage::Component(component) => {
            metadata::overwrite(&mut plan, target, runtime, *component);
            append_pull_secrets(&mut plan, target, runtime, &[]);
        }
        Stage::Loader(pod) => {
            let nothing = Loader::default();
            let loader = match sources.class.as_deref() {
                Some(ClassLoader(Ok(loader))) => loader,
                Some(ClassLoader(Err(problems))) => {
                    plan.problems = problems.iter().map(|p| in_class(p, runtime)).collect();
                    &nothing
                }
                None => {
                    let name = quote(&runtime.class);
                    plan.warn(format!(
                        "no class dependencies added: there is no CacheRuntimeClass {name}"
                    ));
                    &nothing
                }
            };
            metadata::fill_in(&mut plan, target, runtime, loader);
            // Kubernetes adds a ServiceAccount's pull secrets only to a pod that has none, so a
            // first entry in a Job's template would suppress them. The pod's turn comes later.
            if !target.is_job || !target.pull_secrets.is_empty() {
                append_pull_secrets(&mut plan, target, runtime, &loader.pull_secrets);
            }
            dependencies::add(&mut plan, target, pod, loader, sources.dataset.as_deref());
        }
    }
    plan
}

/// What brings a running component pod's labels and annotations up to date.
pub fn refresh(target: &Target<'_>, runtime: &Settings) -> Plan {
    let mut plan = Plan::default();
    if let (Stage::Component(component), false) = (&target.stage, runtime.skipped) {
        metadata::refresh(&mut plan, target, runtime, *component);
    }
    plan
}

fn in_class(problem: &Problem, runtime: &Settings) -> Problem {
    Problem {
        field: format!(
            "CacheRuntimeClass {} {}",
            quote(&runtime.class),
            problem.field
        ),
        message: problem.message.clone(),
    }
}

fn append_pull_secrets(
    plan: &mut Plan,
    target: &Target<'_>,
    runtime: &Settings,
    inherited: &[(Reference, Layer)],
) {
    let mut named: HashSet<_> = target.pull_secrets.iter().map(|s| &*s.name).collect();
    let mut list = target
        .spec_path()
        .child("imagePullSecrets", !named.is_empty());
    let inherited = inherited.iter().map(|(secret, layer)| (secret, *layer));
    let own = runtime.pull_secrets.iter().map(|s| (s, Layer::Runtime));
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
