//! Reads from the API server, shared so that a flood of reviews is no flood of calls.
//!
//! Reads of one kind in one namespace form a lane. Those that arrive while the lane is busy are
//! answered together by its next turn, which starts after all of them and so is stale for none.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};

use super::{Error, Shares};
use crate::{
    cluster::{Api, Cause, Selection},
    fluid::{Key, Kind, object::Object},
    k8s::weight,
    rules::{Index, Need, Which},
};

const CALLS_PER_NAMESPACE: usize = 8;
const CALLS: usize = 64;
/// A list costs the API server about one read for every this many objects in it.
const OBJECTS_PER_READ: usize = 20;
/// A turn that takes longer, as on a dead connection, stops holding up the next.
const TURN: Duration = Duration::from_secs(2);

/// The objects, and their weight.
type Answer = Result<(Vec<Object>, usize), Error>;

pub struct Reader {
    api: Api,
    /// The most that one answer of a lane may weigh.
    limit: usize,
    /// A lane is here for as long as a task serves it.
    lanes: Mutex<HashMap<Lane, Vec<Waiter>>>,
    calls: Shares,
}

/// The weight that may still be read.
pub struct Room(AtomicUsize);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Lane {
    kind: Kind,
    namespace: Option<String>,
}

struct Waiter {
    need: Need,
    stored: usize,
    answer: oneshot::Sender<Answer>,
}

impl Room {
    pub fn new(weight: usize) -> Self {
        Self(weight.into())
    }

    fn take(&self, kind: Kind, weight: usize) -> Result<(), Error> {
        let taken = self
            .0
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(weight));
        taken.map(drop).map_err(|_| Error::Heavy(kind))
    }

    fn left(&self) -> usize {
        self.0.load(Relaxed)
    }
}

impl Reader {
    pub fn new(api: Api, limit: usize) -> Arc<Self> {
        Arc::new(Self {
            api,
            limit,
            lanes: Mutex::default(),
            calls: Shares::new(CALLS_PER_NAMESPACE, CALLS),
        })
    }

    /// `stored` is about how many objects a list of the lane would have.
    pub async fn read(
        self: &Arc<Self>,
        need: &Need,
        stored: usize,
        room: &Room,
    ) -> Result<Vec<Object>, Error> {
        let lane = Lane {
            kind: need.kind,
            namespace: need.namespace.clone(),
        };
        let (answer, answered) = oneshot::channel();
        let waiter = Waiter {
            need: need.clone(),
            stored,
            answer,
        };
        match self.lanes.lock().entry(lane) {
            Entry::Occupied(mut busy) => busy.get_mut().push(waiter),
            Entry::Vacant(idle) => {
                tokio::spawn(Arc::clone(self).serve(idle.key().clone()));
                idle.insert(vec![waiter]);
            }
        }
        let (found, weight) = answered.await.unwrap_or(Err(Error::Late(need.kind)))?;
        room.take(need.kind, weight).map(|()| found)
    }

    /// Outside the lanes, so that the caller's own thread does the parsing.
    pub async fn read_alone(&self, need: &Need, room: &Room) -> Result<Vec<Object>, Error> {
        let _call = self
            .calls
            .take(need.namespace.as_deref().unwrap_or_default(), 1)
            .await;
        self.call(need, room).await
    }

    async fn serve(self: Arc<Self>, lane: Lane) {
        while let Some(waiters) = self.next_turn(&lane) {
            let turn = Arc::clone(&self).answer(lane.clone(), waiters);
            timeout(TURN, tokio::spawn(turn)).await.ok();
        }
    }

    fn next_turn(&self, lane: &Lane) -> Option<Vec<Waiter>> {
        let mut lanes = self.lanes.lock();
        let mut waiters = std::mem::take(lanes.get_mut(lane)?);
        waiters.retain(|waiter| !waiter.answer.is_closed());
        if waiters.is_empty() {
            lanes.remove(lane);
            return None;
        }
        Some(waiters)
    }

    async fn answer(self: Arc<Self>, lane: Lane, waiters: Vec<Waiter>) {
        let stored = waiters
            .iter()
            .map(|waiter| waiter.stored)
            .max()
            .unwrap_or_default();
        let mut by_need = HashMap::<_, Vec<_>>::new();
        for Waiter {
            mut need, answer, ..
        } in waiters
        {
            // Read live, they are all the same.
            if let Some(key) = need.key() {
                need = Need::one(need.kind, &key, Which::Current);
            }
            by_need.entry(need).or_default().push(answer);
        }
        let namespace = lane.namespace.as_deref().unwrap_or_default();
        if by_need.len() > CALLS_PER_NAMESPACE + stored / OBJECTS_PER_READ {
            let _call = self.calls.take(namespace, 1).await;
            if let Ok(listed) = self.list_for(&lane, by_need.keys()).await {
                for (need, answers) in
                    by_need.extract_if(|need, _| !matches!(need.which, Which::Labelled(_)))
                {
                    let found = listed.select(&need);
                    for answer in answers {
                        answer.send(Ok((found.clone(), 0))).ok();
                    }
                }
            }
        }
        let read = async |(need, answers): (Need, Vec<oneshot::Sender<Answer>>)| {
            let _call = self.calls.take(namespace, 1).await;
            if answers.iter().all(oneshot::Sender::is_closed) {
                return;
            }
            let room = Room::new(if need.kind.is_namespaced() {
                self.limit
            } else {
                usize::MAX
            });
            let found = self.call(&need, &room).await;
            let found = found.map(|found| (found, self.limit.saturating_sub(room.left())));
            for answer in answers {
                answer.send(found.clone()).ok();
            }
        };
        let reads: Vec<_> = by_need.into_iter().map(read).collect();
        stream::iter(reads)
            .buffer_unordered(CALLS_PER_NAMESPACE)
            .count()
            .await;
    }

    /// One list in place of many reads.
    async fn list_for(
        &self,
        lane: &Lane,
        needs: impl Iterator<Item = &Need>,
    ) -> Result<Index, Error> {
        let needs: HashSet<_> = needs.collect();
        let links: HashSet<_> = needs.iter().filter_map(|need| need.link()).collect();
        let keys: HashSet<_> = needs.iter().filter_map(|need| need.key()).collect();
        let wants_all = needs
            .iter()
            .any(|need| need.key().is_none() && need.link().is_none());
        let is_wanted = |object: &Object| {
            wants_all
                || keys.contains(&object.metadata().key())
                || object.link().is_some_and(|link| links.contains(&link))
        };
        let all = Need::within(lane.kind, lane.namespace.as_deref(), Which::All);
        let room = Room::new(self.limit.saturating_mul(CALLS));
        self.list(&all, is_wanted, self.limit, &room).await
    }

    async fn call(&self, need: &Need, room: &Room) -> Result<Vec<Object>, Error> {
        if let Some(key) = need.key() {
            return self.get(need.kind, &key, room).await;
        }
        let is_wanted = |object: &Object| {
            need.link()
                .is_none_or(|link| object.link().as_ref() == Some(link))
        };
        Ok(self
            .list(need, is_wanted, room.left(), room)
            .await?
            .select(need))
    }

    async fn get(&self, kind: Kind, key: &Key, room: &Room) -> Result<Vec<Object>, Error> {
        let text = self.api.get_text(kind, key).await;
        let Some(text) = text.map_err(|error| Error::Api(kind, error))? else {
            return Ok(Vec::new());
        };
        room.take(kind, weight::of_stored(&text))?;
        let malformed = |error| Error::Malformed(format!("{kind} {key} is malformed: {error}"));
        Ok(vec![Object::salvage(kind, &text).map_err(malformed)?])
    }

    /// It parses no object that weighs more than `limit`. A kind that isn't installed has no objects.
    async fn list(
        &self,
        need: &Need,
        is_wanted: impl Fn(&Object) -> bool,
        limit: usize,
        room: &Room,
    ) -> Result<Index, Error> {
        let (kind, mut found) = (need.kind, Index::default());
        let keep = |json: &str| {
            let weight = Some(weight::of_stored(json)).filter(|weight| *weight <= limit);
            let weight = weight.ok_or(Error::Heavy(kind))?;
            if let Some(object) = Object::salvage(kind, json).ok().filter(&is_wanted) {
                room.take(kind, weight)?;
                found.insert(object);
            }
            Ok(())
        };
        let selection = Selection {
            namespace: need.namespace.as_deref(),
            labels: match &need.which {
                Which::Labelled(selector) => selector,
                _ => "",
            },
            fields: if kind == Kind::Event {
                "type=Warning"
            } else {
                ""
            },
            kind,
        };
        match self.api.list(selection, keep).await {
            Ok(Err(error)) => Err(error),
            Err(error) if error.cause != Cause::NotFound => Err(Error::Api(kind, error)),
            _ => Ok(found),
        }
    }
}
