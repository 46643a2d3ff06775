//! Prints an audit's report as text.

use std::io::{self, Write};

use super::AuditReport;
use crate::{
    commands::{
        remedies::Remedy,
        report::{self, DIM, GREEN, RED, Report, YELLOW, counted},
    },
    rules::Severity,
    text::one_line,
};

impl AuditReport {
    /// Whether the audit found nothing but warnings. With `--webhook-only`, the webhook must also have
    /// been reached.
    pub fn has_passed(&self) -> bool {
        let mut findings = self.findings.iter();
        findings.all(|row| row.finding.severity == Severity::Warn)
            && (self.webhook_reached || !self.is_webhook_only)
    }
}

impl Report for AuditReport {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let (fixable, manual): (Vec<_>, Vec<_>) = self
            .findings
            .iter()
            .cloned()
            .partition(|row| !self.was_fixing && Remedy::of(row.finding.rule).is_some());
        report::print_rows(out, &self.fixed, |_| ("fixed", GREEN))?;
        report::print_rows(out, &fixable, |_| ("fixable", YELLOW))?;
        report::print_rows(out, &manual, |severity| match severity {
            Severity::Deny => ("deny", RED),
            Severity::Warn => ("warn", YELLOW),
            Severity::Broken => ("broken", RED),
            Severity::Accepted => ("accepted", DIM),
        })?;
        self.print_totals(out)?;
        if !fixable.is_empty() {
            writeln!(
                out,
                "Run it with --fix to handle the {} marked fixable.",
                counted(fixable.len(), "finding")
            )?;
        }
        Ok(())
    }
}

impl AuditReport {
    /// Prints what couldn't be checked, and the counts.
    pub(super) fn print_totals(&self, out: &mut dyn Write) -> io::Result<()> {
        for unseen in &self.unseen {
            writeln!(out, "{DIM}not checked{DIM:#} {}", one_line(unseen))?;
        }
        for error in &self.errors {
            writeln!(out, "{RED}error{RED:#} {}", one_line(error))?;
        }
        if self.webhook_reached {
            writeln!(out, "The API server reaches the webhook.")?;
        }
        if self.is_webhook_only {
            return Ok(());
        }
        self.fluid.print(out)?;
        let warnings = report::count(&self.findings, Severity::Warn);
        let objects = counted(self.objects, "Fluid object");
        let new = if self.upgrade_to.is_some() {
            "new "
        } else {
            ""
        };
        let mut counts = vec![
            counted(self.findings.len() - warnings, &format!("{new}problem")),
            counted(warnings, &format!("{new}warning")),
        ];
        let scope = if let Some(version) = &self.upgrade_to {
            format!("{objects} for an upgrade to Fluid {version}")
        } else {
            counts.push(format!("{} fixed", self.fixed.len()));
            format!("{objects} and {}", counted(self.pods, "pod"))
        };
        counts.extend(
            (!self.accepted.is_empty()).then(|| format!("{} accepted", self.accepted.len())),
        );
        let counts = counts.join(", ");
        if self.errors.is_empty() {
            writeln!(out, "Audited {scope}: {counts}.")?;
        } else {
            writeln!(
                out,
                "The audit is incomplete. Of what was read, {scope}: {counts}."
            )?;
        }
        Ok(())
    }
}
