//! Fluid's controllers, and the stored objects that crash one.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::{
    link::{Bearing, Health, Link},
    walk::Walk,
};
use crate::{
    fluid::{
        Effect, Key, Kind,
        kind::View,
        live::{Progress, Vitals},
        object::Object,
    },
    rules::{Need, Occasion, Which},
};

const CULPRITS_SHOWN: usize = 5;

/// What crashes the controller of each kind. Every chain of an audit may ask, and finding out
/// takes judging the whole cluster.
#[derive(Default)]
pub struct Culprits(Mutex<HashMap<Kind, Vec<Object>>>);

impl Walk<'_> {
    pub fn controller(&mut self, object: &dyn Progress) -> Option<Link> {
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

    fn culprits(&mut self, kind: Kind) -> Vec<Link> {
        let known = self.culprits.0.lock().get(&kind).cloned();
        let culprits = known.unwrap_or_else(|| {
            let open = self.open.len();
            let found = self.search(kind);
            if self.open.len() == open {
                self.culprits.0.lock().insert(kind, found.clone());
            }
            found
        });
        let link = |object| Link::of(object, "crashes this controller", false);
        culprits.iter().take(CULPRITS_SHOWN).map(link).collect()
    }

    /// In every namespace.
    fn search(&mut self, kind: Kind) -> Vec<Object> {
        let kinds = if kind.is_runtime() {
            vec![kind]
        } else {
            Kind::with_view(View::DataOperation).collect()
        };
        let (facts, mut suspects) = (self.judge.facts, Vec::new());
        for kind in kinds {
            let all = self
                .see(facts.objects(Need::within(kind, None, Which::All)))
                .unwrap_or_default();
            // One list, where each runtime would ask for its own Dataset.
            if kind.is_runtime()
                && self
                    .see(facts.objects(Need::within(Kind::Dataset, None, Which::All)))
                    .is_some()
            {
                let datasets = all
                    .iter()
                    .map(|own| facts.object(Kind::Dataset, &own.metadata().key()));
                suspects.extend(datasets.flatten().flatten());
            }
            suspects.extend(all);
        }
        suspects.retain(|object| {
            let verdict = self.judge.judge(object, Occasion::Stored);
            self.open
                .extend(verdict.open.into_iter().filter(|open| open.is_decisive));
            verdict
                .findings
                .iter()
                .any(|own| own.problem.effect == Effect::Crashes)
                && !self.is_held(kind, object)
        });
        suspects
    }

    /// Whether the webhook keeps it from the controller. For a Dataset, its runtime is what is held.
    fn is_held(&mut self, runtime: Kind, object: &Object) -> bool {
        let facts = self.judge.facts;
        let held = match object {
            Object::Dataset(dataset) => self
                .see(facts.object(runtime, &dataset.metadata.key()))
                .flatten(),
            _ => Some(object.clone()),
        };
        held.is_some_and(|held| self.see(facts.is_held(held.metadata())) == Some(true))
    }
}
