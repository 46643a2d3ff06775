//! The settings that a class gives its loaders. They come from the class's loader declaration, and from the
//! component that the declaration inherits from.

mod adapt;
mod check;
mod declaration;
mod defaults;
mod inherit;
mod values;

use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use self::declaration::Declaration;
pub use self::defaults::Defaults;

use super::{
    Component, Problem,
    class_spec::{ClassSpec, ConfigMapMount, Dependencies},
    keys::DATA_OPERATIONS,
    names::LOADER_CONTAINER,
    runtime::RuntimePart,
};
use crate::{
    k8s::{
        opaque::Opaque,
        pod::{Container, Named, PodSpec, Reference, VolumeMount},
    },
    text::quote,
};

/// Where a value that a pod gets comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// Derived from Fluid's naming conventions. Every loader gets these values.
    Fluid,
    /// Declared for loaders on the class.
    Class,
    /// Inherited from a component of the class.
    Inherited(Component),
    Dataset,
    Runtime,
    /// Set on one component of the runtime.
    Component(Component),
    /// Set on one part of a built-in engine's runtime.
    Part(RuntimePart),
    /// Set in the `pod-metadata` or `image-pull-secrets` annotation, for a kind that lacks the field.
    Annotation,
    /// Set in one of those annotations on the Namespace, as a default.
    Namespace,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fluid => f.write_str("built-in"),
            Self::Class => f.write_str("class"),
            Self::Inherited(component) => write!(f, "class.{component}"),
            Self::Dataset => f.write_str("dataset"),
            Self::Runtime => f.write_str("runtime"),
            Self::Component(component) => write!(f, "runtime.{component}"),
            Self::Part(part) => write!(f, "runtime.{part}"),
            Self::Annotation => f.write_str("annotation"),
            Self::Namespace => f.write_str("namespace"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Loader {
    pub config_maps: Vec<(ConfigMapMount, Layer)>,
    pub mounts_secrets: bool,
    pub pull_secrets: Vec<(Reference, Layer)>,
    pub service_account: Option<(String, Layer)>,
    pub pod_security: Option<(Opaque, Layer)>,
    pub init_containers: Vec<(Container, Layer)>,
    pub volumes: Vec<(Named, Layer)>,
    pub defaults: Defaults,
    pub origin: Option<InheritedComponent>,
    /// What was left out or changed to suit a loader, and why.
    pub notes: Vec<String>,
    // The remaining fields are for the `dataloader` container.
    pub mounts: Vec<(VolumeMount, Layer)>,
    pub env: Vec<Named>,
    pub env_from: Vec<Value>,
    /// Each variable, with the name of the encrypt option that fills it.
    pub secret_env: BTreeMap<String, String>,
    pub security: Option<(Opaque, Layer)>,
}

/// The component that `inheritFrom` names.
#[derive(Clone, Debug)]
pub struct InheritedComponent {
    pub component: Component,
    pub has_service: bool,
    /// The name of the component's first container.
    main: Option<String>,
    /// The names of the component's init containers. In a loader they get the component's variables, so
    /// that they render the same config.
    pub init_containers: Vec<String>,
}

impl Loader {
    pub(super) fn of(class: &ClassSpec) -> Result<Self, Vec<Problem>> {
        let resolved = Declaration::parse(
            class
                .metadata
                .annotations
                .get(DATA_OPERATIONS)
                .unwrap_or_default(),
        )
        .and_then(|mut declared| {
            // The fields of `dataOperationSpecs` win over the annotation.
            if let Some((_, native)) = class.data_load() {
                if let Some(dependencies) = &native.dependencies {
                    let secret_env = std::mem::take(&mut declared.dependencies.secret_env);
                    declared.dependencies = dependencies.clone();
                    // A CRD that has `dependencies` may still prune `secretEnv`, so keep the annotation's.
                    if dependencies.secret_env.is_empty() {
                        declared.dependencies.secret_env = secret_env;
                    }
                }
                if let Some(template) = &native.template {
                    declared.template = template.clone();
                }
            }
            Self::resolve(class, declared)
        });
        resolved.map_err(|fixes| {
            let problem = |fix: String| {
                Problem::new(
                    field(class),
                    format!("loaders of this class can't be created; {fix}"),
                )
                .about(fix)
            };
            fixes.into_iter().map(problem).collect()
        })
    }

    fn resolve(class: &ClassSpec, declared: Declaration) -> Result<Self, Vec<String>> {
        let mut fixes = Vec::new();
        let secret_mount = declared.dependencies.secret_mount;
        let mut loader = Self::declared(declared.dependencies, declared.template.spec, &mut fixes);
        if let Some(component) = declared.inherit_from {
            let Some(definition) = class.component(component) else {
                let fix = format!("add topology.{component}, or change inheritFrom");
                return Err(vec![fix]);
            };
            loader.mounts_secrets |= secret_mount.is_none() && definition.mounts_secrets(component);
            loader.inherit(component, definition);
        }
        loader.adapt();
        fixes.extend(loader.fixes(class));
        if fixes.is_empty() {
            Ok(loader)
        } else {
            Err(fixes)
        }
    }

    /// A loader that has only the declared settings, with nothing inherited yet.
    fn declared(dependencies: Dependencies, pod: PodSpec, fixes: &mut Vec<String>) -> Self {
        let if_set = |context: Opaque| (!context.is_unset()).then_some((context, Layer::Class));
        let mut loader = Self {
            defaults: Defaults::of(&pod, fixes),
            config_maps: with_class_layer(dependencies.extra_resources.config_maps),
            mounts_secrets: dependencies.secret_mount.is_some_and(|mount| mount.enabled),
            secret_env: dependencies.secret_env,
            pull_secrets: with_class_layer(pod.image_pull_secrets),
            service_account: Some((pod.service_account_name, Layer::Class))
                .filter(|(name, _)| !name.is_empty()),
            pod_security: if_set(pod.security_context),
            init_containers: with_class_layer(pod.init_containers),
            volumes: with_class_layer(pod.volumes),
            ..Self::default()
        };
        for container in pod.containers {
            if container.name != LOADER_CONTAINER {
                let name = quote(&container.name);
                fixes.push(format!("name the container {name} {LOADER_CONTAINER}"));
            }
            loader.security = if_set(container.rest.get("securityContext"));
            if let Value::Array(sources) = container.field("envFrom") {
                loader.env_from.extend(sources);
            }
            loader.env.extend(container.env);
            // A later entry for the same container wins.
            let mounts = container.volume_mounts;
            loader.mounts.retain(|(earlier, _)| {
                (mounts.iter())
                    .all(|mount| mount.name != earlier.name && mount.path() != earlier.path())
            });
            loader.mounts.extend(with_class_layer(mounts));
        }
        loader
    }
}

/// The field to report a problem on, if the problem is in the class's loader declaration.
pub fn field(class: &ClassSpec) -> String {
    match class.data_load() {
        Some((index, native)) if native.dependencies.is_some() || native.template.is_some() => {
            format!("dataOperationSpecs[{index}]")
        }
        _ => declaration::FIELD.into(),
    }
}

fn with_class_layer<T>(entries: Vec<T>) -> Vec<(T, Layer)> {
    let entries = entries.into_iter();
    entries.map(|entry| (entry, Layer::Class)).collect()
}
