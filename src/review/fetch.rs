//! The one fetch loop: judge, fetch what was lacking, and judge again.

use std::collections::HashMap;

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, timeout_at};

use crate::{
    catalog::{Error, Source},
    fluid::object::Object,
    rules::{Facts, Need, Verdict, Which},
};

pub struct Settled<T> {
    pub result: T,
    /// For each of the verdict's open checks, why it is open.
    pub causes: Vec<Error>,
}

/// What one judgement has fetched, over what its source has at hand.
struct Fetched<'a, S> {
    source: &'a S,
    /// `None` while on its way.
    answers: HashMap<Need, Option<Result<Vec<Object>, Error>>>,
}

impl<S: Source> Facts for Fetched<'_, S> {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        let answer = |need: &Need| self.answers.get(need)?.as_ref()?.as_ref().ok().cloned();
        // What has been read live is newer than what a watch has.
        let live = || answer(&Need::one(need.kind, &need.key()?, Which::Current));
        let fetched = (!self.answers.is_empty()).then(|| live().or_else(|| answer(need)));
        fetched.flatten().or_else(|| self.source.find(need))
    }
}

/// Runs `judge` until it has all that can be had. Once only warnings are at stake, it waits just
/// half of the time to the `deadline`, so that the answer in hand is sure to arrive.
pub async fn settle<S: Source, T: AsRef<Verdict>>(
    source: &S,
    deadline: Option<Instant>,
    judge: impl Fn(&dyn Facts) -> T,
) -> Settled<T> {
    let mut fetched = Fetched {
        source,
        answers: HashMap::new(),
    };
    let mut result = judge(&fetched);
    if result.as_ref().open.is_empty() {
        return Settled {
            result,
            causes: Vec::new(),
        };
    }
    let halfway = deadline
        .map(|deadline| Instant::now() + deadline.saturating_duration_since(Instant::now()) / 2);
    let mut pending = FuturesUnordered::new();
    while !result.as_ref().open.is_empty() {
        for open in &result.as_ref().open {
            fetched
                .answers
                .entry(open.need.clone())
                .or_insert_with_key(|need| {
                    let need = need.clone();
                    pending.push(async move { (source.fetch(&need).await, need) });
                    None
                });
        }
        let mut next = match if result.as_ref().is_decided() {
            halfway
        } else {
            deadline
        } {
            Some(by) => timeout_at(by, pending.next()).await.ok().flatten(),
            None => pending.next().await,
        };
        if next.is_none() {
            break;
        }
        while let Some((answer, need)) = next {
            fetched.answers.insert(need, Some(answer));
            next = pending.next().now_or_never().flatten();
        }
        result = judge(&fetched);
    }
    let causes = result
        .as_ref()
        .open
        .iter()
        .map(|open| match fetched.answers.get(&open.need) {
            Some(Some(Err(error))) => error.clone(),
            Some(Some(Ok(found))) => Error::Malformed(
                found
                    .iter()
                    .filter_map(|object| object.metadata().damage())
                    .collect(),
            ),
            _ => Error::Late(open.need.kind),
        });
    Settled {
        causes: causes.collect(),
        result,
    }
}

impl AsRef<Self> for Verdict {
    fn as_ref(&self) -> &Self {
        self
    }
}
