//! `--diff`: shows the fixes as a patch that `git apply` takes.

use std::{
    env,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use similar::TextDiff;

use super::log_escape::escape_line;
use crate::{
    commands::report::{BOLD, DIM, GREEN, RED},
    manifests::{Change, Drafts, real_path, repository_of},
    text::{is_control, one_line},
};

/// After this time, the diff is still correct but may not be the shortest.
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Diff {
    /// Each file's path in the patch, and its hunks.
    files: Vec<(String, String)>,
    /// What the user must know to apply it.
    pub notes: Vec<String>,
}

impl Diff {
    pub fn of(drafts: &Drafts) -> Self {
        let (mut diff, changes) = (Self::default(), drafts.changes().collect::<Vec<_>>());
        let working = real_path(&env::current_dir().unwrap_or_default());
        let root = root(&changes, &working);
        for change in &changes {
            match file_diff(change, &root) {
                Ok(file) => diff.files.push(file),
                Err(reason) => diff.notes.push(one_line(&format!(
                    "{}: left out of the patch, because {reason}; --fix can still correct it",
                    change.name
                ))),
            }
        }
        if root != working {
            let note = format!("Apply this patch in {}", root.display());
            diff.notes.push(one_line(&note));
        }
        diff
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        for (path, hunks) in &self.files {
            writeln!(
                out,
                "{BOLD}--- a/{path}{BOLD:#}\n{BOLD}+++ b/{path}{BOLD:#}"
            )?;
            print_hunks(hunks, out)?;
        }
        Ok(())
    }
}

/// The folder that the patch's paths start from. git refuses a path with `..`, so it must hold every file.
fn root(changes: &[Change<'_>], working: &Path) -> PathBuf {
    let holds_all =
        |folder: &&Path| (changes.iter()).all(|change| change.real_path.starts_with(folder));
    let first = changes.first().map_or(working, |change| change.real_path);
    let above_files = first.ancestors().skip(1);
    let mut candidates = [working]
        .into_iter()
        .chain(repository_of(first))
        .chain(above_files);
    candidates.find(holds_all).unwrap_or(working).into()
}

/// Fails if the patch can't be printed exactly, because git would then refuse the whole of it.
fn file_diff(change: &Change<'_>, root: &Path) -> Result<(String, String), &'static str> {
    let [old, new] = [&change.old, &change.new].map(|bytes| {
        // Only a line feed ends a line for git.
        str::from_utf8(bytes).map(|text| text.split_inclusive('\n').collect::<Vec<_>>())
    });
    let (Ok(old), Ok(new)) = (old, new) else {
        return Err("it is UTF-16");
    };
    let mut config = TextDiff::configure();
    let diff = config
        .timeout(TIMEOUT)
        .newline_terminated(true)
        .diff_slices(&old, &new);
    let hunks = diff.unified_diff().to_string();
    let is_printable = |line: &str| shown(line) == line && escape_line(line) == line;
    let path = change
        .real_path
        .strip_prefix(root)
        .ok()
        .and_then(Path::to_str);
    match path.filter(|path| is_printable(path) && !path.contains('\t')) {
        Some(path) if hunks.lines().all(is_printable) => Ok((path.into(), hunks)),
        _ => Err("it has text that a terminal or a CI log would act on"),
    }
}

pub fn print_hunks(diff: &str, out: &mut dyn Write) -> io::Result<()> {
    for line in diff.split_terminator('\n') {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => DIM,
        };
        let (line, end) = line
            .strip_suffix('\r')
            .map_or((line, ""), |line| (line, "\r"));
        writeln!(out, "{style}{}{style:#}{end}", shown(line))?;
    }
    Ok(())
}

fn shown(line: &str) -> String {
    line.replace(|c| c != '\t' && is_control(c), " ")
}
