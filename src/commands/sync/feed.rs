//! The watches that keep the state.

use std::{convert::Infallible, sync::Arc};

use tokio::sync::Notify;

use super::{Controller, jobs, state::Kept};
use crate::{
    catalog::mirror::{self, Health, Mirror},
    cluster::{Selection, Watch},
    fluid::{Key, Kind, meta::SKIP, names},
};

pub const KINDS: [Kind; 5] = [
    Kind::Namespace,
    Kind::CacheRuntime,
    Kind::Pod,
    Kind::Dataset,
    Kind::ThinRuntime,
];
const WATCH_SECONDS: u32 = 30;

impl Controller {
    pub async fn follow(self: Arc<Self>, kind: Kind) -> Infallible {
        let (labels, fields) = match (kind, self.options.namespace_selector.trim()) {
            (Kind::Namespace, "") => (format!("{SKIP}!=true"), ""),
            (Kind::Namespace, selector) => (format!("{SKIP}!=true,{selector}"), ""),
            (Kind::Pod, _) => (
                format!("{},{}", names::RUNTIME_LABEL, names::COMPONENT_LABEL),
                "status.phase!=Succeeded,status.phase!=Failed",
            ),
            _ => (String::new(), ""),
        };
        let watch = Watch {
            api: &self.api,
            selection: Selection {
                labels: &labels,
                fields,
                ..Selection::all(kind)
            },
            seconds: WATCH_SECONDS,
            installed: &Notify::new(),
        };
        let feed = Feed {
            controller: &self,
            kind,
        };
        mirror::follow(watch, &self.budget, self.metrics.watch(kind), feed).await
    }
}

struct Feed<'a> {
    controller: &'a Controller,
    kind: Kind,
}

impl Feed<'_> {
    fn store(&self, key: &Key, kept: Option<Kept>) {
        let found = self.controller.state.lock().update(self.kind, key, kept);
        for (remedy, key) in found {
            if self.controller.applies(remedy) {
                self.controller
                    .queue
                    .add((remedy, key), jobs::patience(remedy));
            }
        }
    }
}

impl Mirror for Feed<'_> {
    fn put(&mut self, key: &Key, json: &str, room: usize) -> Option<usize> {
        let kept = Kept::of(self.kind, json);
        let weight =
            Some(kept.as_ref().map_or(0, Kept::weight)).filter(|weight| *weight <= room)?;
        self.store(key, kept);
        Some(weight)
    }

    fn remove(&mut self, key: &Key) {
        self.store(key, None);
    }

    fn set_health(&mut self, health: Health) {
        self.controller
            .state
            .lock()
            .set_current(self.kind, health != Health::Stale);
    }
}
