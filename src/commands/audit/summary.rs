//! `--summary`: an audit's findings, counted by namespace.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io::{self, Write},
};

use serde::Serialize;

use super::AuditReport;
use crate::{
    commands::report::{BOLD, ObjectRef, Report},
    fluid::Kind,
    rules::Severity,
    telemetry::audit::NamespaceCounts,
};

/// The row for what is in no namespace, such as a class. No namespace can have this name.
const CLUSTER: &str = "(cluster)";

#[derive(Serialize)]
pub struct Summary<'a> {
    namespaces: Vec<SummaryRow<'a>>,
    #[serde(flatten)]
    report: &'a AuditReport,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SummaryRow<'a> {
    namespace: &'a str,
    problems: usize,
    warnings: usize,
    accepted: usize,
    /// Accepted findings don't count towards it.
    commonest_rule: Option<&'static str>,
}

impl AuditReport {
    /// Has each namespace with one of Fluid's objects or a finding. The empty name is for what is in none.
    pub fn by_namespace(&self) -> BTreeMap<&str, NamespaceCounts> {
        let mut all = BTreeMap::<_, NamespaceCounts>::new();
        for (namespace, stuck) in &self.stuck_datasets {
            all.entry(namespace.as_str()).or_default().stuck_datasets = *stuck;
        }
        for row in self.findings.iter().chain(&self.accepted) {
            let counts = all.entry(namespace_of(&row.object_ref)).or_default();
            counts.would_deny += usize::from(row.finding.would_deny);
            *counts
                .findings
                .entry((row.finding.rule, row.finding.severity))
                .or_default() += 1;
        }
        all
    }

    pub fn summary(&self) -> Summary<'_> {
        let rows = self.by_namespace().into_iter();
        Summary {
            namespaces: rows
                .map(|(namespace, counts)| SummaryRow::new(namespace, &counts))
                .collect(),
            report: self,
        }
    }
}

fn namespace_of(object: &ObjectRef) -> &str {
    if object.kind == Kind::Namespace.name() {
        &object.name
    } else {
        &object.namespace
    }
}

impl<'a> SummaryRow<'a> {
    fn new(namespace: &'a str, counts: &NamespaceCounts) -> Self {
        let mut by_rule = BTreeMap::<_, usize>::new();
        for ((rule, severity), count) in &counts.findings {
            if *severity != Severity::Accepted {
                *by_rule.entry(*rule).or_default() += count;
            }
        }
        let commonest = by_rule.into_iter().min_by_key(|(_, count)| Reverse(*count));
        Self {
            namespace,
            problems: counts.problems(),
            warnings: counts.of(Severity::Warn),
            accepted: counts.of(Severity::Accepted),
            commonest_rule: commonest.map(|(rule, _)| rule),
        }
    }

    fn name(&self) -> &str {
        Some(self.namespace)
            .filter(|name| !name.is_empty())
            .unwrap_or(CLUSTER)
    }
}

impl Report for Summary<'_> {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        const FIRST: &str = "NAMESPACE";
        let names = self.namespaces.iter().map(SummaryRow::name);
        let width = names.map(str::len).fold(FIRST.len(), usize::max);
        writeln!(
            out,
            "{BOLD}{FIRST:width$}  PROBLEMS  WARNINGS  ACCEPTED  COMMONEST{BOLD:#}"
        )?;
        for row @ SummaryRow {
            problems,
            warnings,
            accepted,
            ..
        } in &self.namespaces
        {
            let (name, rule) = (row.name(), row.commonest_rule.unwrap_or("-"));
            writeln!(
                out,
                "{name:width$}  {problems:<8}  {warnings:<8}  {accepted:<8}  {rule}"
            )?;
        }
        writeln!(out)?;
        self.report.print_totals(out)
    }
}
