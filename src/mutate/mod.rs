//! Patches for pods and Jobs. [`PatchTarget::recognise`] finds which runtime a pod or Job belongs to, and
//! [`plan`] builds its patch.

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

pub use self::{
    metadata::SkipKey,
    plan::{Plan, PodField},
    running::RunningPod,
    target::{PatchTarget, PodRole, SourceKind},
};
use crate::{
    fluid::{
        cache_runtime::CacheRuntime,
        class::Class,
        dataset::Dataset,
        keys::POD_METADATA,
        loader::{Layer, Loader},
        object::Object,
        pod_settings::PodSettings,
    },
    k8s::{pod::Reference, syntax::MAX_SUBDOMAIN},
    text::quote,
};

/// The objects that a patch is made from. An object that is absent here is known not to exist.
#[derive(Debug, Default)]
pub struct Sources {
    /// The runtime or reference Dataset that has the pod's settings. Only an application's pod can have
    /// several.
    pub owners: Vec<Object>,
    /// The pod's Namespace. It may be absent if it has no defaults.
    pub namespace: Option<Object>,
    // `class` and `dataset` are used only for a CacheRuntime's loader.
    pub class: Option<Arc<Class>>,
    pub dataset: Option<Arc<Dataset>>,
}

impl Sources {
    /// The pod settings of each owner that doesn't have the `skip` annotation.
    pub fn settings(&self, target: &PatchTarget<'_>) -> impl Iterator<Item = PodSettings<'_>> {
        let component = target.role.component();
        let namespace = self.namespace.as_ref().map(Object::metadata);
        (self.owners.iter()).filter_map(move |owner| {
            Some(PodSettings::of(owner, component)?.with_defaults(namespace))
        })
    }
}

pub fn plan(target: &PatchTarget<'_>, sources: &Sources) -> Plan {
    let mut plan = Plan::default();
    // Warn only for a CacheRuntime. Another engine's labels are generic, and may be on a pod that isn't
    // Fluid's.
    if sources.owners.is_empty() && target.is_of_cache_runtime() {
        let name = quote(&target.source.name);
        plan.warn(format!(
            "not patched: this namespace has no CacheRuntime {name}"
        ));
    }
    let Some(settings) = sources.settings(target).next() else {
        return plan;
    };
    warn_of_invalid_defaults(&mut plan, &settings);
    let mut loader = Cow::default();
    if let (Some(pod), Some(Object::CacheRuntime(runtime))) =
        (&target.loader, sources.owners.first())
    {
        loader = loader_from_class(&mut plan, runtime, sources.class.as_deref());
        plan.warnings.extend_from_slice(&loader.notes);
        profiles::yield_to_annotations(&mut plan, target.metadata, &pod.contents, &mut loader);
    }
    match target.role {
        PodRole::Component(_) | PodRole::Fuse => metadata::overwrite(&mut plan, target, &settings),
        PodRole::Loader | PodRole::Processor | PodRole::Migrator => {
            metadata::fill_in(&mut plan, target, &settings, &loader);
        }
        PodRole::Application => {}
    }
    // Kubernetes adds a ServiceAccount's pull secrets only to a pod that has none. So if a Job lists no
    // pull secrets, they are added to its pod instead, and the ServiceAccount's are kept.
    if !target.is_job || !target.pull_secrets.is_empty() {
        let inherited = loader
            .pull_secrets
            .iter()
            .map(|(secret, layer)| (secret.name.as_str(), *layer));
        let from_owners = sources
            .settings(target)
            .flat_map(|settings| settings.pull_secrets());
        append_pull_secrets(&mut plan, target, inherited.chain(from_owners));
    }
    if let Some(pod) = &target.loader {
        dependencies::add(&mut plan, target, pod, &loader, sources.dataset.as_deref());
        defaults::place(&mut plan, target, &pod.contents, &loader.defaults);
    }
    plan
}

fn warn_of_invalid_defaults(plan: &mut Plan, settings: &PodSettings<'_>) {
    if settings.unreadable_defaults().is_some() {
        plan.warn(format!(
            "the Namespace's {POD_METADATA} skipped: it can't be read; `fluid-admission audit` says why"
        ));
    }
    if let Some(name) = settings.invalid_default_secrets().next() {
        plan.warn(format!(
            "the Namespace's pull secret {} skipped: no Secret can have that name",
            quote(name)
        ));
    }
}

/// The settings that the class gives this runtime's loaders. If the class is missing or its declaration is
/// invalid, they are empty, and `plan` gets the reason.
fn loader_from_class<'a>(
    plan: &mut Plan,
    runtime: &CacheRuntime,
    class: Option<&'a Class>,
) -> Cow<'a, Loader> {
    match class.map(|class| (class, class.loader())) {
        Some((class, Ok(loader))) => return loader.for_runtime(runtime, class),
        Some((class, Err(problems))) => {
            let problems = problems.iter().cloned();
            plan.problems = problems
                .map(|problem| problem.in_object(&class.metadata))
                .collect();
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

fn append_pull_secrets<'a>(
    plan: &mut Plan,
    target: &PatchTarget<'a>,
    secrets: impl Iterator<Item = (&'a str, Layer)>,
) {
    let mut named: HashSet<_> = target
        .pull_secrets
        .iter()
        .map(|secret| &*secret.name)
        .collect();
    let mut list = target
        .spec_path()
        .child("imagePullSecrets", !named.is_empty());
    for (name, layer) in plan.limit(PodField::PullSecret, secrets) {
        if name.len() > MAX_SUBDOMAIN {
            let name = quote(name);
            plan.warn(format!(
                "pull secret {name} skipped: no Secret can have that name"
            ));
        } else if !name.is_empty() && named.insert(name) {
            plan.append(
                &mut list,
                PodField::PullSecret,
                name,
                &Reference { name: name.into() },
                layer,
            );
        }
    }
}
