//! Limits the memory and CPU time that reviews may use, for each tenant and in total.
//!
//! A review alternates between waiting and working. While it waits, it holds only text: its body, and what
//! it has read from the API server. That text is charged by the byte.
//!
//! A review parses and checks objects in a *turn*. A turn never waits, and drops what it has parsed when
//! it ends. It is charged by the CPU time that it took.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::{
    sync::OnceCell,
    task::block_in_place,
    time::{Instant, timeout_at},
};

use crate::catalog::{Limits, Semaphores, Share, Shares, Tenant};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A body up to this size needs no share. A pod's review is about 10 KiB.
pub const FREE_BODY: usize = 16 * KIB;
/// A review is *large* if it has a longer body than this, or reads more than [`FREE_READS`].
const MAX_ORDINARY_BODY: usize = MIB;
pub const FREE_READS: usize = 32 * KIB;
/// The most that a large review may read. Two of the largest objects that etcd stores fit in this.
pub const MAX_READS: usize = 4 * MIB;

/// For bodies of ordinary size. Large reviews have separate limits, so they can't keep an ordinary pod
/// waiting.
const BODY_BYTES: Limits = Limits {
    tenant: 4 * MIB,
    caller: 16 * MIB,
    namespace: 8 * MIB,
    all: 24 * MIB,
};
const LARGE_REVIEWS: Limits = Limits {
    tenant: 1,
    caller: 2,
    namespace: 2,
    all: 3,
};
const SLOW_TURNS: Limits = Limits {
    tenant: 1,
    caller: 2,
    namespace: 1,
    all: 2,
};

/// A turn that has this much text to parse is slow.
const SLOW_TEXT: usize = 64 * KIB;
/// Each turn may take this long, which is ten times the usual. Any extra time is added to the tenant's
/// debt, and any unused time is taken off it.
const FREE_TIME: Duration = Duration::from_millis(4);
/// With this much debt, all of a tenant's turns are slow.
const SLOW_DEBT: Duration = Duration::from_millis(50);
const MAX_DEBT: Duration = Duration::from_secs(1);
/// Bounds the table of debts, because a caller can name any number of namespaces.
const MAX_DEBTORS: usize = 4096;

/// Where a turn runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// At once, on one of the server's threads.
    Quick,
    /// After waiting in its tenant's queue, on a separate thread. The server's threads stay free for other
    /// tenants.
    Slow,
}

/// The review's time ran out while it waited for a share.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("too many reviews are in progress to check this one now; try again")]
pub struct Busy;

/// The scarcest resource that a review holds while it waits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum HeldResource {
    Nothing,
    BodyBytes,
    LargeReview,
}

pub struct Budget {
    body_bytes: Shares,
    large_reviews: Shares,
    /// A tenant has a queue for each resource. A review that holds something scarce then doesn't wait
    /// behind the tenant's other reviews.
    slow_queues: Semaphores<(Tenant, HeldResource)>,
    slow_turns: Shares,
    debts: Mutex<HashMap<Tenant, Duration>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            body_bytes: Shares::new(&BODY_BYTES),
            large_reviews: Shares::new(&LARGE_REVIEWS),
            slow_queues: Semaphores::new(1),
            slow_turns: Shares::new(&SLOW_TURNS),
            debts: Mutex::default(),
        }
    }
}

/// The shares of the [`Budget`] that one review holds. It takes them in the order of the budget's fields,
/// so that two reviews can't deadlock.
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
        self.held_resource() != HeldResource::Nothing
    }

    fn held_resource(&self) -> HeldResource {
        match (self.large_review.get(), &self.body_bytes) {
            (Some(_), _) => HeldResource::LargeReview,
            (None, Some(_)) => HeldResource::BodyBytes,
            (None, None) => HeldResource::Nothing,
        }
    }

    /// The pace for a turn that has `text_bytes` of text to parse.
    pub fn pace(&self, text_bytes: usize) -> Pace {
        let debt = self.budget.debts.lock().get(&self.tenant).copied();
        if text_bytes < SLOW_TEXT && debt < Some(SLOW_DEBT) {
            Pace::Quick
        } else {
            Pace::Slow
        }
    }

    pub async fn turn<T>(&self, pace: Pace, work: impl FnOnce() -> T) -> Result<T, Busy> {
        if pace == Pace::Quick {
            return Ok(self.charge(work));
        }
        let queue = (self.budget.slow_queues).of(&(self.tenant.clone(), self.held_resource()));
        let _head_of_queue = self.before_deadline(queue.acquire()).await?;
        let _turn = self.take(&self.budget.slow_turns, 1).await?;
        Ok(block_in_place(|| self.charge(work)))
    }

    /// Runs `work`, and updates the tenant's debt with the CPU time that it took.
    fn charge<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, wall_start) = (thread_time(), std::time::Instant::now());
        let result = work();
        // Reading the CPU time is a system call, so skip it if it can change no debt.
        if wall_start.elapsed() <= FREE_TIME && self.budget.debts.lock().is_empty() {
            return result;
        }
        let spent = thread_time().saturating_sub(start);
        let mut debts = self.budget.debts.lock();
        let debt = debts.remove(&self.tenant).unwrap_or_default() + spent;
        if debts.len() >= MAX_DEBTORS {
            debts.clear();
        }
        if let Some(debt) = debt.checked_sub(FREE_TIME) {
            debts.insert(self.tenant.clone(), debt.min(MAX_DEBT));
        }
        result
    }

    async fn take(&self, shares: &Shares, amount: usize) -> Result<Share, Busy> {
        self.before_deadline(shares.take(&self.tenant, amount))
            .await
    }

    async fn before_deadline<T>(&self, wait: impl Future<Output = T>) -> Result<T, Busy> {
        timeout_at(self.deadline, wait).await.map_err(|_| Busy)
    }
}

/// The thread's own CPU time, so that no tenant is charged for a busy machine.
fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    fn account<'a>(budget: &'a Budget, namespace: &str) -> Account<'a> {
        let tenant = Tenant {
            caller: None,
            namespace: namespace.into(),
        };
        Account::new(budget, tenant, Instant::now() + Duration::from_mins(1))
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_tenant_is_slow_from_when_it_overspends_until_it_has_paid_that_off() {
        let budget = Budget::default();
        let [hog, other] = ["hog", "other"].map(|namespace| account(&budget, namespace));
        let spin = || {
            let end = thread_time() + 2 * SLOW_DEBT;
            while thread_time() < end {}
        };
        hog.turn(hog.pace(0), spin).await.unwrap();
        assert_eq!(
            [hog.pace(0), other.pace(0), other.pace(SLOW_TEXT)],
            [Pace::Slow, Pace::Quick, Pace::Slow]
        );
        for _ in 0..MAX_DEBT.as_millis() / FREE_TIME.as_millis() {
            hog.turn(hog.pace(0), || ()).await.unwrap();
        }
        assert_eq!(hog.pace(0), Pace::Quick);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_large_review_doesnt_wait_for_the_rest_of_its_tenants_queue() {
        let (budget, order) = (Budget::default(), Mutex::new(Vec::new()));
        let accounts = [(); 10].map(|()| account(&budget, "hog"));
        accounts[9].make_large().await.unwrap();
        let running = accounts[0].take(&budget.slow_turns, 1).await;
        let order = &order;
        let turns = accounts.iter().enumerate();
        let mut turns = join_all(
            turns.map(|(i, account)| account.turn(Pace::Slow, move || order.lock().push(i))),
        );
        assert!((&mut turns).now_or_never().is_none());
        drop(running);
        turns.await;
        assert_eq!(*order.lock(), [0, 9, 1, 2, 3, 4, 5, 6, 7, 8]);
    }

    #[tokio::test]
    async fn an_ordinary_body_doesnt_wait_for_large_reviews() {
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
