//! `audit`: the rules and the diagnoses, on everything in a namespace or a cluster.

mod print;
mod stuck;
mod webhook;

use std::{collections::BTreeSet, time::Duration};

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::{
    reads,
    remedies::{Remedied, Remedy},
    report::{Place, Row},
};
use crate::{
    catalog::{Error, Snapshot, Source, discover},
    cluster::Api,
    fluid::{Kind, names, object::Object},
    review::fetch::{Settled, settle},
    rules::{Facts, Finding, Judge, Need, Occasion, Policy, Venue, Which},
};

const CONCURRENT_OBJECTS: usize = 8;

pub struct Options {
    /// `None` for all.
    pub namespace: Option<String>,
    pub fix: bool,
    pub webhook_only: bool,
    /// How long an object may be unready or terminating.
    pub stuck_after: Duration,
    pub policy: Policy,
}

#[derive(Default, Serialize)]
pub struct Audited {
    pub findings: Vec<Row>,
    fixed: Vec<Row>,
    /// What couldn't be read or written. With any, the findings are incomplete.
    pub errors: BTreeSet<String>,
    /// What the user had no need to be able to check, such as a class for a namespace's admin.
    unseen: BTreeSet<String>,
    objects: usize,
    pods: usize,
    /// Whether a dry-run write was seen to pass through the webhook.
    #[serde(rename = "webhookReached")]
    webhook_reached: bool,
    #[serde(skip)]
    was_fixing: bool,
    #[serde(skip)]
    is_webhook_only: bool,
}

struct Audit {
    api: Api,
    cluster: Snapshot,
    options: Options,
}

/// What judging one object gave.
#[derive(Default)]
struct Judged {
    findings: Vec<Finding>,
    unread: Vec<(Need, Error)>,
}

pub async fn run(api: Api, mut options: Options) -> anyhow::Result<Audited> {
    // It draws only on a terminal.
    let progress = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    progress.enable_steady_tick(Duration::from_millis(120));
    let mut report = Audited {
        was_fixing: options.fix,
        is_webhook_only: options.webhook_only,
        ..Audited::default()
    };
    let cluster = Snapshot::new(api.clone());
    discover(&cluster, &mut options.policy.fluid).await;
    let audit = Audit {
        api,
        cluster,
        options,
    };
    if let Some(namespace) = &audit.options.namespace {
        reads::require_namespace(&audit.cluster, namespace).await?;
    }
    let mut objects = Vec::new();
    for need in audit.inventory() {
        progress.set_message(format!("Reading {}", need.kind.plural()));
        objects.extend(audit.read(need, &mut report).await?.unwrap_or_default());
    }
    let registrations = audit.registrations(&mut report).await?;
    let left_out = audit
        .left_out(&registrations, &objects, &mut report)
        .await?;
    objects.retain(|object| {
        object.kind() != Kind::Pod || !left_out.contains(&object.metadata().namespace)
    });

    let mut judged = stream::iter(&objects)
        .map(|object| audit.judge(object))
        .buffered(CONCURRENT_OBJECTS)
        .zip(stream::iter(&objects));
    while let Some((judged, object)) = judged.next().await {
        let metadata = object.metadata();
        progress.set_message(format!("Checking {} {}", metadata.kind, metadata.key()));
        report.objects += usize::from(metadata.kind.is_fluid());
        report.pods += usize::from(metadata.kind == Kind::Pod);
        audit.record(object, judged, &mut report).await?;
    }
    progress.set_message("Checking the webhook");
    audit.check_webhook(&registrations, &mut report).await?;
    Ok(report)
}

impl Audit {
    fn inventory(&self) -> impl Iterator<Item = Need> {
        let namespace = self.options.namespace.as_deref();
        let fluid = Kind::fluid().map(move |kind| Need::within(kind, namespace, Which::All));
        let components = Which::Labelled(format!(
            "{},{}",
            names::RUNTIME_LABEL,
            names::COMPONENT_LABEL
        ));
        fluid
            .chain([Need::within(Kind::Pod, namespace, components)])
            .filter(|_| !self.options.webhook_only)
    }

    /// `None` if it can't be read, which the report then says.
    async fn read(&self, need: Need, report: &mut Audited) -> anyhow::Result<Option<Vec<Object>>> {
        match self.cluster.fetch(&need).await {
            Ok(found) => Ok(Some(found)),
            Err(error) => self.note(&need, error, report).map(|()| None),
        }
    }

    /// A namespace's admin is expected to read that namespace's Fluid objects and pods, and no more.
    fn note(&self, need: &Need, error: Error, report: &mut Audited) -> anyhow::Result<()> {
        let Options {
            namespace,
            webhook_only,
            ..
        } = &self.options;
        let is_subject =
            need.namespace == *namespace && (need.kind.is_fluid() || need.kind == Kind::Pod);
        let is_excused = error.is_refusal() && namespace.is_some() && !is_subject && !webhook_only;
        let notes = if is_excused {
            &mut report.unseen
        } else {
            &mut report.errors
        };
        notes.insert(reads::describe(need, error)?);
        Ok(())
    }

    fn judge_with<'a>(&'a self, facts: &'a dyn Facts) -> Judge<'a> {
        let Options {
            policy,
            stuck_after,
            ..
        } = &self.options;
        Judge {
            facts,
            policy,
            venue: Venue::Cluster {
                stuck_after: *stuck_after,
            },
            now: Timestamp::now(),
        }
    }

    async fn judge(&self, object: &Object) -> Judged {
        let judge = |facts: &dyn Facts| self.judge_with(facts).judge(object, Occasion::Stored);
        let Settled { result, causes } = settle(&self.cluster, None, judge).await;
        let mut judged = Judged {
            findings: result.findings,
            unread: result
                .open
                .into_iter()
                .map(|open| open.need)
                .zip(causes)
                .collect(),
        };
        self.explain_if_stuck(object, &mut judged).await;
        judged
    }

    async fn record(
        &self,
        object: &Object,
        judged: Judged,
        report: &mut Audited,
    ) -> anyhow::Result<()> {
        report.errors.extend(object.metadata().damage());
        for (need, error) in judged.unread {
            self.note(&need, error, report)?;
        }
        for finding in judged.findings {
            report
                .add(object, finding, self.options.fix.then_some(&self.api))
                .await;
        }
        Ok(())
    }
}

impl Audited {
    /// Given an `api`, first tries the finding's remedy.
    async fn add(&mut self, object: &Object, mut finding: Finding, api: Option<&Api>) {
        let (place, (kind, key)) = (Place::of(object.metadata()), object.metadata().id());
        if let Some((api, remedy)) = api.zip(Remedy::of(finding.rule)) {
            match remedy.apply(api, &key).await {
                Ok(Remedied::Changed(changes)) => {
                    finding.problem.message = changes;
                    return self.fixed.push(place.row(finding));
                }
                Ok(Remedied::Needless) => return,
                Ok(Remedied::Withheld) => {}
                Err(error) => drop(
                    self.errors
                        .insert(format!("could not update {kind} {key}: {error}")),
                ),
            }
        }
        self.findings.push(place.row(finding));
    }
}
