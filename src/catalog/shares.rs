//! Something scarce, of which no namespace may take it all.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

pub struct Shares {
    each: usize,
    /// A namespace's semaphore lives for as long as it is held or waited for.
    namespaces: Mutex<HashMap<String, Weak<Semaphore>>>,
    all: Semaphore,
}

/// Gives the share back when it is dropped.
pub type Share<'a> = (Option<OwnedSemaphorePermit>, Option<SemaphorePermit<'a>>);

impl Shares {
    pub fn new(each: usize, all: usize) -> Self {
        Self {
            each,
            namespaces: Mutex::default(),
            all: Semaphore::new(all),
        }
    }

    /// A namespace queues by itself first, so only its share ever stands in the way of another.
    pub async fn take(&self, namespace: &str, amount: usize) -> Share<'_> {
        let amount = amount.min(self.each).try_into().unwrap_or(u32::MAX);
        let own = self.of(namespace).acquire_many_owned(amount).await.ok();
        (own, self.all.acquire_many(amount).await.ok())
    }

    fn of(&self, namespace: &str) -> Arc<Semaphore> {
        let mut namespaces = self.namespaces.lock();
        namespaces
            .get(namespace)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let own = Arc::new(Semaphore::new(self.each));
                namespaces.retain(|_, other| other.strong_count() > 0);
                namespaces.insert(namespace.into(), Arc::downgrade(&own));
                own
            })
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_namespace_that_waits_holds_up_no_other() {
        let shares = Shares::new(1, 2);
        let held = shares.take("a", 1).now_or_never();
        let mut waiting = pin!(shares.take("a", 1));
        assert!(held.is_some() && waiting.as_mut().now_or_never().is_none());
        assert!(shares.take("b", 1).now_or_never().is_some());
        drop(held);
        assert!(waiting.now_or_never().is_some());
    }
}
