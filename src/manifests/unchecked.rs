//! Recognises the files that can't be checked as they are, and tells whether they concern Fluid.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use super::{Error, source::SourceFile};
use crate::fluid::{GROUP, Kind};

#[derive(Clone)]
pub enum Unchecked {
    /// A template of the Helm chart in this folder.
    Chart(PathBuf),
    /// A patch of the kustomization in this folder. It looks like an object with most of its fields missing,
    /// so checking it would give false findings.
    Patch(PathBuf),
    /// A template of an unknown tool.
    Template,
    /// A list in place of an object, such as an Ansible playbook.
    List,
    /// A file or folder that the user may not read.
    Unreadable,
}

/// Says why the file wasn't checked, and what to do.
impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CHECK: &str = "fluid-admission check -";
        let (what, remedy) = match self {
            Self::Chart(chart) => (
                "a Helm chart's template",
                format!("run helm template {} | {CHECK}", argument(chart)),
            ),
            Self::Patch(overlay) => (
                "a kustomize patch",
                format!(
                    "pass --render, or run kustomize build {} | {CHECK}",
                    argument(overlay)
                ),
            ),
            Self::Template => (
                "a template",
                format!("render it, and pipe the result to {CHECK}"),
            ),
            Self::List => (
                "a plain list, not a manifest",
                format!("pipe its objects to {CHECK}"),
            ),
            Self::Unreadable => {
                return f.write_str("you may not read this, so it wasn't checked; if it has no manifests, exclude it");
            }
        };
        write!(
            f,
            "this file mentions Fluid's API, but wasn't checked because it is {what}; {remedy}"
        )
    }
}

/// A folder as one word of a command that the user may paste into a shell.
fn argument(folder: &Path) -> String {
    let folder = folder.to_string_lossy();
    let start = if folder.starts_with('-') { "./" } else { "" };
    crate::text::shell_word(&format!("{start}{folder}"))
}

/// The chart that has the file among its templates.
pub fn chart_of(file: &Path) -> Option<PathBuf> {
    let chart_above = |file: &Path| {
        let templates = file.ancestors().filter(|path| path.ends_with("templates"));
        let mut charts = templates.map(super::files::folder_of);
        charts
            .find(|chart| chart.join("Chart.yaml").is_file())
            .map(Into::into)
    };
    // The working folder may itself be inside the chart.
    chart_above(file).or_else(|| chart_above(&std::path::absolute(file).ok()?))
}

pub fn is_list(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !["", "---"].contains(line) && !line.starts_with('#'));
    first.is_some_and(|line| line.starts_with(['-', '[']))
}

/// ytt's templates are valid YAML, because their expressions are comments.
pub fn is_ytt(text: &str) -> bool {
    let is_expression = |line: &str| line.starts_with("#@ ") || line.contains(": #@ ");
    // After the start of a block of text, such a line may be part of that text.
    let starts_block = |line: &str| line.trim_end_matches(['-', '+']).ends_with(['|', '>']);
    let mut lines = text.lines().take_while(|line| !starts_block(line));
    text.contains("#@ ") && lines.any(is_expression)
}

/// Whether a template's syntax is why the file couldn't be parsed. A placeholder elsewhere may be valid
/// YAML, and then doesn't excuse the error.
pub fn is_template(source: &SourceFile, error: &Error) -> bool {
    let lines = || source.text.lines().take(error.line.unwrap_or_default());
    let is_directive = |line: &str| {
        let starts = ["{{", "{%", "{#", "<%", "%{", "${"];
        (starts.iter()).any(|start| line.trim_start().starts_with(start))
    };
    // `${NAME}` is valid YAML, except between brackets.
    let has_expression = |line: &str| {
        let before_variable = line.split_once("${").unwrap_or_default().0;
        ["{{", "{%", "<%"].iter().any(|start| line.contains(start))
            || before_variable.contains(['{', '['])
    };
    error.is_syntax && (lines().last().is_some_and(has_expression) || lines().any(is_directive))
}

/// The offset of the first line that names Fluid's API version, or a kind that only Fluid has.
pub fn mention_of_fluid(text: &str) -> Option<usize> {
    let version = format!("{GROUP}/v");
    let is_mention = |line: &str| {
        let line = line.split(" #").next().unwrap_or_default();
        let kind = line.trim_start_matches([' ', '-']).strip_prefix("kind:");
        let kind = kind.and_then(|kind| Kind::of(GROUP, kind.trim()));
        line.contains(&version) && !line.starts_with('#')
            || kind.is_some_and(|kind| kind != Kind::Dataset)
    };
    let mut offset = 0;
    text.split_inclusive('\n').find_map(|line| {
        let start = offset;
        offset += line.len();
        // UTF-16 without a byte order mark has a NUL beside each letter.
        is_mention(&line.replace('\0', "")).then_some(start)
    })
}
