//! The metrics that only `audit --every` has. Unlike the webhook's, they describe what is stored now.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use prometheus::{Gauge, IntGauge, IntGaugeVec};

use super::metrics::{Metrics, opts, register};
use crate::rules::Severity;

/// The most series that name their namespace.
const MAX_NAMED_SERIES: usize = 5000;
/// The label for the namespaces beyond that. No namespace can have this name.
const OTHERS: &str = "(other)";

#[derive(Default)]
pub struct NamespaceCounts {
    /// By rule and severity.
    pub findings: BTreeMap<(&'static str, Severity), usize>,
    pub stuck_datasets: usize,
    /// The warnings that are denials outside warn mode.
    pub would_deny: usize,
}

impl NamespaceCounts {
    pub fn of(&self, severity: Severity) -> usize {
        let matching = self
            .findings
            .iter()
            .filter(|((_, other), _)| *other == severity);
        matching.map(|(_, count)| count).sum()
    }

    pub fn problems(&self) -> usize {
        self.of(Severity::Deny) + self.of(Severity::Broken)
    }

    fn series(&self) -> impl Iterator<Item = (Series, usize)> {
        let findings = (self.findings.iter())
            .map(|((rule, severity), count)| (Series::Findings(rule, *severity), *count));
        let all = findings.chain([
            (Series::StuckDatasets, self.stuck_datasets),
            (Series::WouldDeny, self.would_deny),
        ]);
        all.filter(|(_, count)| *count > 0)
    }
}

/// One of a namespace's series.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Series {
    Findings(&'static str, Severity),
    StuckDatasets,
    WouldDeny,
}

pub struct AuditMetrics {
    findings: IntGaugeVec,
    stuck_datasets: IntGaugeVec,
    would_deny: IntGaugeVec,
    completed: IntGauge,
    exported: HashMap<(String, Series), usize>,
}

impl AuditMetrics {
    pub fn new(metrics: &Metrics, interval: Duration) -> prometheus::Result<Self> {
        let registry = &metrics.registry;
        let gauge = |name, help, labels: &[&str]| {
            register(registry, IntGaugeVec::new(opts(name, help), labels)?)
        };
        let every = opts("audit_interval_seconds", "The pause between audits.");
        register(registry, Gauge::with_opts(every)?)?.set(interval.as_secs_f64());
        let completed = opts(
            "audit_completed_timestamp_seconds",
            "When the last complete audit ended. 0 until one has.",
        );
        Ok(Self {
            findings: gauge(
                "findings",
                "What is wrong with the stored objects.",
                &["namespace", "rule", "mode"],
            )?,
            stuck_datasets: gauge(
                "stuck_datasets",
                "Datasets that have been unhealthy for too long.",
                &["namespace"],
            )?,
            would_deny: gauge(
                "findings_would_deny",
                "Warnings that are denials outside warn mode.",
                &["namespace"],
            )?,
            completed: register(registry, IntGauge::with_opts(completed)?)?,
            exported: HashMap::new(),
        })
    }

    /// An incomplete audit may have missed any finding, so it leaves the gauges as they are. Call this only for a
    /// complete one.
    pub fn set(&mut self, namespaces: &BTreeMap<&str, NamespaceCounts>, now: Timestamp) {
        let new = bounded(namespaces);
        // Add before removing, so that a scrape in between never sees too few findings.
        for (id, count) in &new {
            let (gauge, labels) = self.gauge_of(id);
            gauge
                .with_label_values(&labels)
                .set((*count).try_into().unwrap_or(i64::MAX));
        }
        for id in self.exported.keys().filter(|id| !new.contains_key(*id)) {
            let (gauge, labels) = self.gauge_of(id);
            gauge.remove_label_values(&labels).ok();
        }
        self.exported = new;
        self.completed.set(now.as_second());
    }

    fn gauge_of<'a>(
        &self,
        (namespace, series): &'a (String, Series),
    ) -> (&IntGaugeVec, Vec<&'a str>) {
        match series {
            Series::Findings(rule, severity) => {
                (&self.findings, vec![namespace, rule, severity.name()])
            }
            Series::StuckDatasets => (&self.stuck_datasets, vec![namespace]),
            Series::WouldDeny => (&self.would_deny, vec![namespace]),
        }
    }
}

/// The namespaces with the most problems keep their names. The others are added together, so totals stay right.
fn bounded(namespaces: &BTreeMap<&str, NamespaceCounts>) -> HashMap<(String, Series), usize> {
    let mut ranked = Vec::from_iter(namespaces);
    ranked.sort_by_cached_key(|(_, counts)| Reverse(counts.problems() + counts.stuck_datasets));
    let (mut all, mut named) = (HashMap::new(), 0);
    for (namespace, counts) in ranked {
        named += counts.series().count();
        let label = if named <= MAX_NAMED_SERIES {
            namespace
        } else {
            OTHERS
        };
        for (series, count) in counts.series() {
            *all.entry((label.into(), series)).or_default() += count;
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_beyond_the_bound_are_added_together_and_the_worst_keep_their_names() {
        let names: Vec<_> = (0..MAX_NAMED_SERIES + 10)
            .map(|i| format!("team-{i:05}"))
            .collect();
        let with_one = |severity| NamespaceCounts {
            findings: [(("name-invalid", severity), 1)].into(),
            ..NamespaceCounts::default()
        };
        let mut namespaces: BTreeMap<_, _> = names
            .iter()
            .map(|name| (name.as_str(), with_one(Severity::Warn)))
            .collect();
        namespaces.insert("worst", with_one(Severity::Deny));
        let all = bounded(&namespaces);
        let count = |namespace: &str, severity| {
            all[&(namespace.into(), Series::Findings("name-invalid", severity))]
        };
        assert_eq!(all.len(), MAX_NAMED_SERIES + 1);
        assert_eq!(
            [
                count("worst", Severity::Deny),
                count(OTHERS, Severity::Warn)
            ],
            [1, 11]
        );
    }
}
