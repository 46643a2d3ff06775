//! What the reviews in progress may spend, for each tenant and in all.
//!
//! A review alternates between waiting and working. While it waits it holds only text: its body, and
//! what it has read from the API server. That is charged by the byte. It parses and judges in a *turn*,
//! which never waits and leaves nothing parsed behind. A turn is charged by the CPU time that it took.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::{
    sync::OnceCell,
    task::block_in_place,
    time::{Instant, timeout_at},
};

use crate::catalog::{Limits, Share, Shares, Tenant};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A body up to this size needs no share. A pod's review is about 10 KiB.
pub const FREE_BODY: usize = 16 * KIB;
/// A review is *large* if it has a longer body than this, or reads more than [`FREE_READS`].
const MAX_ORDINARY_BODY: usize = MIB;
pub const FREE_READS: usize = 32 * KIB;
/// What a large review may read: two of the largest objects that etcd stores, and more.
pub const MAX_READS: usize = 4 * MIB;

/// Large reviews are counted apart, so that they can't keep a pod of middling size waiting.
const BODY_BYTES: Limits = Limits {
    tenant: 4 * MIB,
    caller: 16 * MIB,
    all: 24 * MIB,
};
const LARGE_REVIEWS: Limits = Limits {
    tenant: 1,
    caller: 2,
    all: 3,
};
const SLOW_TURNS: Limits = Limits {
    tenant: 1,
    caller: 2,
    all: 2,
};

/// A turn is taken to be slow if it has this much text, or if one of the tenant's recent turns was.
const SLOW_TEXT: usize = 64 * KIB;
/// An ordinary turn takes a tenth of this, or less.
const SLOW: Duration = Duration::from_millis(3);
const RECENT: Duration = Duration::from_secs(10);

/// The review's time ran out while it waited for its tenant's share.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("this namespace has too many reviews in progress to check this one now; try again")]
pub struct Busy;

pub struct Budget {
    body_bytes: Shares,
    large_reviews: Shares,
    slow_turns: Shares,
    /// When each tenant last had a slow turn.
    slow_tenants: Mutex<HashMap<Tenant, Instant>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            body_bytes: Shares::new(&BODY_BYTES),
            large_reviews: Shares::new(&LARGE_REVIEWS),
            slow_turns: Shares::new(&SLOW_TURNS),
            slow_tenants: Mutex::default(),
        }
    }
}

/// What one review holds of the [`Budget`]. It takes its shares in the order of that type's fields, so
/// that no two reviews wait for each other.
pub struct Account<'a> {
    budget: &'a Budget,
    pub tenant: Tenant,
    pub deadline: Instant,
    body_bytes: Option<Share>,
    large_review: OnceCell<Share>,
}

impl<'a> Account<'a> {
    pub fn new(budget: &'a Budget, tenant: Tenant, deadline: Instant) -> Self {
        Self {
            budget,
            tenant,
            deadline,
            body_bytes: None,
            large_review: OnceCell::new(),
        }
    }

    /// Waits for room for a body that is longer than [`FREE_BODY`].
    pub async fn reserve_body(&mut self, bytes: usize) -> Result<(), Busy> {
        if bytes > MAX_ORDINARY_BODY {
            return self.make_large().await;
        }
        self.body_bytes = Some(self.take(&self.budget.body_bytes, bytes).await?);
        Ok(())
    }

    pub async fn make_large(&self) -> Result<(), Busy> {
        let take = || self.take(&self.budget.large_reviews, 1);
        self.large_review.get_or_try_init(take).await.map(drop)
    }

    /// Whether other reviews may be waiting for what this one holds.
    pub fn holds_a_share(&self) -> bool {
        self.body_bytes.is_some() || self.large_review.initialized()
    }

    /// Runs `work`, which parses `text_bytes`. A slow turn queues for a thread of its own, so that the
    /// server's threads stay free for everyone else.
    pub async fn turn<T>(&self, text_bytes: usize, work: impl FnOnce() -> T) -> Result<T, Busy> {
        let last_slow = self.budget.slow_tenants.lock().get(&self.tenant).copied();
        if text_bytes < SLOW_TEXT && last_slow.is_none_or(|time| time.elapsed() > RECENT) {
            return Ok(self.measure(work));
        }
        let _turn = self.take(&self.budget.slow_turns, 1).await?;
        Ok(block_in_place(|| self.measure(work)))
    }

    /// By the thread's own clock, so that no tenant is charged for a busy machine.
    fn measure<T>(&self, work: impl FnOnce() -> T) -> T {
        let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let (start, result) = (now(), work());
        if now().saturating_sub(start) > SLOW {
            let mut tenants = self.budget.slow_tenants.lock();
            tenants.retain(|_, time| time.elapsed() <= RECENT);
            tenants.insert(self.tenant.clone(), Instant::now());
        }
        result
    }

    async fn take(&self, shares: &Shares, amount: usize) -> Result<Share, Busy> {
        let share = timeout_at(self.deadline, shares.take(&self.tenant, amount));
        share.await.map_err(|_| Busy)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn account<'a>(budget: &'a Budget, namespace: &str) -> Account<'a> {
        let tenant = Tenant {
            caller: None,
            namespace: namespace.into(),
        };
        Account::new(budget, tenant, Instant::now() + Duration::from_mins(1))
    }

    #[tokio::test]
    async fn a_tenant_that_has_spent_a_slow_turn_queues_and_no_other_does() {
        let budget = Budget::default();
        let [hog, other] = ["hog", "other"].map(|namespace| account(&budget, namespace));
        let _all_turns = [
            budget
                .slow_turns
                .take(&account(&budget, "a").tenant, 1)
                .await,
            budget
                .slow_turns
                .take(&account(&budget, "b").tenant, 1)
                .await,
        ];
        let spin = || {
            let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
            let end = now() + 2 * SLOW;
            while now() < end {}
        };
        assert!(hog.turn(0, spin).now_or_never().is_some());
        assert!(hog.turn(0, || ()).now_or_never().is_none());
        assert!(other.turn(SLOW_TEXT, || ()).now_or_never().is_none());
        assert!(other.turn(0, || ()).now_or_never().is_some());
    }

    #[tokio::test]
    async fn large_reviews_keep_no_ordinary_body_waiting() {
        let budget = Budget::default();
        let mut accounts = ["a", "b", "c", "d"].map(|namespace| account(&budget, namespace));
        let mut sizes = [8 * MIB, 8 * MIB, 8 * MIB, MIB].into_iter();
        let reserved = (accounts.each_mut()).map(|account| {
            account
                .reserve_body(sizes.next().unwrap())
                .now_or_never()
                .is_some()
        });
        assert_eq!(reserved, [true, true, false, true]);
    }
}
