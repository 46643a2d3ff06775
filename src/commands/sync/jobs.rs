//! The two jobs: refreshing a runtime's pods, and waking a Dataset.

use std::{future::ready, time::Duration};

use futures_util::{StreamExt, stream};
use tracing::{info, warn};

use super::{
    Controller,
    queue::{Job, Next},
};
use crate::{
    cluster::Error,
    commands::remedies::{self, Remedied, Remedy},
    fluid::{Key, Kind},
    text::list,
};

const CONCURRENT_PODS: usize = 8;
/// When to see whether a remedy has helped, if no watch has said so by then.
const RECHECK: Duration = Duration::from_secs(30);

/// How long a job waits after the change that calls for it.
pub fn patience(remedy: Remedy) -> Duration {
    match remedy {
        // Gathers a burst of changes into one pass.
        Remedy::RefreshPod => Duration::from_millis(100),
        // Fluid may be about to create the ThinRuntime.
        Remedy::WakeDataset => Duration::from_secs(3),
    }
}

impl Controller {
    pub(super) async fn perform(&self, (remedy, key): Job) -> Next {
        // A namespace may have opted out unseen.
        if self.state.lock().behind.contains(Kind::Namespace.name()) {
            return Next::Again(Duration::from_secs(1));
        }
        match remedy {
            Remedy::RefreshPod => self.refresh_pods(&key).await,
            Remedy::WakeDataset => self.wake(&key).await,
        }
    }

    async fn refresh_pods(&self, runtime: &Key) -> Next {
        let stale = self.state.lock().stale_pods(runtime);
        if stale.is_empty() {
            return Next::Done;
        }
        let failures: Vec<_> = stream::iter(stale)
            .filter_map(|pod| ready(self.state.lock().rewrites_of_stale(&pod).map(|_| pod)))
            .then(|pod| async {
                self.pace.lock().await.tick().await;
                pod
            })
            .boxed()
            .map(|pod| async { self.refresh(&pod).await.err().map(|error| (pod, error)) })
            .buffer_unordered(CONCURRENT_PODS)
            .filter_map(ready)
            .collect()
            .await;
        let Some((pod, error)) = failures.first() else {
            return Next::Again(RECHECK);
        };
        warn!(%runtime, pods = failures.len(), first = %pod, error = error.to_string(), "could not update pods; trying again");
        Next::Failed
    }

    async fn refresh(&self, key: &Key) -> Result<(), Error> {
        let Some(rewrites) = self.state.lock().rewrites_of_stale(key) else {
            return Ok(());
        };
        let written = remedies::refresh(&self.api, key, &|section, key| {
            rewrites.is_contested(section, key)
        })
        .await;
        if !matches!(written, Ok(None)) {
            self.counts
                .write(Remedy::RefreshPod.rule().id, written.is_ok());
        }
        if let Some(plan) = written? {
            info!(pod = %key, changes = plan.changes(), "updated");
            let contested = self.state.lock().note_write(key, &plan);
            if !contested.is_empty() {
                warn!(pod = %key, keys = list(contested), "another writer keeps changing these back; leaving them until the runtime is next edited");
            }
        }
        Ok(())
    }

    async fn wake(&self, key: &Key) -> Next {
        if !self.state.lock().is_stuck(key) {
            return Next::Done;
        }
        self.pace.lock().await.tick().await;
        let remedied = Remedy::WakeDataset.apply(&self.api, key).await;
        if let Ok(Remedied::Changed(_)) | Err(_) = remedied {
            self.counts
                .write(Remedy::WakeDataset.rule().id, remedied.is_ok());
        }
        match remedied {
            Ok(Remedied::Changed(_)) => info!(dataset = %key, "woken"),
            Ok(Remedied::Needless | Remedied::Withheld) => {}
            Err(error) => {
                warn!(dataset = %key, error = error.to_string(), "could not wake the Dataset; trying again");
                return Next::Failed;
            }
        }
        Next::Again(RECHECK)
    }
}
