//! Caps open connections. At the cap the least useful one is closed, so that holding connections
//! open can't keep the API server out.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// Time to shake hands and send a request before a connection may be closed for another.
const GRACE: Duration = Duration::from_millis(250);

pub struct Connections {
    open: Vec<Weak<Connection>>,
    limit: usize,
}

pub struct Connection {
    pub evicted: CancellationToken,
    standing: Mutex<Standing>,
}

/// Ordered by claim to stay.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    has_been_served: bool,
    last_active: Instant,
}

impl Connections {
    pub fn new(limit: usize) -> Self {
        Self {
            open: Vec::new(),
            limit,
        }
    }

    /// Makes room for one more, which counts until it is dropped. Says whether another had to go.
    pub async fn admit(&mut self) -> (Arc<Connection>, bool) {
        let mut has_evicted = false;
        while self.is_full() {
            match self.least_useful() {
                Some(connection) => {
                    connection.evicted.cancel();
                    has_evicted = true;
                }
                None => sleep(GRACE / 10).await,
            }
        }
        let connection = Arc::new(Connection {
            evicted: CancellationToken::new(),
            standing: Mutex::new(Standing {
                has_been_served: false,
                last_active: Instant::now(),
            }),
        });
        self.open.push(Arc::downgrade(&connection));
        (connection, has_evicted)
    }

    /// Those that have had an answer keep half of the places, whatever else arrives.
    fn least_useful(&self) -> Option<Arc<Connection>> {
        let open = self.open.iter().filter_map(Weak::upgrade);
        let mut open: Vec<_> = open
            .map(|connection| (connection.standing(), connection))
            .collect();
        let served = open
            .iter()
            .filter(|(standing, _)| standing.has_been_served)
            .count();
        open.retain(|(standing, _)| {
            standing.last_active.elapsed() >= GRACE
                && (!standing.has_been_served || served > self.limit / 2)
        });
        let (_, connection) = open.into_iter().min_by_key(|(standing, _)| *standing)?;
        Some(connection)
    }

    fn is_full(&mut self) -> bool {
        if self.open.len() >= self.limit {
            self.open.retain(|open| {
                open.upgrade()
                    .is_some_and(|open| !open.evicted.is_cancelled())
            });
        }
        self.open.len() >= self.limit
    }
}

impl Connection {
    pub fn note_served(&self) {
        *self.standing.lock() = Standing {
            has_been_served: true,
            last_active: Instant::now(),
        };
    }

    fn standing(&self) -> Standing {
        *self.standing.lock()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn newcomers_displace_idle_connections_down_to_half_and_then_each_other() {
        let mut connections = Connections::new(100);
        let mut open = Vec::new();
        for _ in 0..100 {
            let (connection, _) = connections.admit().await;
            connection.note_served();
            open.push(connection);
        }
        sleep(GRACE).await;
        let start = Instant::now();
        for _ in 0..100 {
            open.push(connections.admit().await.0);
        }
        assert!(start.elapsed() < GRACE * 2);
        let kept =
            |all: &[Arc<Connection>]| all.iter().filter(|c| !c.evicted.is_cancelled()).count();
        assert_eq!([kept(&open[..100]), kept(&open[100..])], [50, 50]);
    }
}
