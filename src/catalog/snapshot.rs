//! A cluster as one run of a command sees it. Each thing is read once.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{
    Error, Source,
    live::{Reader, Room},
};
use crate::{
    cluster::{Api, Cause},
    fluid::{Kind, object::Object},
    rules::{Facts, Index, Need, Which},
};

pub struct Snapshot {
    api: Api,
    reader: Arc<Reader>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Whole collections, which answer any need within them.
    lists: HashMap<Scope, Index>,
    answers: HashMap<Need, Vec<Object>>,
    refusals: HashMap<(Scope, bool), Error>,
}

type Scope = (Kind, Option<String>);

impl Snapshot {
    pub fn new(api: Api) -> Self {
        Self {
            reader: Reader::new(api.clone(), usize::MAX),
            api,
            state: Mutex::default(),
        }
    }
}

impl Facts for Snapshot {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        let state = self.state.lock();
        let scopes = [(need.kind, None), (need.kind, need.namespace.clone())];
        match scopes.iter().find_map(|scope| state.lists.get(scope)) {
            Some(list) if !matches!(need.which, Which::Labelled(_)) => Some(list.select(need)),
            _ => state.answers.get(need).cloned(),
        }
    }
}

impl Source for Snapshot {
    async fn fetch(&self, need: &Need) -> Result<Vec<Object>, Error> {
        if let Some(known) = self.find(need) {
            return Ok(known);
        }
        let scope = (need.kind, need.namespace.clone());
        // A right holds for a verb on a kind in a namespace, so one refusal stands for the rest.
        let right = (scope.clone(), need.key().is_some());
        if let Some(refusal) = self.state.lock().refusals.get(&right) {
            return Err(refusal.clone());
        }
        // The API server can't select by link, so the whole list is read, and kept for the next.
        let wide = match need.which {
            Which::LinkedTo(_) => Need {
                which: Which::All,
                ..need.clone()
            },
            _ => need.clone(),
        };
        let found = match self.reader.read(&wide, 0, &Room::new(usize::MAX)).await {
            Err(error) if error.is_refusal() => {
                // A Role has no reason to name a kind that isn't installed.
                if self.api.serves(need.kind).await != Ok(false) {
                    self.state.lock().refusals.insert(right, error.clone());
                    return Err(error);
                }
                Vec::new()
            }
            found => found?,
        };
        let mut state = self.state.lock();
        if wide.which == Which::All {
            let list: Index = found.into_iter().collect();
            let selected = list.select(need);
            state.lists.insert(scope, list);
            return Ok(selected);
        }
        state.answers.insert(wide, found.clone());
        Ok(found)
    }
}

impl Error {
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Api(_, error) if error.cause == Cause::Forbidden)
    }
}
