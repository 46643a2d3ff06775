//! How Fluid's objects relate to those of Kubernetes, for the diagnoses and for `explain`.

use std::{cmp::Reverse, sync::Arc};

use k8s_openapi::jiff::Timestamp;

use super::{
    Checked, Facts, Need, Which,
    lookups::{Found, Listed},
};
use crate::fluid::{
    Key, Kind,
    dataset::Dataset,
    live::{Controller, Event, Hold, Pod, Progress, Serving, Workload, maker},
    meta::{Metadata, Owner},
    object::{Object, Resource},
};

/// Unlike a rule's own lookups, these include objects that are being deleted.
impl dyn Facts + '_ {
    pub fn objects(&self, need: Need) -> Result<Vec<Object>, Need> {
        self.find(&need).ok_or(need)
    }

    pub fn object(&self, kind: Kind, key: &Key) -> Result<Option<Object>, Need> {
        Ok(self.objects(Need::one(kind, key, Which::Current))?.pop())
    }

    pub fn one<T: Resource>(&self, kind: Kind, key: &Key) -> Found<T> {
        Ok(self.object(kind, key)?.as_ref().and_then(T::of).cloned())
    }

    /// `None` stands for every namespace.
    pub fn every<T: Resource>(&self, kind: Kind, namespace: Option<&str>) -> Listed<T> {
        self.views(Need::within(kind, namespace, Which::All))
    }

    pub fn workloads_of(&self, owner: &Metadata, kind: Kind) -> Listed<Workload> {
        let mut workloads = self.linked::<Workload>(kind, owner)?;
        workloads.retain(|workload| workload.belongs_to(owner));
        Ok(workloads)
    }

    pub fn pods_of(&self, workload: &Metadata) -> Listed<Pod> {
        let mut pods = self.linked::<Pod>(Kind::Pod, workload)?;
        pods.retain(|pod| is_owned(&pod.metadata, workload));
        Ok(pods)
    }

    /// The latest first.
    pub fn warnings_about(&self, object: &Metadata) -> Listed<Event> {
        let mut events = self.linked::<Event>(Kind::Event, object)?;
        events.retain(|event| event.is_about(object));
        events.sort_by_key(|event| Reverse(event.seen_at()));
        Ok(events)
    }

    /// The DaemonSet whose pods serve the Dataset's mounts. A reference uses its source's.
    pub fn fuse_of(&self, dataset: &Dataset) -> Listed<Workload> {
        let key = dataset.source().unwrap_or_else(|| dataset.metadata.key());
        let mut whole = Ok(());
        let runtimes =
            Kind::runtimes().filter_map(|kind| seen(self.object(kind, &key), &mut whole)?);
        match runtimes.collect::<Vec<_>>().first() {
            Some(runtime) => self.workloads_of(runtime.metadata(), Kind::DaemonSet),
            None => whole.map(|()| Vec::new()),
        }
    }

    /// Whether the webhook has refused Fluid's first write to it, so that it crashes nothing.
    pub fn is_held(&self, object: &Metadata) -> Result<bool, Need> {
        let events = self.warnings_about(object)?;
        Ok(events.iter().any(|event| event.reason == "SetUpHeld"))
    }

    /// Those of [`Serving::parts`] that don't exist, although the Dataset has been Bound.
    pub fn lost_workloads(&self, runtime: &dyn Serving) -> Result<Vec<(Kind, String)>, Need> {
        let mut lost = Vec::new();
        if self.has_served(runtime)? {
            for (kind, part) in runtime.parts() {
                let found = self.workloads_of(runtime.metadata(), kind)?;
                if !found.iter().any(|own| own.metadata.name.ends_with(&part)) {
                    lost.push((kind, part));
                }
            }
        }
        Ok(lost)
    }

    /// The Event that says that Fluid keeps failing to sync it.
    pub fn failing_sync(&self, runtime: &dyn Serving, now: Timestamp) -> Found<Event> {
        if !self.has_served(runtime)? {
            return Ok(None);
        }
        let events = self.warnings_about(runtime.metadata())?;
        Ok(events.into_iter().find(|event| event.is_failing_sync(now)))
    }

    /// Fluid calls a Dataset Failed when a runtime that served it is in trouble.
    fn has_served(&self, runtime: &dyn Serving) -> Result<bool, Need> {
        let own = runtime.metadata();
        let dataset = self.one::<Dataset>(Kind::Dataset, &own.key())?;
        Ok(!own.is_terminating()
            && dataset.is_some_and(|own| own.has_arrived() || own.stage() == "Failed"))
    }

    /// The one that handles objects of this kind.
    pub fn controller_of(&self, kind: Kind) -> Result<Controller, Need> {
        let name = Controller::name_for(kind);
        let labelled = || Which::Labelled(format!("control-plane={name}"));
        let deployments =
            self.views::<Workload>(Need::within(Kind::Deployment, None, labelled()))?;
        let deployment = deployments
            .into_iter()
            .find(|own| own.metadata.name == name);
        let pods = match &deployment {
            Some(own) => self.views(Need::within(
                Kind::Pod,
                Some(&own.metadata.namespace),
                labelled(),
            ))?,
            None => Vec::new(),
        };
        Ok(Controller {
            name,
            deployment,
            pods,
        })
    }

    /// What is known to hold up the object's deletion, and whether that is all.
    pub fn hold_on(&self, object: &Metadata) -> (Hold, Checked) {
        let (mut hold, mut whole) = (Hold::default(), Ok(()));
        if object.kind == Kind::Dataset || object.kind.is_runtime() {
            let pods = self.every::<Pod>(Kind::Pod, Some(&object.namespace));
            let users = seen(pods, &mut whole).into_iter().flatten();
            for pod in users.filter(|pod| pod.is_active() && pod.claims.contains(&object.name)) {
                match self.first_maker(&pod.metadata, &mut whole) {
                    Some(maker) => hold
                        .makers
                        .extend([format!("{} {}", maker.kind, maker.name)]),
                    None => hold.pods.push(pod.metadata.name.clone()),
                }
            }
        }
        if object.kind == Kind::Dataset {
            let dataset = self.one::<Dataset>(Kind::Dataset, &object.key());
            whole = whole.and(dataset.map(|dataset| {
                hold.references.extend(
                    dataset
                        .iter()
                        .flat_map(|own| own.status.dataset_ref.clone()),
                );
            }));
        }
        let controller = self.controller_of(object.kind);
        whole = whole.and(controller.map(|controller| hold.controller = Some(controller)));
        (hold, whole)
    }

    /// What a user wrote to get this pod, such as its Deployment or DataProcess.
    fn first_maker(&self, pod: &Metadata, whole: &mut Checked) -> Option<Owner> {
        let mut owner = maker(pod)?.clone();
        // Each of these can be made by a later one, or by an operator.
        for kind in [
            Kind::ReplicaSet,
            Kind::Job,
            Kind::CronJob,
            Kind::StatefulSet,
        ] {
            if owner.kind == kind.name()
                && let Some(found) = seen(
                    self.object(kind, &Key::new(&pod.namespace, &owner.name)),
                    whole,
                )
                && let Some(next) = found.as_ref().and_then(|own| maker(own.metadata()))
            {
                owner = next.clone();
            }
        }
        Some(owner)
    }

    fn linked<T: Resource>(&self, kind: Kind, target: &Metadata) -> Listed<T> {
        self.views(Need::within(
            kind,
            Some(&target.namespace),
            Which::LinkedTo(target.key()),
        ))
    }

    fn views<T: Resource>(&self, need: Need) -> Result<Vec<Arc<T>>, Need> {
        Ok(self
            .objects(need)?
            .iter()
            .filter_map(T::of)
            .cloned()
            .collect())
    }
}

/// Carries on without what can't be read, and notes in `whole` that something was lacking.
pub fn seen<T>(found: Result<T, Need>, whole: &mut Checked) -> Option<T> {
    found
        .map_err(|need| *whole = whole.clone().and(Err(need)))
        .ok()
}

fn is_owned(object: &Metadata, owner: &Metadata) -> bool {
    object.owners(owner.kind).any(|own| own.name == owner.name)
}

impl super::Context<'_> {
    /// Reports what holds an object that has been terminating for too long.
    pub fn with_hold(&mut self, object: &Metadata) -> Checked {
        let Some(since) = object
            .terminating_since()
            .filter(|since| self.judge.is_overdue(*since))
        else {
            return Ok(());
        };
        let (hold, whole) = self.judge.facts.hold_on(object);
        self.report(hold.problem(object, since, self.judge.now));
        whole
    }
}
