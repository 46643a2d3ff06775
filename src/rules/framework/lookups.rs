//! How a check reads other objects.

use std::sync::Arc;

use super::{Checked, Context, Need, Venue, Which};
use crate::{
    fluid::{
        Effect, Key, Kind, Problem, Timing,
        cache_runtime::CacheRuntime,
        class::Class,
        dataset::Dataset,
        engines::{Engine, Quirk},
        kind::View,
        live::Bare,
        meta::{Metadata, SKIP},
        object::{Object, Resource},
        runtime::Runtime,
    },
    text::{nearest, quote},
};

pub type Found<T> = Result<Option<Arc<T>>, Need>;
pub type Listed<T> = Result<Vec<Arc<T>>, Need>;

impl Context<'_> {
    /// The object as it is now. A denial may rest only on these.
    pub fn get<T: Resource>(&mut self, kind: Kind, key: &Key) -> Found<T> {
        Ok(self
            .current(kind, key)?
            .and_then(|object| T::of(&object).cloned()))
    }

    /// As it is now, unless it [counts as gone](Self::is_gone).
    pub fn confirm<T: Resource>(&mut self, known: &T) -> Found<T> {
        let found = self.get::<T>(known.metadata().kind, &known.metadata().key())?;
        Ok(found.filter(|now| !self.is_gone(now.metadata())))
    }

    /// An object that is being deleted is no ground for a finding, until Fluid is about to use it.
    fn is_gone(&self, object: &Metadata) -> bool {
        object.is_terminating() && !self.is_set_up
    }

    /// The runtimes of built-in engines that have this name, as the watches last saw them.
    pub fn runtimes_named(&self, key: &Key) -> Listed<Runtime> {
        let found = Kind::with_view(View::Runtime).map(|kind| self.peek(kind, key, Which::Known));
        found.filter_map(Result::transpose).collect()
    }

    fn current(&mut self, kind: Kind, key: &Key) -> Result<Option<Object>, Need> {
        let need = Need::one(kind, key, Which::Current);
        let found = self.judge.facts.find(&need);
        let found = found
            .filter(|found| found.iter().all(is_whole))
            .ok_or(need)?;
        let Some(object) = found.into_iter().next() else {
            return Ok(None);
        };

        let is_new = self
            .grounds
            .iter()
            .all(|known| known.metadata().id() != object.metadata().id());
        if is_new && !self.is_judged_too(object.metadata()) {
            self.grounds.push(object.clone());
        }
        Ok(Some(object))
    }

    /// The object as a watch last saw it, which costs the server no request. `which` says whether to
    /// trust its absence.
    pub fn peek<T: Resource>(&self, kind: Kind, key: &Key, which: fn(String) -> Which) -> Found<T> {
        Ok(self.list(Need::one(kind, key, which))?.pop())
    }

    /// The objects of a kind in `key`'s namespace, or if they are many, those near its name.
    pub fn beside<T: Resource>(&self, kind: Kind, key: &Key) -> Listed<T> {
        self.list(Need::one(kind, key, Which::Around))
    }

    /// Those that don't [count as gone](Self::is_gone). One tenant's malformed object mustn't switch
    /// a rule off for the others, so it is left out.
    pub fn list<T: Resource>(&self, need: Need) -> Listed<T> {
        // A write isn't admitted while the unread part of its partner may hide a crash.
        let must_be_read = self.effect == Effect::Crashes
            && matches!(self.judge.venue, Venue::Admission)
            && need.key().is_some();
        let is_unread = |object: &Object| must_be_read && object.metadata().is_too_large();
        let found = self.judge.facts.find(&need);
        let found = (found.filter(|found| !found.iter().any(is_unread))).ok_or(need)?;
        let live = found
            .iter()
            .filter(|object| is_whole(object) && !self.is_gone(object.metadata()));
        Ok(live.filter_map(T::of).cloned().collect())
    }

    /// The objects that depend on `key`, in its namespace if it has one, but for those that report
    /// their own troubles.
    pub fn dependants<T: Resource>(&self, kind: Kind, key: &Key) -> Listed<T> {
        if matches!(self.judge.venue, Venue::Cluster { .. }) {
            return Ok(Vec::new());
        }
        let namespace = Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        let need = Need::within(kind, namespace, Which::LinkedTo(key.clone()));
        let found = self.judge.facts.find(&need).ok_or(need)?;
        let waiting = found.iter().filter(|object| {
            is_whole(object)
                && !object.metadata().is_terminating()
                && !self.is_judged_too(object.metadata())
        });
        Ok(waiting.filter_map(T::of).cloned().collect())
    }

    pub fn dataset(&mut self, key: &Key) -> Found<Dataset> {
        self.get(Kind::Dataset, key)
    }

    /// Files may hold only part of a system, so there it is missing only beside another of its kind.
    pub fn is_missing(&self, kind: Kind, key: &Key) -> Result<bool, Need> {
        let find = |need: Need| self.judge.facts.find(&need).ok_or(need);
        if key.name.is_empty() || !find(Need::one(kind, key, Which::Expected))?.is_empty() {
            return Ok(false);
        }
        let is_another = |object: &Object| object.metadata().id() != self.subject.id();
        Ok(!matches!(self.judge.venue, Venue::Files(_))
            || find(Need::within(kind, None, Which::Around(String::new())))?
                .iter()
                .any(is_another))
    }

    /// Reports that the object that `field` names is missing, and suggests a near name.
    pub fn report_if_missing(
        &mut self,
        kind: Kind,
        key: &Key,
        field: &str,
        effect: &str,
    ) -> Checked {
        if !self.is_missing(kind, key)? {
            return Ok(());
        }
        let need = Need::one(kind, key, Which::Around);
        let others = self.judge.facts.find(&need).ok_or(need)?;
        let others = others
            .iter()
            .map(Object::metadata)
            .filter(|other| other.id() != self.subject.id());
        let fix = match nearest(&key.name, others.map(|other| other.name.as_str())) {
            Some(near) => format!(
                "create it, or write {} if that is what you meant",
                quote(near)
            ),
            None => "create it, or correct the name".into(),
        };
        let message = format!(
            "there is no {kind} {} yet, so {effect}; {fix}",
            quote(&key.name)
        );
        let problem = Problem::new(field, message).about(&key.name);
        self.report(problem.timed(Timing::UntilCreated(kind)));
        Ok(())
    }

    /// The kinds of which a runtime has this name, as far as is known without a live read.
    pub fn runtime_kinds(&self, key: &Key) -> Result<Vec<Kind>, Need> {
        let mut kinds = Vec::new();
        for kind in Kind::runtimes() {
            let need = Need::one(kind, key, Which::Known);
            let found = self.judge.facts.find(&need).ok_or(need)?;
            if !found.is_empty() {
                kinds.push(kind);
            }
        }
        Ok(kinds)
    }

    /// What is wrong with a reference whose source has an engine that can't be referred to.
    pub fn unusable_source(&self, dataset: &Dataset) -> Result<Option<Problem>, Need> {
        let Some((source, field)) = dataset.sound_source() else {
            return Ok(None);
        };
        for (kind, _) in
            Engine::all().filter(|(_, engine)| engine.quirk(Quirk::CannotBeReferredTo).is_some())
        {
            let is_suspect = self.is_set_up || self.runtime_kinds(&source)? == [kind];
            if is_suspect
                && self
                    .judge
                    .facts
                    .object(kind, &source)?
                    .is_some_and(|runtime| !self.is_gone(runtime.metadata()))
            {
                let message = format!(
                    "Fluid can't refer to a Dataset on a {kind}, and trying hangs its Thin controller for the whole cluster; use the source's own claim"
                );
                return Ok(Some(Problem::new(field, message)));
            }
        }
        Ok(None)
    }

    /// What is wrong with a ThinRuntime for a reference whose source, in another namespace, has no
    /// runtime yet. Once the reference has one, only refusing the source's runtime could stop a hang.
    pub fn unsettled_source(&self, dataset: &Dataset) -> Result<Option<Problem>, Need> {
        let foreign = dataset.sound_source();
        let foreign = foreign.filter(|(source, _)| source.namespace != dataset.metadata.namespace);
        let Some((source, field)) = foreign else {
            return Ok(None);
        };
        // The likeliest first, since each may cost a read.
        for kind in (self.runtime_kinds(&source)?.into_iter()).chain(Kind::runtimes()) {
            if self.judge.facts.object(kind, &source)?.is_some() {
                return Ok(None);
            }
        }
        let message = format!(
            "{} has no runtime yet, and if it got a VineyardRuntime, this reference's ThinRuntime would hang Fluid's Thin controller for the whole cluster; wait until it has a runtime",
            quote(&source.to_string())
        );
        Ok(Some(Problem::new(field, message).about(source.to_string())))
    }

    pub fn class_of(&mut self, runtime: &CacheRuntime) -> Found<Class> {
        self.get(Kind::CacheRuntimeClass, &runtime.class_key())
    }

    pub fn users_of(&self, class: &Class) -> Listed<CacheRuntime> {
        self.dependants(Kind::CacheRuntime, &class.metadata.key())
    }

    /// Whether a new pod in the namespace gets nothing from the webhook.
    pub fn has_opted_out(&mut self, namespace: &str) -> Result<bool, Need> {
        let namespace = self.get::<Bare>(Kind::Namespace, &Key::cluster_scoped(namespace))?;
        Ok(namespace.is_some_and(|namespace| {
            namespace
                .labels
                .get(SKIP)
                .is_some_and(|value| value == "true")
        }))
    }
}

fn is_whole(object: &Object) -> bool {
    object.metadata().unreadable.is_empty()
}
