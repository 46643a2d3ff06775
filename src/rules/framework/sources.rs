//! Finds the objects from which a pod gets its settings.

use std::sync::Arc;

use super::{Facts, Need, Policy, Which};
use crate::{
    fluid::{
        Key, Kind,
        dataset::Dataset,
        object::{Object, Resource},
        pod_settings::PodSettings,
    },
    mutate::{Origin, Role, Sources, Target},
};

/// Of one pod. More than a node can mount.
const MAX_CLAIMS: usize = 64;
/// A mistake in any other field of a runtime can't stop a pod.
const PATCHED_FROM: [&str; 4] = [
    "metadata",
    "podMetadata",
    "imagePullSecrets",
    "runtimeClassName",
];

impl dyn Facts + '_ {
    /// `None` if the policy leaves such pods alone.
    pub fn sources_of(
        &self,
        target: &Target<'_>,
        policy: &Policy,
    ) -> Result<Option<Sources>, Need> {
        if !target.is_of_cache_runtime() && !policy.patches_all_engines() {
            return Ok(None);
        }
        let key = &target.source;
        let owners = match target.origin {
            Origin::Runtime(kind) => Vec::from_iter(self.usable(kind, key, Which::Expected)?),
            Origin::ReferenceOr(kind) => Vec::from_iter(match (self.reference(key)?, kind) {
                (None, Some(kind)) => self.usable(kind, key, Which::Expected)?,
                (reference, _) => reference,
            }),
            Origin::AnyRuntime => Vec::from_iter(self.runtime(key)?),
            Origin::Migration => {
                let migration = self.usable(Kind::DataMigrate, key, Which::Expected)?;
                let runtime = migration
                    .and_then(|migration| migration.link())
                    .map(|key| self.runtime(&key));
                Vec::from_iter(runtime.transpose()?.flatten())
            }
            Origin::Claims => self.mounted_by(target)?,
        };
        let mut sources = Sources {
            owners,
            ..Sources::default()
        };
        if let (Some(owner), Role::Loader, true) = (
            sources.owners.first(),
            target.role,
            target.is_of_cache_runtime(),
        ) && let (Some(class), Some(_)) = (owner.link(), PodSettings::of(owner, None))
        {
            sources.class = self.whole(Kind::CacheRuntimeClass, &class)?;
            sources.dataset = self.whole(Kind::Dataset, key)?;
        }
        Ok(Some(sources))
    }

    fn mounted_by(&self, target: &Target<'_>) -> Result<Vec<Object>, Need> {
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
                owners.extend(self.usable(Kind::ThinRuntimeProfile, &profile, Which::Known)?);
            }
            owners.push(runtime);
        }
        Ok(owners)
    }

    fn reference(&self, key: &Key) -> Result<Option<Object>, Need> {
        let dataset = self.usable(Kind::Dataset, key, Which::Known)?;
        Ok(dataset
            .filter(|dataset| Dataset::of(dataset).is_some_and(|dataset| dataset.is_reference())))
    }

    fn runtime(&self, key: &Key) -> Result<Option<Object>, Need> {
        let mut found =
            Kind::runtimes().filter_map(|kind| self.usable(kind, key, Which::Known).transpose());
        found.next().transpose()
    }

    fn usable(
        &self,
        kind: Kind,
        key: &Key,
        which: fn(String) -> Which,
    ) -> Result<Option<Object>, Need> {
        let is_usable = |object: &Object| {
            let mut unreadable = object
                .metadata()
                .unreadable
                .iter()
                .flat_map(|(path, _)| path.names());
            !unreadable.any(|name| PATCHED_FROM.contains(&name))
        };
        let need = Need::one(kind, key, which);
        Ok(self
            .find(&need)
            .filter(|found| found.iter().all(is_usable))
            .ok_or(need)?
            .pop())
    }

    fn whole<T: Resource>(&self, kind: Kind, key: &Key) -> Result<Option<Arc<T>>, Need> {
        let need = Need::one(kind, key, Which::Expected);
        let is_whole = |object: &Object| object.metadata().unreadable.is_empty();
        let found = self
            .find(&need)
            .filter(|found| found.iter().all(is_whole))
            .ok_or(need)?;
        Ok(found.first().and_then(T::of).cloned())
    }
}
