//! Adds a loader's dependencies to its pod: volumes, init containers, mounts, variables and identity.
//! Nothing that the pod already has is changed.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use serde::Deserialize;
use serde_json::Value;

use super::{
    PatchTarget, Plan, PodField,
    supply::{self, MountedVolume},
    target::LoaderPod,
};
use crate::{
    admission::{patch::Parent, workload::FullPodSpec},
    fluid::{
        Key,
        dataset::Dataset,
        loader::{Layer, Loader},
        names::LOADER_CONTAINER,
    },
    k8s::{
        opaque::Opaque,
        pod::{Container, Named, VolumeMount, env_source_name},
    },
    text::quote,
};

pub fn add(
    plan: &mut Plan,
    target: &PatchTarget<'_>,
    pod: &LoaderPod<'_>,
    loader: &Loader,
    dataset: Option<&Dataset>,
) {
    let Some(container) = pod.contents.containers.get(pod.container) else {
        return;
    };
    let mut spec = target.spec_path();
    let mut container_path = spec
        .child("containers", true)
        .child(&pod.container.to_string(), true);

    // Only a Job gets the ServiceAccount. By the time that a pod reaches the webhook, it already has the
    // token of its old ServiceAccount.
    if target.is_job
        && let Some((name, layer)) = &loader.service_account
    {
        let present = Opaque::of(&pod.contents.service_account_name);
        let declared = Opaque::of(name);
        set_if_unset(
            plan,
            &mut spec,
            PodField::ServiceAccount,
            "pod",
            &present,
            &declared,
            *layer,
        );
    }
    let field = PodField::SecurityContext;
    if let Some((declared, layer)) = &loader.pod_security {
        let present = &pod.contents.security_context;
        set_if_unset(plan, &mut spec, field, "pod", present, declared, *layer);
    }
    if let Some((declared, layer)) = &loader.security {
        let present = &container.rest.get(field.name());
        set_if_unset(
            plan,
            &mut container_path,
            field,
            LOADER_CONTAINER,
            present,
            declared,
            *layer,
        );
    }
    let field = PodField::Resources;
    if let Some(default) = &loader.defaults.resources
        && container.rest.get(field.name()).is_unset()
    {
        plan.patch.set(&mut container_path, field.name(), default);
        plan.note(field, LOADER_CONTAINER, Layer::Class);
    }

    let mut files = supply::config_maps(&target.source.name, &loader.config_maps);
    let init_containers = (loader.init_containers.iter())
        .map(|(declared, layer)| (configured(declared, &target.source, loader, &files), *layer));
    let init_containers = missing_containers(plan, &pod.contents, init_containers);
    if loader.mounts_secrets {
        files.extend(supply::secrets(plan, dataset));
    }
    let mounts = missing_mounts(plan, &pod.contents, container, loader, &files);

    let in_init = init_containers
        .iter()
        .flat_map(|(container, _)| &container.volume_mounts);
    let mounted = mounts.iter().map(|(mount, _)| *mount).chain(in_init);
    let mounted: HashSet<_> = mounted.map(|mount| &mount.name).collect();
    let supplied = files
        .iter()
        .filter(|files| mounted.contains(&files.volume.name));
    let volumes = supplied.map(|files| (&files.volume, files.layer));
    let volumes = borrowed(&loader.volumes).chain(volumes);
    append_named(
        plan,
        &spec,
        PodField::Volume,
        &pod.contents.volumes,
        volumes,
    );

    let mut list = list(
        &spec,
        PodField::InitContainer,
        &pod.contents.init_containers,
    );
    for (container, layer) in &init_containers {
        plan.append(
            &mut list,
            PodField::InitContainer,
            &container.name,
            container,
            *layer,
        );
    }
    let mut list = self::list(&container_path, PodField::Mount, &container.volume_mounts);
    for (mount, layer) in mounts {
        plan.append(&mut list, PodField::Mount, &mount.mount_path, mount, layer);
    }

    let supplied = supply::variables(&target.source);
    let env = unless_declared(&supplied, &loader.env).map(|variable| (variable, Layer::Fluid));
    // The Secrets' variables go before the declared variables, so that a declared value can use `$(NAME)`.
    let secret = supply::secret_variables(plan, &loader.secret_env, dataset);
    let env = env.chain(secret.iter().map(|variable| (variable, Layer::Dataset)));
    let env = env.chain(loader.env.iter().map(|variable| (variable, Layer::Class)));
    append_named(plan, &container_path, PodField::Env, &container.env, env);
    if !loader.env_from.is_empty() {
        append_env_sources(plan, &container_path, container, &loader.env_from);
    }
}

fn append_env_sources(plan: &mut Plan, parent: &Parent, container: &Container, wanted: &[Value]) {
    let field = PodField::EnvFrom;
    let present = Vec::<Opaque>::deserialize(container.field(field.name())).unwrap_or_default();
    let mut list = list(parent, field, &present);
    for source in wanted
        .iter()
        .filter(|source| !present.contains(&Opaque::of(source)))
    {
        let name = env_source_name(source).unwrap_or_default();
        plan.append(&mut list, field, name, source, Layer::Class);
    }
}

/// The init container as Fluid would configure it in a component's pod.
fn configured(
    declared: &Container,
    runtime: &Key,
    loader: &Loader,
    files: &[MountedVolume],
) -> Container {
    let mut supplied = Vec::from(supply::variables(runtime));
    if let Some(origin) = &loader.origin
        && origin.init_containers.contains(&declared.name)
    {
        supplied.extend(supply::identity_variables(&runtime.name, origin));
    }
    // The supplied variables go first, so that the container's own values can use `$(NAME)`.
    let env = unless_declared(&supplied, &declared.env).chain(&declared.env);

    let mut paths: HashSet<_> = declared
        .volume_mounts
        .iter()
        .map(VolumeMount::path)
        .collect();
    let mounts = files.iter().map(|files| &files.mount);
    let mounts = mounts.filter(|mount| paths.insert(mount.path()));
    Container {
        name: declared.name.clone(),
        env: env.cloned().collect(),
        volume_mounts: declared
            .volume_mounts
            .iter()
            .chain(mounts)
            .cloned()
            .collect(),
        rest: declared.rest.clone(),
    }
}

fn unless_declared<'a>(
    supplied: &'a [Named],
    declared: &[Named],
) -> impl Iterator<Item = &'a Named> {
    supplied
        .iter()
        .filter(|variable| declared.iter().all(|other| other.name != variable.name))
}

/// The declared init containers that the pod doesn't have yet. Warns if the pod has a different container
/// of the same name.
fn missing_containers(
    plan: &mut Plan,
    pod: &FullPodSpec,
    declared: impl Iterator<Item = (Container, Layer)>,
) -> Vec<(Container, Layer)> {
    let present = pod.init_containers.iter().chain(&pod.containers);
    let present: HashMap<_, _> = present
        .map(|container| (&container.name, container))
        .collect();

    let missing = declared.filter(|(declared, _)| {
        let taken = present.get(&declared.name);
        if taken.is_some_and(|taken| !Opaque::of(declared).is_subset_of(&Opaque::of(taken))) {
            warn_taken(plan, PodField::InitContainer, &declared.name);
        }
        taken.is_none()
    });
    missing.collect()
}

/// The mounts that the container doesn't have yet. Warns if it has a different mount at the same path.
fn missing_mounts<'a>(
    plan: &mut Plan,
    pod: &'a FullPodSpec,
    container: &'a Container,
    loader: &'a Loader,
    files: &'a [MountedVolume],
) -> Vec<(&'a VolumeMount, Layer)> {
    let sources: HashMap<_, _> = pod
        .volumes
        .iter()
        .map(|volume| (&volume.name, &volume.rest))
        .collect();
    let mut taken: HashMap<_, _> = container
        .volume_mounts
        .iter()
        .map(|mount| (mount.path(), mount))
        .collect();
    let declared = borrowed(&loader.mounts).map(|(mount, layer)| (mount, None, layer));
    let supplied = files
        .iter()
        .map(|files| (&files.mount, Some(&files.volume.rest), files.layer));

    let mut missing = Vec::new();
    for (mount, source, layer) in declared.chain(supplied) {
        let present = match taken.entry(mount.path()) {
            Entry::Occupied(present) => *present.get(),
            Entry::Vacant(path) => {
                missing.push((*path.insert(mount), layer));
                continue;
            }
        };
        // A newer Fluid may mount the same files under another name.
        let is_same = match (source, sources.get(&present.name)) {
            (Some(wanted), Some(existing)) => wanted.is_subset_of(existing),
            _ => present.name == mount.name && mount.rest.is_subset_of(&present.rest),
        };
        if !is_same {
            warn_taken(plan, PodField::Mount, &mount.mount_path);
        }
    }
    missing
}

/// Appends the volumes or variables whose names are free. Warns if a name is taken by a different entry.
fn append_named<'a>(
    plan: &mut Plan,
    parent: &Parent,
    field: PodField,
    present: &'a [Named],
    wanted: impl Iterator<Item = (&'a Named, Layer)>,
) {
    let mut list = list(parent, field, present);
    let mut taken: HashMap<_, _> = present.iter().map(|item| (&item.name, item)).collect();
    for (item, layer) in wanted {
        match taken.entry(&item.name) {
            Entry::Vacant(name) => {
                plan.append(&mut list, field, &item.name, name.insert(item), layer);
            }
            Entry::Occupied(present) if item.rest.is_subset_of(&present.get().rest) => {}
            Entry::Occupied(_) => warn_taken(plan, field, &item.name),
        }
    }
}

/// Sets a field of the pod or container called `name`, unless the field already has a value.
fn set_if_unset(
    plan: &mut Plan,
    parent: &mut Parent,
    field: PodField,
    name: &str,
    present: &Opaque,
    declared: &Opaque,
    layer: Layer,
) {
    if declared.is_unset() {
        return;
    }
    if present.is_unset() {
        plan.patch.set(parent, field.name(), declared);
        plan.note(field, name, layer);
    } else if !declared.is_subset_of(present) {
        warn_taken(plan, field, name);
    }
}

fn warn_taken(plan: &mut Plan, field: PodField, name: &str) {
    let (field, name) = (field.name(), quote(name));
    plan.warn(format!(
        "{field} {name} skipped: the loader already has a different one, and keeps it"
    ));
}

fn list<T>(parent: &Parent, field: PodField, present: &[T]) -> Parent {
    parent.child(field.name(), !present.is_empty())
}

fn borrowed<T>(entries: &[(T, Layer)]) -> impl Iterator<Item = (&T, Layer)> {
    entries.iter().map(|(entry, layer)| (entry, *layer))
}
