//! `--fix`: applies the findings' fixes to drafts of the files.

use std::io::{self, Write};

use super::{CheckReport, CheckRun, located::LocatedFinding};
use crate::{
    commands::report::counted,
    fluid::Edit,
    manifests::{self, Drafts, Fix, Input, Manifest},
    text::{cut, one_line},
};

/// Fixing takes several passes, because one fix can uncover another and a check's findings are capped.
/// Whatever is left after this many is reported as usual.
const MAX_PASSES: usize = 10;
const MAX_VALUE_CHARS: usize = 120;

/// Works out how each fix would be made in its file. `findings` must be in the order of the input.
pub fn plan(findings: &mut [LocatedFinding], input: &[Manifest]) {
    let fixable = findings
        .iter_mut()
        .filter(|finding| !finding.edits.is_empty());
    // Edit the input's manifest. The finding's own copy has defaults and repairs, or is from the base,
    // which is never edited.
    let fixable = fixable.filter_map(|finding| Some((input.get(finding.subject.order)?, finding)));
    let fixable: Vec<_> = fixable
        .filter(|(manifest, _)| !manifest.is_review())
        .collect();
    let requests: Vec<_> = fixable
        .iter()
        .map(|(manifest, finding)| (*manifest, &*finding.edits))
        .collect();
    let fixes = manifests::plan(&requests);
    for ((_, finding), fix) in fixable.into_iter().zip(fixes) {
        finding.fix = Some(fix.into());
    }
}

impl CheckRun<'_> {
    /// Takes the report on `input`. Returns the report on what is left, and the files with their fixes. Nothing is
    /// written.
    pub fn fix(
        &self,
        input: &Input,
        mut report: CheckReport,
    ) -> anyhow::Result<(CheckReport, Drafts)> {
        let (mut input, mut drafts, mut fixed) = (input.clone(), Drafts::default(), 0);
        for _ in 0..MAX_PASSES {
            let offered = report
                .findings
                .iter()
                .filter_map(|finding| Some((finding.manifest(), finding.fix.as_deref()?)));
            let next: Vec<_> = offered.filter(|(_, fix)| fix.is_next()).collect();
            if next.is_empty() {
                break;
            }
            fixed += next.len();
            let splices = next.iter().flat_map(|&(manifest, fix)| {
                fix.splices
                    .iter()
                    .flatten()
                    .map(move |splice| (manifest, splice))
            });
            input.manifests = drafts.edit(&input.manifests, splices)?;
            report = self.run(&input)?;
        }
        report.fixed = Some(fixed);
        Ok((report, drafts))
    }
}

impl CheckReport {
    /// Prints the fixes that can't be made, and a summary. `--diff` shows this besides the diff.
    pub fn print_unfixed(&self, out: &mut dyn Write) -> io::Result<()> {
        for finding in &self.findings {
            if let Some(fix) = finding.fix.as_deref().filter(|fix| fix.splices.is_err()) {
                let line = format!(
                    "{}:{}: {}",
                    finding.manifest().file(),
                    finding.start().line,
                    describe(fix)
                );
                writeln!(out, "{}", one_line(&line))?;
            }
        }
        let fixed = counted(self.fixed.unwrap_or_default(), "finding");
        writeln!(
            out,
            "--fix would fix {fixed}, and leave {}.",
            self.findings.len()
        )
    }
}

/// Such as `--fix will rename spec.replica to replicas`.
pub fn describe(fix: &Fix) -> String {
    let edits = fix.edits.iter().map(|edit| match edit {
        Edit::Set(path, value) => {
            format!("set {path} to {}", cut(&value.to_string(), MAX_VALUE_CHARS))
        }
        Edit::Remove(path) => format!("remove {path}"),
        Edit::Rename(path, name) => format!("rename {path} to {name}"),
    });
    let edits = edits.collect::<Vec<_>>().join(", and ");
    match fix.splices {
        Ok(_) => format!("--fix will {edits}"),
        Err(obstacle) => format!("--fix can't {edits}: {obstacle}"),
    }
}
