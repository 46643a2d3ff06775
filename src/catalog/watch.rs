//! Keeps a store current, and marks it stale the moment that this is in doubt.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures_util::TryStreamExt;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use super::store::{Head, Store};
use crate::{
    cluster::{Api, Cause, Error},
    telemetry::metrics::{Metrics, WatchMetrics},
};

/// The server ends each watch after this long, which is how we know that it's still there.
const WATCH_SECONDS: u32 = 15;
const SILENCE_GRACE: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Event<'a> {
    r#type: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

struct Watcher<'a, T> {
    api: &'a Api,
    store: &'a Store<T>,
    metrics: WatchMetrics,
    retry: Duration,
    /// What is wrong, while something is.
    trouble: Option<Cause>,
}

pub async fn follow<T: DeserializeOwned>(
    api: &Api,
    store: &Store<T>,
    metrics: &Metrics,
) -> Infallible {
    let mut watcher = Watcher {
        api,
        store,
        metrics: metrics.watch(store.kind),
        retry: FIRST_RETRY,
        trouble: None,
    };
    // `rate()` misses the first increase of a series that didn't exist before it.
    for cause in Cause::ALL {
        watcher.metrics.errors(explain(cause).0);
    }
    loop {
        let Err(error) = watcher.list_and_watch().await;
        watcher.fail(&error);
        sleep(watcher.retry.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        watcher.retry = LAST_RETRY.min(watcher.retry * 2);
    }
}

impl<T: DeserializeOwned> Watcher<'_, T> {
    async fn list_and_watch(&mut self) -> Result<Infallible, Error> {
        self.store.begin_list();
        let apply = |item: &RawValue| {
            if let Ok(head) = serde_json::from_str(item.get()) {
                self.apply(head, item);
            }
        };
        let mut version = self
            .api
            .list(self.store.kind.into(), None, "", apply)
            .await?;
        self.store.finish_list();
        self.metrics.set_size(self.store.len());
        loop {
            self.watch(&mut version).await?;
            // Only now: a list that works while its watch doesn't must still back off.
            self.retry = FIRST_RETRY;
        }
    }

    async fn watch(&mut self, version: &mut String) -> Result<(), Error> {
        let events = self
            .api
            .watch(self.store.kind.into(), version, WATCH_SECONDS);
        let mut events = pin!(timeout(SILENCE_GRACE, events).await??);
        self.recover();

        let end = Instant::now() + Duration::from_secs(WATCH_SECONDS.into());
        while let Some(line) = timeout_at(end + SILENCE_GRACE, events.try_next()).await?? {
            let Event { r#type, object } = serde_json::from_str(&line)?;
            if let EventType::Error = r#type {
                return Err(serde_json::from_str::<kube::core::Status>(object.get())?.into());
            }
            let mut head: Head = serde_json::from_str(object.get())?;
            *version = std::mem::take(&mut head.metadata.resource_version);
            match r#type {
                EventType::Added | EventType::Modified => self.apply(head, object),
                EventType::Deleted => self.store.remove(&head),
                EventType::Bookmark | EventType::Error => {}
            }
            self.metrics.set_size(self.store.len());
        }
        if Instant::now() + SILENCE_GRACE < end {
            return Err(Error::new(
                Cause::Expired,
                "the API server ended the watch early",
            ));
        }
        Ok(())
    }

    fn apply(&self, head: Head, object: &RawValue) {
        if self.store.apply(head, object.get()) {
            self.metrics.rebuilds.inc();
        }
    }

    fn recover(&mut self) {
        if self.trouble.take().is_some() || !self.store.has_started() {
            info!(
                kind = self.store.kind.name(),
                objects = self.store.len(),
                "cache is current"
            );
        }
        self.store.set_current(true);
        self.metrics.healthy.set(1);
    }

    fn fail(&mut self, error: &Error) {
        self.store.set_current(false);
        self.metrics.healthy.set(0);
        let (reason, meaning) = explain(error.cause);
        self.metrics.errors(reason).inc();
        if self.trouble.replace(error.cause) != Some(error.cause) {
            let (kind, crd) = (self.store.kind.name(), self.store.kind.plural());
            warn!(
                kind,
                resource = format!("{crd}.data.fluid.io"),
                reason,
                error = error.to_string(),
                "{meaning}"
            );
        }
    }
}

/// The metric's `reason`, and the log's message.
fn explain(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::NotFound => ("crd_missing", "Fluid's CRD isn't installed; waiting for it"),
        Cause::Forbidden => (
            "forbidden",
            "not allowed to watch; check the ClusterRole and its binding",
        ),
        Cause::Unreachable => ("unreachable", "watch broke; reading live until it is back"),
        Cause::Silent => ("silent", "watch went silent; reading live until it is back"),
        Cause::Expired => ("expired", "watch ended; listing again"),
        Cause::Conflict | Cause::Other => ("other", "watch failed; reading live until it is back"),
    }
}
