//! Decides the server's reviews within their deadlines.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    decision::{Decision, Outcome},
    fetch::{Settled, settle},
    question::{Question, Review},
};
use crate::{
    admission::request::Malformed,
    catalog::{self, Discovery, Watched},
    rules::{Facts, Index, Occasion},
    text::list,
};

/// How long a denial whose cause is about to pass is held back, and how often it is looked at.
const HOLD: Duration = Duration::from_secs(5);
const HOLD_STEP: Duration = Duration::from_millis(250);

pub struct Reviewer {
    pub origin: Origin,
    pub discovery: Arc<Discovery>,
}

pub enum Origin {
    Files(Index),
    Cluster(Arc<Watched>),
}

/// No decision was reached. This is never a denial, so that `failurePolicy` decides.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error(transparent)]
    Unknown(#[from] catalog::Error),
}

impl Reviewer {
    pub fn has_started(&self) -> bool {
        match &self.origin {
            Origin::Files(_) => true,
            Origin::Cluster(cluster) => cluster.has_started() && self.discovery.has_started(),
        }
    }

    /// A review that isn't heavy fails with [`catalog::Error::Heavy`] if it turns out to be.
    pub async fn decide(
        &self,
        review: &Review<'_>,
        deadline: Instant,
        is_heavy: bool,
    ) -> Result<Decision, Failure> {
        let (question, policy) = (review.question()?, self.discovery.policy());
        let cluster = match &self.origin {
            Origin::Files(objects) => return Ok(question.decide(objects, &policy)),
            Origin::Cluster(cluster) => &**cluster,
        };
        let ask = async || {
            let judge = |facts: &dyn Facts| question.decide(facts, &policy);
            conclude(
                settle(&cluster.reads(is_heavy), Some(deadline), judge).await,
                is_heavy,
            )
        };
        let hold_until = deadline.min(Instant::now() + HOLD);
        let mut decision = ask().await?;
        while decision.may_pass() && Instant::now() + HOLD_STEP < hold_until {
            sleep(HOLD_STEP).await;
            decision = ask().await.unwrap_or(decision);
        }
        if let Question::Rules(object, Occasion::Create) = question
            && decision.outcome() != Outcome::Denied
            && !review.subject().is_dry_run
        {
            cluster.expect(object);
        }
        Ok(decision)
    }
}

/// Fails if an unfinished check could have changed the answer, and otherwise says what was skipped.
fn conclude(
    Settled {
        result: mut decision,
        causes,
    }: Settled<Decision>,
    is_heavy: bool,
) -> Result<Decision, catalog::Error> {
    let heavy = causes
        .iter()
        .find(|cause| matches!(cause, catalog::Error::Heavy(_)));
    if let Some(heavy) = heavy.filter(|_| !is_heavy) {
        return Err(heavy.clone());
    }
    let verdict = &decision.verdict;
    let mut open = verdict.open.iter().zip(&causes);
    if let Some((_, cause)) = open.find(|(open, _)| open.is_decisive && !verdict.is_decided()) {
        return Err(cause.clone());
    }
    if let Some(cause) = causes.first() {
        let rules: BTreeSet<_> = verdict.open.iter().map(|open| open.rule).collect();
        decision.notes.push(format!(
            "some checks of {} were skipped: {cause}",
            list(rules)
        ));
    }
    Ok(decision)
}
