//! Follows an object to everything that it depends on: claim, Dataset, runtime and controller.

use std::collections::HashSet;

use super::link::{Bearing, Health, Link};
use crate::{
    fluid::{
        Key, Kind,
        dataset::Dataset,
        kind::View,
        live::{Claim, Pod, Progress, Vitals},
        object::Object,
        operation::DataOperation,
    },
    rules::{Judge, Need, Open, Which, controller_crash},
};

/// References and `runAfter` can form a chain of any length.
const MAX_OBJECTS: usize = 64;

pub struct Walk<'a> {
    pub judge: &'a Judge<'a>,
    /// What it wanted to read, and couldn't.
    pub open: Vec<Open>,
    /// An application pod's node. The FUSE pods of other nodes don't concern it.
    pub node: Option<String>,
    visited: HashSet<(Kind, Key)>,
}

impl<'a> Walk<'a> {
    pub fn new(judge: &'a Judge<'a>) -> Self {
        Self {
            judge,
            open: Vec::new(),
            node: None,
            visited: HashSet::new(),
        }
    }

    pub fn follow(&mut self, object: &Object) -> Link {
        let is_new =
            self.visited.len() < MAX_OBJECTS && self.visited.insert(object.metadata().id());
        match object {
            Object::Pod(pod) => Self::pod(pod).above(self.claims(pod)),
            Object::Dataset(dataset) if is_new => self.dataset(object, dataset),
            Object::DataOperation(operation) if is_new => self.operation(object, operation),
            Object::Runtime(runtime) if is_new => self.runtime(object, &**runtime),
            Object::CacheRuntime(runtime) if is_new => self.runtime(object, &**runtime),
            Object::Class(_) | Object::Profile(_) => {
                Link::of(object, "exists", true).acting_as(Bearing::Template)
            }
            _ => Link::new(
                object.kind().name(),
                object.metadata().key(),
                "not followed further",
                Health::Unknown,
            ),
        }
    }

    /// Notes what isn't known, and carries on without it.
    pub fn see<T>(&mut self, found: Result<T, Need>) -> Option<T> {
        let open = found.as_ref().err().cloned().map(|need| Open {
            rule: "",
            need,
            is_decisive: false,
        });
        self.open.extend(open);
        found.ok()
    }

    fn named(&mut self, kind: Kind, key: Key) -> Link {
        match self.see(self.judge.facts.object(kind, &key)) {
            Some(Some(object)) => self.follow(&object),
            Some(None) => Link::absent(kind.name(), key),
            None => Link::unseen(kind.name(), key),
        }
    }

    fn claims(&mut self, pod: &Pod) -> Vec<Link> {
        const CLAIM: Kind = Kind::PersistentVolumeClaim;
        self.node = Some(pod.node.clone());
        let mut links = Vec::new();
        for name in pod.claims.iter().filter(|_| !pod.has_ended()) {
            let (key, facts) = (Key::new(&pod.metadata.namespace, name), self.judge.facts);
            let dataset = self.see(facts.object(Kind::Dataset, &key)).flatten();
            let link = match self.see(facts.one::<Claim>(CLAIM, &key)) {
                // Another driver's volume.
                Some(Some(claim)) if dataset.is_none() && claim.is_bound() => continue,
                Some(Some(claim)) => Link::of(
                    &Object::Claim(claim.clone()),
                    &claim.status.phase,
                    claim.is_bound(),
                ),
                Some(None) => Link::absent(CLAIM.name(), key),
                None => Link::unseen(CLAIM.name(), key),
            };
            links.push(link.above(dataset.map(|dataset| self.follow(&dataset))));
        }
        links
    }

    fn dataset(&mut self, object: &Object, dataset: &Dataset) -> Link {
        let (key, is_going) = (dataset.metadata.key(), dataset.metadata.is_terminating());
        let mut link = Link::of(object, dataset.state(), dataset.has_arrived() && !is_going);
        link.links.extend(self.controller(dataset));
        if is_going {
            return link;
        }
        link.links.extend(
            dataset
                .sound_source()
                .map(|(source, _)| self.named(Kind::Dataset, source)),
        );
        // The walk may have come from the runtime.
        if Kind::runtimes().any(|kind| self.visited.contains(&(kind, key.clone()))) {
            return link;
        }
        let found: Vec<_> = Kind::runtimes()
            .map(|kind| self.see(self.judge.facts.object(kind, &key)))
            .collect();
        let mut runtimes: Vec<_> = found
            .iter()
            .flatten()
            .flatten()
            .map(|runtime| self.follow(runtime))
            .collect();
        if runtimes.is_empty() {
            let lacking = if found.contains(&None) {
                Link::unseen
            } else {
                Link::absent
            };
            runtimes.push(lacking("runtime", key));
        }
        link.above(runtimes)
    }

    fn runtime(&mut self, object: &Object, runtime: &dyn Progress) -> Link {
        let own = runtime.metadata();
        let dataset = self
            .see(self.judge.facts.one::<Dataset>(Kind::Dataset, &own.key()))
            .flatten();
        // A reference's ThinRuntime sets nothing up, so the Dataset tells more than its status.
        let is_serving =
            dataset.is_some_and(|dataset| dataset.has_arrived()) && !own.is_terminating();
        let mut link = Link::of(
            object,
            if is_serving {
                "serving"
            } else {
                runtime.state()
            },
            is_serving,
        );
        if own.is_terminating() {
            return link.above(self.controller(runtime));
        }
        if !self.visited.contains(&(Kind::Dataset, own.key())) {
            link.links.push(self.named(Kind::Dataset, own.key()));
        }
        let template = match own.kind {
            Kind::CacheRuntime => Kind::CacheRuntimeClass,
            _ => Kind::ThinRuntimeProfile,
        };
        link.links
            .extend(object.link().map(|key| self.named(template, key)));
        link.above(self.controller(runtime))
            .above(self.workloads(object))
    }

    fn operation(&mut self, object: &Object, operation: &DataOperation) -> Link {
        let is_going = operation.metadata.is_terminating();
        if is_going || operation.has_arrived() {
            return Link::of(object, operation.state(), !is_going)
                .above(self.controller(operation));
        }
        let open = self.open.len();
        let workloads = self.workloads(object);
        // Fluid calls it Executing even while it fails to create the Job.
        let is_running =
            operation.stage() == "Executing" && (!workloads.is_empty() || self.open.len() > open);
        let mut link =
            Link::of(object, operation.state(), is_running).above(self.controller(operation));
        let target =
            Some((Kind::Dataset, operation.target())).filter(|(_, key)| !key.name.is_empty());
        let predecessor = operation.predecessor().filter(|_| workloads.is_empty());
        for id in target.into_iter().chain(predecessor) {
            if !self.visited.contains(&id) {
                link.links.push(self.named(id.0, id.1));
            }
        }
        link.above(workloads)
    }

    fn controller(&mut self, object: &dyn Progress) -> Option<Link> {
        let own = object.metadata();
        let controller = object
            .needs_controller()
            .then(|| self.judge.facts.controller_of(own.kind))?;
        let controller = self.see(controller)?;
        self.visited
            .insert((Kind::Deployment, Key::cluster_scoped(&controller.name)))
            .then_some(())?;
        let (state, health, culprits) = match controller.vitals(self.judge.now) {
            Vitals::Running => ("running", Health::Ok, Vec::new()),
            Vitals::Absent => ("doesn't exist", Health::Bad, Vec::new()),
            Vitals::ScaledToZero => ("scaled to zero", Health::Bad, Vec::new()),
            Vitals::NotReady => ("no pod is ready", Health::Bad, Vec::new()),
            Vitals::Crashing(_) => ("keeps crashing", Health::Bad, self.culprits(own.kind)),
        };
        let link = Link::new(
            "controller",
            Key::new(controller.namespace(), &controller.name),
            state,
            health,
        );
        Some(link.above(culprits).acting_as(Bearing::Controller))
    }

    /// The stored objects, in any namespace, that crash the controller of this kind.
    fn culprits(&mut self, kind: Kind) -> Vec<Link> {
        let kinds = if kind.is_runtime() {
            vec![kind]
        } else {
            Kind::with_view(View::DataOperation).collect()
        };
        let (facts, mut suspects) = (self.judge.facts, Vec::new());
        for kind in kinds {
            for object in self
                .see(facts.objects(Need::within(kind, None, Which::All)))
                .into_iter()
                .flatten()
            {
                if kind.is_runtime() {
                    suspects.extend(
                        self.see(facts.object(Kind::Dataset, &object.metadata().key()))
                            .flatten(),
                    );
                }
                suspects.push(object);
            }
        }
        suspects.retain(|object| {
            let verdict = self.judge.explain(object);
            let rule = controller_crash::RULE.id;
            self.open
                .extend(verdict.open.into_iter().filter(|open| open.rule == rule));
            verdict.findings.iter().any(|finding| finding.rule == rule)
        });
        suspects
            .iter()
            .map(|object| Link::of(object, "crashes this controller", false))
            .collect()
    }
}
