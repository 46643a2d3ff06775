//! The two jobs: refreshing a runtime's pods, and waking a Dataset.

use std::{future::ready, time::Duration};

use futures_util::{StreamExt, stream};
use tracing::{info, warn};

use super::{
    Controller,
    queue::{Job, Next},
    state::Round,
};
use crate::{
    cluster::Error,
    commands::remedies::{Remedied, Remedy},
    fluid::{Key, Kind},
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
        if !self.state.lock().is_current(Kind::Namespace) {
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
            .filter_map(|pod| ready(self.state.lock().is_stale(&pod).then_some(pod)))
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
        let mut round = None;
        let remedied = Remedy::RefreshPod
            .apply_if(&self.api, key, |pod, runtime| {
                let round = *round.insert(Round::of(pod, runtime));
                self.state.lock().may_write(key, round)
            })
            .await;
        match self.counted(Remedy::RefreshPod, remedied)? {
            Remedied::Changed(changes) => {
                self.state.lock().note_write(key, round);
                info!(pod = %key, changes, "updated");
            }
            Remedied::Withheld => {
                warn!(pod = %key, "another writer changed this pod's labels or annotations; leaving them until the CacheRuntime is next edited");
            }
            Remedied::Needless => {}
        }
        Ok(())
    }

    async fn wake(&self, key: &Key) -> Next {
        if !self.state.lock().is_stuck(key) {
            return Next::Done;
        }
        self.pace.lock().await.tick().await;
        let remedied = Remedy::WakeDataset.apply(&self.api, key).await;
        match self.counted(Remedy::WakeDataset, remedied) {
            Ok(Remedied::Changed(_)) => info!(dataset = %key, "woken"),
            Ok(Remedied::Needless | Remedied::Withheld) => {}
            Err(error) => {
                warn!(dataset = %key, error = error.to_string(), "could not wake the Dataset; trying again");
                return Next::Failed;
            }
        }
        Next::Again(RECHECK)
    }

    fn counted(
        &self,
        remedy: Remedy,
        remedied: Result<Remedied, Error>,
    ) -> Result<Remedied, Error> {
        if let Ok(Remedied::Changed(_)) | Err(_) = remedied {
            self.counts.write(remedy.rule().id, remedied.is_ok());
        }
        remedied
    }
}
