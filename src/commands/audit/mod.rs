//! `audit`: runs the rules on everything in a namespace or a cluster, finds what is stuck, and checks
//! that the webhook is reachable.

mod fluid;
mod print;
mod secrets;
mod stuck;
mod summary;
#[cfg(test)]
mod tests;
mod webhook;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use self::{fluid::FluidSummary, secrets::MissingSecrets, stuck::FindingKey};
use super::{
    reads,
    remedies::{Remedy, RemedyOutcome},
    report::{ObjectRef, Row},
};
use crate::{
    catalog::{Error, Snapshot, discover},
    cluster::Api,
    fluid::{Key, Kind, meta::Metadata, object::Object},
    review::fetch::{FetchOutcome, run_with_fetches},
    rules::{
        Checker, Environment, Finding, Freshness::CacheOnly, ObjectStore, Policy, Query, Severity,
        Trigger, controller_crash,
    },
};

const CONCURRENT_OBJECTS: usize = 8;

#[derive(Clone)]
pub struct Options {
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    pub fix: bool,
    pub webhook_only: bool,
    /// Whether to try a dry-run write, to see if the webhook is reached.
    pub probes: bool,
    /// How long an object may be unready or terminating.
    pub stuck_after: Duration,
    pub policy: Policy,
}

#[derive(Default, Serialize)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct AuditReport {
    pub findings: Vec<Row>,
    fixed: Vec<Row>,
    accepted: Vec<Row>,
    /// What couldn't be read or written. If there are any errors, the findings are incomplete.
    pub errors: BTreeSet<String>,
    /// What couldn't be checked, but doesn't fail the audit. For example, a namespace's admin isn't
    /// expected to be able to read classes.
    unseen: BTreeSet<String>,
    objects: usize,
    pods: usize,
    /// Whether a dry-run write was seen to pass through the webhook.
    #[serde(rename = "webhookReached")]
    webhook_reached: bool,
    fluid: FluidSummary,
    #[serde(rename = "upgradeTo", skip_serializing_if = "Option::is_none")]
    upgrade_to: Option<String>,
    /// For each cause that fails the audit, the index of its row in `findings`. `None` if `--fix` has
    /// fixed it.
    #[serde(skip)]
    cause_rows: HashMap<FindingKey, Option<usize>>,
    /// For each namespace that has one of Fluid's objects, how many of its Datasets are stuck. Their findings may
    /// be under other objects.
    #[serde(skip)]
    stuck_datasets: BTreeMap<String, usize>,
    /// Whether one of the errors is the API server's, and so may hide anything. Any other is about one object.
    #[serde(skip)]
    pub has_failed_read: bool,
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

/// The result of running the rules on one object.
#[derive(Default)]
struct CheckOutcome {
    findings: Vec<Finding>,
    /// The queries that couldn't be answered, each with the reason.
    unread: Vec<(Query, Error)>,
}

pub async fn run(api: Api, mut options: Options) -> anyhow::Result<AuditReport> {
    // The spinner is drawn only on a terminal.
    let progress = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    progress.enable_steady_tick(Duration::from_millis(120));
    let cluster = Snapshot::new(api.clone());
    discover(&cluster, &mut options.policy).await?;
    let mut report = AuditReport {
        fluid: FluidSummary::of(&options.policy.fluid),
        upgrade_to: options.policy.upgrade_to.map(|version| version.to_string()),
        was_fixing: options.fix,
        is_webhook_only: options.webhook_only,
        ..AuditReport::default()
    };
    let audit = Audit {
        api,
        cluster,
        options,
    };
    if let Some(namespace) = &audit.options.namespace {
        reads::require_namespace(&audit.cluster, namespace).await?;
    }
    let mut objects = Vec::new();
    for query in audit.inventory() {
        progress.set_message(format!("Reading {}", query.kind.plural()));
        objects.extend(audit.read(query, &mut report).await?.unwrap_or_default());
    }
    objects.retain(|object| audit.involves_fluid(object));
    if audit.is_upgrade() {
        audit
            .check_all(objects.iter(), &progress, &mut report)
            .await?;
        return Ok(report);
    }
    let registrations = audit.registrations(&mut report).await?;
    let uncovered = audit
        .uncovered_namespaces(&registrations, &objects, &mut report)
        .await?;
    // Skip the pods in namespaces that the webhook doesn't cover, since they aren't meant to be
    // patched.
    let covered = (objects.iter()).filter(|object| {
        object.kind() != Kind::Pod || !uncovered.contains(&object.metadata().namespace)
    });
    audit.check_all(covered, &progress, &mut report).await?;
    progress.set_message("Looking for what is stuck");
    audit.report_stuck(&objects, &mut report).await?;
    report.sort();
    progress.set_message("Checking the webhook");
    audit.check_webhook(&registrations, &mut report).await?;
    Ok(report)
}

impl Audit {
    /// With `--upgrade-to`, only specs are checked, and the state of the running cluster is ignored.
    fn is_upgrade(&self) -> bool {
        self.options.policy.upgrade_to.is_some()
    }

    /// The queries that list the objects to audit.
    fn inventory(&self) -> Vec<Query> {
        if self.options.webhook_only {
            return Vec::new();
        }
        let namespace = self.options.namespace.as_deref();
        let mut queries: Vec<_> = Kind::fluid()
            .map(|kind| Query::all(kind, namespace))
            .collect();
        if !self.is_upgrade() {
            queries.push(namespace.map_or(Query::all(Kind::Namespace, None), |name| {
                Query::named(Kind::Namespace, &Key::cluster_scoped(name), CacheOnly)
            }));
            queries.push(Query::all(Kind::Pod, namespace));
            queries.push(controller_crash::jobs_of_cron_operations(namespace));
            // The audit of another namespace reaches only the controllers that its objects have.
            let fluid = self.options.policy.fluid.namespace.as_str();
            if namespace.is_none_or(|namespace| namespace == fluid) {
                queries.push(Query::all(Kind::Deployment, Some(fluid)));
            }
        }
        queries
    }

    /// Whether the object has to do with Fluid, which most pods don't. An unscheduled pod with a claim
    /// counts if its namespace has any Dataset, because the claim's name may be misspelt.
    fn involves_fluid(&self, object: &Object) -> bool {
        let pod = match object {
            Object::Pod(pod) => pod,
            Object::Workload(workload) if object.kind() == Kind::Deployment => {
                return self
                    .options
                    .policy
                    .fluid
                    .kind_controlled_by(workload)
                    .is_some();
            }
            Object::MetadataOnly(namespace) => return namespace.metadata.annotations.has_ours(),
            _ => return true,
        };
        let is_dataset = |name: &String| {
            let key = Key::new(&pod.metadata.namespace, name);
            let query = if pod.node.is_empty() {
                Query::near(Kind::Dataset, &key)
            } else {
                Query::named(Kind::Dataset, &key, CacheOnly)
            };
            self.cluster
                .find(&query)
                .is_some_and(|datasets| !datasets.is_empty())
        };
        pod.is_cache_pod()
            || !pod.sidecars().is_empty()
            || pod.needed_claims().iter().any(is_dataset)
    }

    async fn check_all(
        &self,
        objects: impl Iterator<Item = &Object> + Clone,
        progress: &ProgressBar,
        report: &mut AuditReport,
    ) -> anyhow::Result<()> {
        let mut outcomes = stream::iter(objects.clone())
            .map(|object| self.run_rules(object))
            .buffered(CONCURRENT_OBJECTS)
            .zip(stream::iter(objects));
        let mut missing_secrets = MissingSecrets::default();
        while let Some((mut outcome, object)) = outcomes.next().await {
            let metadata = object.metadata();
            progress.set_message(format!("Checking {} {}", metadata.kind, metadata.key()));
            report.objects += usize::from(metadata.kind.is_fluid());
            if metadata.kind.is_fluid() && metadata.kind.is_namespaced() {
                report
                    .stuck_datasets
                    .entry(metadata.namespace.clone())
                    .or_default();
            }
            report.pods += usize::from(metadata.kind == Kind::Pod);
            missing_secrets.gather(object, &mut outcome.findings, &self.checker(&self.cluster));
            self.record(object, outcome, report).await?;
        }
        missing_secrets.report(&self.checker(&self.cluster), report);
        Ok(())
    }

    /// Returns `None` if the read fails, and notes the failure in the report.
    async fn read(
        &self,
        query: Query,
        report: &mut AuditReport,
    ) -> anyhow::Result<Option<Vec<Object>>> {
        match self.cluster.fetch(&query).await {
            Ok(objects) => Ok(Some(objects)),
            Err(error) => report
                .note_failed_read(&query, error, &self.options)
                .map(|()| None),
        }
    }

    fn checker<'a>(&'a self, store: &'a dyn ObjectStore) -> Checker<'a> {
        let Options {
            policy,
            stuck_after,
            ..
        } = &self.options;
        Checker {
            store,
            policy,
            environment: if self.is_upgrade() {
                Environment::Files(&|_, _| true)
            } else {
                Environment::Cluster {
                    stuck_after: *stuck_after,
                }
            },
            now: Timestamp::now(),
        }
    }

    async fn run_rules(&self, object: &Object) -> CheckOutcome {
        let run_rules =
            |store: &dyn ObjectStore| self.checker(store).check(object, Trigger::Stored);
        let FetchOutcome { result, causes } = run_with_fetches(&self.cluster, run_rules).await;
        CheckOutcome {
            findings: result.findings,
            unread: result
                .pending
                .into_iter()
                .map(|pending| pending.query)
                .zip(causes)
                .collect(),
        }
    }

    async fn record(
        &self,
        object: &Object,
        outcome: CheckOutcome,
        report: &mut AuditReport,
    ) -> anyhow::Result<()> {
        report
            .errors
            .extend(object.metadata().describe_unreadable());
        for (query, error) in outcome.unread {
            report.note_failed_read(&query, error, &self.options)?;
        }
        for finding in outcome.findings {
            report
                .add(object, finding, self.options.fix.then_some(&self.api))
                .await;
        }
        Ok(())
    }
}

impl AuditReport {
    /// Lists a failed read under `errors`, or under `unseen` if the refusal was to be expected. The admin
    /// of a namespace need only be able to read its Fluid objects and pods.
    fn note_failed_read(
        &mut self,
        query: &Query,
        error: Error,
        options: &Options,
    ) -> anyhow::Result<()> {
        let is_namespace_audit = options.namespace.is_some() && !options.webhook_only;
        let is_audited = query.namespace == options.namespace
            && (query.kind.is_fluid() || query.kind == Kind::Pod);
        let notes = if error.is_forbidden() && is_namespace_audit && !is_audited {
            &mut self.unseen
        } else {
            self.has_failed_read |= matches!(error, Error::Api(..) | Error::TimedOut(_));
            &mut self.errors
        };
        notes.insert(reads::describe(query, error)?);
        Ok(())
    }

    /// Adds a finding. With `--fix` there is an `api`, and the finding's remedy is tried first.
    async fn add(&mut self, object: &Object, mut finding: Finding, api: Option<&Api>) {
        let object_ref = ObjectRef::of(object.metadata());
        let (kind, key) = object.metadata().id();
        let finding_key = FindingKey::new(object, finding.rule, &finding.problem);
        if finding.severity != Severity::Accepted
            && let Some(api) = api
            && let Some(remedy) = Remedy::of(finding.rule)
        {
            match remedy.apply(api, &key).await {
                Ok(RemedyOutcome::Changed(changes)) => {
                    finding.problem.message = changes;
                    self.cause_rows.insert(finding_key, None);
                    return self.fixed.push(object_ref.row(finding));
                }
                Ok(RemedyOutcome::NotNeeded) => return,
                Ok(RemedyOutcome::Withheld) => {}
                Err(error) => drop(
                    self.errors
                        .insert(format!("could not update {kind} {key}: {error}")),
                ),
            }
        }
        if matches!(finding.severity, Severity::Deny | Severity::Broken) {
            self.cause_rows
                .entry(finding_key)
                .or_insert(Some(self.findings.len()));
        }
        self.push(object.metadata(), finding);
    }

    fn push(&mut self, object: &Metadata, finding: Finding) {
        let rows = match finding.severity {
            Severity::Accepted => &mut self.accepted,
            _ => &mut self.findings,
        };
        rows.push(ObjectRef::of(object).row(finding));
    }

    /// Brings each object's findings together. This moves the rows, so it clears `cause_rows`.
    fn sort(&mut self) {
        self.cause_rows.clear();
        for rows in [&mut self.findings, &mut self.accepted] {
            rows.sort_by_cached_key(|Row { object_ref, .. }| {
                let kind = Kind::ALL
                    .iter()
                    .position(|kind| kind.name() == object_ref.kind);
                (kind, Key::new(&object_ref.namespace, &object_ref.name))
            });
        }
    }
}
