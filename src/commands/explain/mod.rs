//! `explain`: one object's chain, and the first cause of its trouble.
//!
//! `walk` draws the chain, the rules judge each object in it, and the worst effect is the cause.

mod link;
mod print;

mod walk;
mod workloads;

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use anyhow::bail;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use self::{link::Link, walk::Walk};
use super::{
    reads,
    report::{Place, Row},
};
use crate::{
    catalog::{Snapshot, Source},
    fluid::{Effect, Key, Kind, object::Object},
    review::fetch::{Settled, settle},
    rules::{Facts, Judge, Need, Policy, Venue, Verdict, Which, not_ready},
    text::{nearest, quote},
};

const EVENTS_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct Explanation {
    pub healthy: bool,
    chain: Link,
    pub cause: Option<Row>,
    /// The cause is the first of them.
    findings: Vec<Row>,
    /// The latest Warning Events, if no finding says what is wrong.
    pub events: Vec<Warning>,
    /// What couldn't be read.
    unseen: BTreeSet<String>,
    #[serde(skip)]
    lacking: Verdict,
}

#[derive(Serialize)]
pub struct Warning {
    #[serde(flatten)]
    place: Place,
    pub reason: String,
    pub message: String,
    time: Option<String>,
}

pub async fn run(
    cluster: &Snapshot,
    kind: Kind,
    key: &Key,
    policy: &Policy,
) -> anyhow::Result<Explanation> {
    let Some(object) = cluster
        .fetch(&Need::one(kind, key, Which::Current))
        .await?
        .pop()
    else {
        reads::require_namespace(cluster, &key.namespace).await?;
        let others = cluster
            .fetch(&Need::within(kind, Some(&key.namespace), Which::All))
            .await
            .unwrap_or_default();
        let near = nearest(
            &key.name,
            others.iter().map(|other| other.metadata().name.as_str()),
        );
        let hint = near
            .map(|near| format!("; did you mean {}?", quote(near)))
            .unwrap_or_default();
        bail!(
            "namespace {} has no {kind} {}{hint}",
            key.namespace,
            quote(&key.name)
        );
    };
    let Settled { mut result, causes } = explain(cluster, &object, policy).await;
    for (open, cause) in result.lacking.open.iter().zip(causes) {
        result.unseen.insert(reads::describe(&open.need, cause)?);
    }
    Ok(result)
}

pub async fn explain(cluster: &Snapshot, object: &Object, policy: &Policy) -> Settled<Explanation> {
    // Whoever asks has waited long enough.
    let (venue, now) = (
        Venue::Cluster {
            stuck_after: Duration::ZERO,
        },
        Timestamp::now(),
    );
    settle(cluster, None, |facts: &dyn Facts| {
        Explanation::of(
            object,
            &Judge {
                facts,
                policy,
                venue,
                now,
            },
        )
    })
    .await
}

impl Explanation {
    fn of(subject: &Object, judge: &Judge<'_>) -> Self {
        let mut walk = Walk::new(judge);
        let chain = walk.follow(subject);
        let (mut ranked, mut known) = (Vec::new(), BTreeSet::new());
        for (object, is_suspect) in chain.objects() {
            let verdict = judge.explain(object);
            walk.open.extend(verdict.open);
            for finding in verdict.findings {
                if known.insert((object.metadata().id(), finding.to_string())) {
                    let rank = Some(finding.problem.effect)
                        .filter(|effect| is_suspect && *effect >= Effect::Waits);
                    ranked.push((rank, Place::of(object.metadata()).row(finding)));
                }
            }
        }
        // The sort is stable, so among equals the deepest object comes first.
        ranked.sort_by_key(|(rank, _)| Reverse(*rank));
        let first = ranked
            .first()
            .and_then(|(rank, row)| Some(((*rank)?, row.clone())));
        let is_vague = first
            .as_ref()
            .is_none_or(|(_, row)| row.finding.rule == not_ready::RULE.id);
        Self {
            healthy: chain.is_well(),
            events: if is_vague {
                warnings(&chain, &mut walk)
            } else {
                Vec::new()
            },
            cause: first.map(|(_, row)| row),
            findings: ranked.into_iter().map(|(_, row)| row).collect(),
            unseen: chain
                .objects()
                .iter()
                .filter_map(|(object, _)| object.metadata().damage())
                .collect(),
            lacking: Verdict {
                open: walk.open,
                ..Verdict::default()
            },
            chain,
        }
    }

    /// When the newest of the pods and Jobs that are in trouble was created.
    pub fn latest_attempt(&self) -> Option<Timestamp> {
        self.chain
            .attempts()
            .filter_map(|object| object.metadata().created_at())
            .max()
    }

    /// What it wanted to read and couldn't, in the order of [`Settled::causes`].
    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        self.lacking.open.iter().map(|open| &open.need)
    }
}

impl AsRef<Verdict> for Explanation {
    fn as_ref(&self) -> &Verdict {
        &self.lacking
    }
}

fn warnings(chain: &Link, walk: &mut Walk<'_>) -> Vec<Warning> {
    let objects = chain.objects();
    // Fluid reads from a cache, so it often fails to find a workload that it has just created.
    let is_disproved = |message: &str| {
        message.contains("the object has been modified")
            || objects.iter().any(|(object, _)| {
                matches!(object, Object::Workload(own) if message.contains(&format!("\"{}\" not found", own.metadata.name)))
            })
    };
    let mut events = Vec::new();
    for (object, _) in objects.iter().filter(|(_, is_suspect)| *is_suspect) {
        let own = object.metadata();
        if own.kind.is_namespaced() {
            let found = walk
                .see(walk.judge.facts.warnings_about(own))
                .into_iter()
                .flatten();
            events.extend(
                found
                    .filter(|event| !is_disproved(&event.message()))
                    .map(|event| (own, event)),
            );
        }
    }
    events.sort_by_key(|(_, event)| Reverse(event.seen_at()));
    let latest = events.into_iter().take(EVENTS_SHOWN);
    latest
        .map(|(object, event)| Warning {
            place: Place::of(object),
            reason: event.reason.clone(),
            message: event.message(),
            time: event.seen_at().map(|time| time.to_string()),
        })
        .collect()
}
