//! The fetch loop: judge, fetch what was lacking, and judge again.

use std::collections::HashMap;

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use crate::{
    catalog::{Error, Snapshot},
    fluid::object::Object,
    rules::{Facts, Need, Open, Verdict, Which},
};

/// What one judgement has asked for.
pub struct Fetches<'a, A> {
    pub answers: Answers<A>,
    pending: FuturesUnordered<BoxFuture<'a, (Need, Result<A, Error>)>>,
}

/// An answer is `None` while on its way.
pub struct Answers<A>(HashMap<Need, Option<Result<A, Error>>>);

impl<'a, A> Fetches<'a, A> {
    pub fn new() -> Self {
        Self {
            answers: Answers(HashMap::new()),
            pending: FuturesUnordered::new(),
        }
    }

    /// Starts to fetch what is newly needed, and waits for an answer. Returns false if none is to come.
    pub async fn advance<F>(&mut self, open: &[Open], fetch: impl Fn(Need) -> F) -> bool
    where
        F: Future<Output = Result<A, Error>> + Send + 'a,
    {
        for Open { need, .. } in open {
            self.answers.0.entry(need.clone()).or_insert_with(|| {
                let (answer, need) = (fetch(need.clone()), need.clone());
                self.pending
                    .push(answer.map(|answer| (need, answer)).boxed());
                None
            });
        }
        let mut next = self.pending.next().await;
        let has_advanced = next.is_some();
        while let Some((need, answer)) = next {
            self.answers.0.insert(need, Some(answer));
            next = self.pending.next().now_or_never().flatten();
        }
        has_advanced
    }
}

impl<A> Answers<A> {
    /// The answer that serves the need, with the need that it was fetched for.
    pub fn get(&self, need: &Need) -> Option<(&Need, &A)> {
        if self.0.is_empty() {
            return None;
        }
        let answer = |need: &Need| {
            let (need, answer) = self.0.get_key_value(need)?;
            Some((need, answer.as_ref()?.as_ref().ok()?))
        };
        // What has been read live is newer than what a watch has.
        let live = || answer(&Need::one(need.kind, &need.key()?, Which::Current));
        live().or_else(|| answer(need))
    }

    /// Why a check that has this need is still open.
    pub fn cause(&self, need: &Need, facts: &dyn Facts) -> Error {
        match self.0.get(need) {
            Some(Some(Err(error))) => error.clone(),
            Some(Some(Ok(_))) => {
                let found = facts.find(need).unwrap_or_default();
                let damage = found.iter().filter_map(|object| object.metadata().damage());
                Error::Malformed(damage.collect())
            }
            _ => Error::Late(need.kind),
        }
    }
}

pub struct Settled<T> {
    pub result: T,
    /// For each of the verdict's open checks, why it is open.
    pub causes: Vec<Error>,
}

/// What a command's judgement has fetched, over what its snapshot has at hand.
struct Fetched<'a>(&'a Snapshot, &'a Answers<Vec<Object>>);

impl Facts for Fetched<'_> {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        let Self(cluster, answers) = self;
        let fetched = answers.get(need).map(|(_, found)| found.clone());
        fetched.or_else(|| cluster.find(need))
    }
}

/// Runs a command's `judge` until it has all that can be had.
pub async fn settle<T: AsRef<Verdict>>(
    cluster: &Snapshot,
    judge: impl Fn(&dyn Facts) -> T,
) -> Settled<T> {
    let mut fetches = Fetches::new();
    let fetch = |need| async move { cluster.fetch(&need).await };
    loop {
        let result = judge(&Fetched(cluster, &fetches.answers));
        let open = &result.as_ref().open;
        if open.is_empty() || !fetches.advance(open, fetch).await {
            let facts = Fetched(cluster, &fetches.answers);
            let causes = open
                .iter()
                .map(|open| fetches.answers.cause(&open.need, &facts));
            return Settled {
                causes: causes.collect(),
                result,
            };
        }
    }
}

impl AsRef<Self> for Verdict {
    fn as_ref(&self) -> &Self {
        self
    }
}
