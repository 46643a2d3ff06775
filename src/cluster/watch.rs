//! Follows a collection, and says the moment that it is in doubt.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures_util::TryStreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::Notify,
    time::{Instant, timeout, timeout_at},
};

use super::{Api, Cause, Error, Selection};
use crate::fluid::Key;

const SILENCE_GRACE: Duration = Duration::from_secs(5);
/// A resumed watch has caught up once it is quiet for this long.
const CAUGHT_UP: Duration = Duration::from_millis(200);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(15);
const ABSENT_RETRY: Duration = Duration::from_secs(30);

pub struct Watch<'a> {
    pub api: &'a Api,
    pub selection: Selection<'a>,
    /// The server ends each watch after this long, which is how we know that it's still there.
    pub seconds: u32,
    /// Cuts short the wait for a kind that isn't installed.
    pub installed: &'a Notify,
}

pub enum Update<'a> {
    /// Every object will now be added.
    Listing,
    Listed,
    Added(Key, &'a str),
    Modified(Key, &'a str),
    Deleted(Key),
    /// Nothing has been missed.
    Current,
    Broken(&'a Error),
}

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

#[derive(Deserialize)]
struct Head {
    metadata: HeadMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HeadMetadata {
    name: String,
    namespace: String,
    resource_version: String,
}

/// An object's key and version.
pub fn head(json: &str) -> Result<(Key, String), Error> {
    let Head {
        metadata:
            HeadMetadata {
                name,
                namespace,
                resource_version,
            },
    } = serde_json::from_str(json)?;
    Ok((Key { namespace, name }, resource_version))
}

impl Watch<'_> {
    pub async fn follow(self, mut tell: impl FnMut(Update<'_>)) -> Infallible {
        let (mut version, mut retry) = (None, FIRST_RETRY);
        loop {
            let Err(error) = self.resume(&mut version, &mut retry, &mut tell).await;
            tell(Update::Broken(&error));
            if matches!(error.cause, Cause::Expired | Cause::NotFound) {
                version = None;
            }
            if error.cause == Cause::NotFound {
                timeout(ABSENT_RETRY, self.installed.notified()).await.ok();
                retry = FIRST_RETRY;
            }
            tokio::time::sleep(retry.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            retry = LAST_RETRY.min(retry * 2);
        }
    }

    async fn resume(
        &self,
        version: &mut Option<String>,
        retry: &mut Duration,
        tell: &mut impl FnMut(Update<'_>),
    ) -> Result<Infallible, Error> {
        let mut is_behind = version.is_some();
        let version = match version {
            Some(version) => version,
            None => version.insert(self.list(tell).await?),
        };
        loop {
            self.watch(version, is_behind, tell).await?;
            // Only now: a list that works while its watch doesn't must still back off.
            (*retry, is_behind) = (FIRST_RETRY, false);
        }
    }

    async fn list(&self, tell: &mut impl FnMut(Update<'_>)) -> Result<String, Error> {
        tell(Update::Listing);
        let add = |item: &str| {
            if let Ok((key, _)) = head(item) {
                tell(Update::Added(key, item));
            }
            Ok::<_, Infallible>(())
        };
        let Ok(version) = self.api.list(self.selection, add).await?;
        tell(Update::Listed);
        Ok(version)
    }

    async fn watch(
        &self,
        version: &mut String,
        is_behind: bool,
        tell: &mut impl FnMut(Update<'_>),
    ) -> Result<(), Error> {
        let events = self.api.watch(self.selection, version, self.seconds);
        let mut events = pin!(timeout(SILENCE_GRACE, events).await??);
        let start = Instant::now();
        let end = start + Duration::from_secs(self.seconds.into());
        let mut catch_up_by = is_behind.then_some(start + SILENCE_GRACE);
        if !is_behind {
            tell(Update::Current);
        }
        loop {
            let by =
                catch_up_by.map_or(end + SILENCE_GRACE, |by| by.min(Instant::now() + CAUGHT_UP));
            let line = match timeout_at(by, events.try_next()).await {
                Err(_) if catch_up_by.take().is_some() => {
                    tell(Update::Current);
                    continue;
                }
                next => next??,
            };
            let Some(line) = line else { break };
            let Event { r#type, object } = serde_json::from_str(&line)?;
            if let EventType::Error = r#type {
                return Err(serde_json::from_str::<kube::core::Status>(object.get())?.into());
            }
            let key;
            (key, *version) = head(object.get())?;
            match r#type {
                EventType::Added => tell(Update::Added(key, object.get())),
                EventType::Modified => tell(Update::Modified(key, object.get())),
                EventType::Deleted => tell(Update::Deleted(key)),
                EventType::Bookmark | EventType::Error => {}
            }
        }
        if Instant::now() + SILENCE_GRACE < end {
            return Err(Error::new(
                Cause::Unreachable,
                "the API server ended the watch early",
            ));
        }
        Ok(())
    }
}
