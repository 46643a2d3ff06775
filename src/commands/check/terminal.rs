//! Prints the report as text. The findings come after the previews, because a CI log is read from its
//! end.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{CheckReport, fix, located::LocatedFinding, previews::Previews};
use crate::{
    commands::report::{BOLD, GREEN, RED, Report, YELLOW, counted},
    manifests::Position,
    rules::Severity,
    text::one_line,
};

impl Report for CheckReport {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        for preview in self.runtimes.iter().flat_map(Previews::each) {
            preview.map_err(io::Error::other)?.print(out)?;
        }
        for patched in &self.patches {
            patched.print(out)?;
        }
        if self.patches_left_out > 0 {
            let more = counted(self.patches_left_out, "more manifest");
            writeln!(out, "The patches are too long to show for {more}.\n")?;
        }
        for finding in &self.findings {
            print_finding(finding, out)?;
        }
        if !self.findings.is_empty() {
            writeln!(out, "Run `fluid-admission rules ID` to learn about a rule.")?;
        }
        self.print_summary(out)
    }
}

impl CheckReport {
    pub(super) fn print_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let denials = counted(self.count(Severity::Deny), "denial");
        let warnings = counted(self.count(Severity::Warn), "warning");
        let note = |count, what| (count > 0).then(|| format!("{count} {what}"));
        let notes = [
            note(self.skipped, "in namespaces that skip the webhook"),
            note(self.ignored, "of other kinds passed over"),
            (self.passed_over > 0)
                .then(|| format!("{} passed over", counted(self.passed_over, "file"))),
        ];
        let notes = notes.into_iter().flatten().collect::<Vec<_>>().join("; ");
        write!(out, "Checked {}", counted(self.objects, "object"))?;
        if !notes.is_empty() {
            write!(out, " ({notes})")?;
        }
        write!(out, ": {denials}, {warnings}")?;
        if let Some(accepted) = note(self.accepted.len(), "accepted") {
            write!(out, ", {accepted}")?;
        }
        let fixes = self
            .findings
            .iter()
            .filter_map(|finding| finding.fix.as_ref());
        if let Some(fixed) = self.fixed {
            write!(out, ". Fixed {}", counted(fixed, "finding"))?;
        }
        match fixes.filter(|fix| fix.splices.is_ok()).count() {
            0 => writeln!(out, "."),
            fixable => writeln!(out, ". --fix can fix {fixable}."),
        }
    }
}

fn print_finding(finding: &LocatedFinding, out: &mut dyn Write) -> io::Result<()> {
    let (style, level) = match finding.severity {
        Severity::Warn | Severity::Accepted => (YELLOW, Level::WARNING),
        Severity::Deny | Severity::Broken => (RED, Level::ERROR),
    };
    let Position { line, column } = finding.start();
    writeln!(
        out,
        "{BOLD}{}:{line}:{column}:{BOLD:#} {style}{}{style:#} [{}] {}",
        one_line(finding.manifest().file()),
        finding.severity.name(),
        finding.rule,
        one_line(&finding.statement())
    )?;
    let object = one_line(&finding.object());
    if !object.is_empty() {
        let [before, within, after] = finding.manifest().excerpt(&finding.span).map(one_line);
        let mark = AnnotationKind::Primary.span(before.len()..before.len() + within.len());
        let snippet = Snippet::source([before, within, after].concat())
            .line_start(line)
            .annotation(mark.label(format!("in {object}")));
        // A line that kustomize has built is in no file, so it has no number.
        let renderer =
            Renderer::styled().anonymized_snippet_line_numbers(finding.manifest().is_built());
        writeln!(
            out,
            "{}",
            renderer.render(&[Group::with_level(level).element(snippet)])
        )?;
    }
    if let Some(fix) = &finding.fix {
        writeln!(out, "  {GREEN}={GREEN:#} {}", one_line(&fix::describe(fix)))?;
    }
    writeln!(out)
}
