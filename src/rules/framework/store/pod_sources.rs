//! Finds the objects from which the mutating webhook takes a pod's settings.

use std::sync::Arc;

use super::{
    Freshness::{self, CacheOnly, CacheThenLive},
    Lookup, ObjectStore, Query,
};
use crate::{
    fluid::{
        Key, Kind,
        dataset::Dataset,
        object::{Object, Resource},
        pod_settings::PodSettings,
    },
    mutate::{PatchTarget, PodRole, SourceKind, Sources},
    rules::Policy,
};

/// The most claims of one pod that are followed. It is more than a node can mount.
const MAX_CLAIMS: usize = 64;
/// The fields that a patch is made from. If any other field is unreadable, the pod is still patched.
const PATCHED_FROM: [&str; 4] = [
    "metadata",
    "podMetadata",
    "imagePullSecrets",
    "runtimeClassName",
];

impl dyn ObjectStore + '_ {
    /// `None` if the webhook is set not to patch such pods.
    pub fn sources_of(&self, target: &PatchTarget<'_>, policy: &Policy) -> Lookup<Option<Sources>> {
        if !target.is_of_cache_runtime() && !policy.patches_all_engines() {
            return Ok(None);
        }
        let key = &target.source;
        let owners = match target.source_kind {
            SourceKind::Runtime(kind) => {
                Vec::from_iter(self.patch_source(kind, key, CacheThenLive)?)
            }
            SourceKind::ReferenceOr(kind) => Vec::from_iter(match (self.reference(key)?, kind) {
                (None, Some(kind)) => self.patch_source(kind, key, CacheThenLive)?,
                (reference, _) => reference,
            }),
            SourceKind::AnyRuntime => Vec::from_iter(self.runtime(key)?),
            SourceKind::Migration => {
                let migration = self.patch_source(Kind::DataMigrate, key, CacheThenLive)?;
                let runtime = migration
                    .and_then(|migration| migration.link())
                    .map(|key| self.runtime(&key));
                Vec::from_iter(runtime.transpose()?.flatten())
            }
            SourceKind::Claims => self.mounted_by(target)?,
        };
        let mut sources = Sources {
            namespace: if owners.is_empty() {
                None
            } else {
                self.object(
                    Kind::Namespace,
                    &Key::cluster_scoped(&key.namespace),
                    CacheOnly,
                )?
            },
            owners,
            ..Sources::default()
        };
        if let (Some(owner), PodRole::Loader, true) = (
            sources.owners.first(),
            target.role,
            target.is_of_cache_runtime(),
        ) && let (Some(class), Some(_)) = (owner.link(), PodSettings::of(owner, None))
        {
            sources.class = self.well_formed(Kind::CacheRuntimeClass, &class)?;
            sources.dataset = self.well_formed(Kind::Dataset, key)?;
        }
        Ok(Some(sources))
    }

    /// The runtimes, references and profiles behind the claims of a pod with a FUSE sidecar.
    fn mounted_by(&self, target: &PatchTarget<'_>) -> Lookup<Vec<Object>> {
        let mut owners = Vec::new();
        for claim in target.claims().iter().take(MAX_CLAIMS) {
            let mut key = Key::new(&target.source.namespace, claim);
            if let Some(reference) = self.reference(&key)? {
                // Another namespace's object mustn't choose a Secret of this one.
                let source = reference
                    .link()
                    .filter(|source| source.namespace == key.namespace);
                let is_skipped = reference.metadata().annotations.skips_patches();
                owners.push(reference);
                let (Some(source), false) = (source, is_skipped) else {
                    continue;
                };
                key = source;
            }
            let Some(runtime) = self
                .runtime(&key)?
                .filter(|runtime| PodSettings::of(runtime, None).is_some())
            else {
                continue;
            };
            if let (Object::Runtime(_), Some(profile)) = (&runtime, runtime.link()) {
                owners.extend(self.patch_source(Kind::ThinRuntimeProfile, &profile, CacheOnly)?);
            }
            owners.push(runtime);
        }
        Ok(owners)
    }

    fn reference(&self, key: &Key) -> Lookup<Option<Object>> {
        let dataset = self.patch_source(Kind::Dataset, key, CacheOnly)?;
        Ok(dataset
            .filter(|dataset| Dataset::of(dataset).is_some_and(|dataset| dataset.is_reference())))
    }

    fn runtime(&self, key: &Key) -> Lookup<Option<Object>> {
        let mut found =
            Kind::runtimes().filter_map(|kind| self.patch_source(kind, key, CacheOnly).transpose());
        found.next().transpose()
    }

    /// The look-up gets no answer if a field that the patch needs is unreadable.
    fn patch_source(&self, kind: Kind, key: &Key, freshness: Freshness) -> Lookup<Option<Object>> {
        let is_readable = |object: &Object| {
            let mut unreadable = object
                .metadata()
                .unreadable
                .iter()
                .flat_map(|field| field.path.names());
            !unreadable.any(|name| PATCHED_FROM.contains(&name))
        };
        let query = Query::named(kind, key, freshness);
        Ok(self
            .find(&query)
            .filter(|found| found.iter().all(is_readable))
            .ok_or(query)?
            .pop())
    }

    /// The look-up gets no answer if any field is unreadable.
    fn well_formed<T: Resource>(&self, kind: Kind, key: &Key) -> Lookup<Option<Arc<T>>> {
        let query = Query::named(kind, key, CacheThenLive);
        let is_well_formed = |object: &Object| object.metadata().unreadable.is_empty();
        let found = self
            .find(&query)
            .filter(|found| found.iter().all(is_well_formed))
            .ok_or(query)?;
        Ok(found.first().and_then(T::of).cloned())
    }
}
