//! The watches that keep the state.

use std::{convert::Infallible, sync::Arc};

use tokio::sync::Notify;

use super::{Controller, Options, jobs};
use crate::{
    catalog::mirror::{self, Health, Mirror},
    cluster::{Selection, Watch},
    commands::kept::Kept,
    fluid::{Key, Kind, meta::SKIP, names},
};

const WATCH_SECONDS: u32 = 30;

#[derive(Clone)]
pub struct Feed {
    /// Its `kind` in the metrics.
    pub name: &'static str,
    kind: Kind,
    labels: String,
}

impl Options {
    pub fn feeds(&self) -> Vec<Feed> {
        let feed = |kind: Kind, labels: String| Feed {
            name: kind.name(),
            kind,
            labels,
        };
        let is_all = self.discovery.policy().patches_all_engines;
        let namespaces = format!("{SKIP}!=true,{}", self.namespace_selector.trim());
        let mut feeds = vec![
            feed(Kind::Namespace, namespaces.trim_end_matches(',').into()),
            feed(
                Kind::Pod,
                format!("{},{}", names::RUNTIME_LABEL, names::COMPONENT_LABEL),
            ),
            feed(Kind::Dataset, String::new()),
        ];
        let runtimes = Kind::runtimes()
            .filter(|kind| is_all || matches!(kind, Kind::CacheRuntime | Kind::ThinRuntime));
        feeds.extend(runtimes.map(|kind| feed(kind, String::new())));
        feeds.extend(is_all.then(|| Feed {
            name: "EnginePod",
            ..feed(Kind::Pod, names::engine_pod_selector())
        }));
        feeds
    }
}

impl Controller {
    pub async fn follow(self: Arc<Self>, feed: Feed) -> Infallible {
        let watch = Watch {
            api: &self.api,
            selection: Selection {
                labels: &feed.labels,
                fields: if feed.kind == Kind::Pod {
                    "status.phase!=Succeeded,status.phase!=Failed"
                } else {
                    ""
                },
                ..Selection::all(feed.kind)
            },
            seconds: WATCH_SECONDS,
            installed: &Notify::new(),
        };
        mirror::follow(
            watch,
            &self.budget,
            self.metrics.watch(feed.name),
            Fed(&self, &feed),
        )
        .await
    }
}

struct Fed<'a>(&'a Controller, &'a Feed);

impl Fed<'_> {
    fn store(&self, key: &Key, kept: Option<Kept>) {
        let Self(controller, feed) = self;
        let found = controller.state.lock().update(feed.kind, key, kept);
        for (remedy, key) in found
            .into_iter()
            .filter(|(remedy, _)| controller.applies(*remedy))
        {
            controller.queue.add((remedy, key), jobs::patience(remedy));
        }
    }
}

impl Mirror for Fed<'_> {
    fn put(&mut self, key: &Key, json: &str, room: usize) -> Option<usize> {
        let kept = Kept::of(self.1.kind, json, room).ok()?;
        let weight = kept.as_ref().map_or(0, Kept::weight);
        self.store(key, kept);
        Some(weight)
    }

    fn remove(&mut self, key: &Key) {
        self.store(key, None);
    }

    fn set_health(&mut self, health: Health) {
        let behind = &mut self.0.state.lock().behind;
        match health {
            Health::Stale => behind.insert(self.1.name),
            Health::Current | Health::NotInstalled => behind.remove(self.1.name),
        };
    }
}
