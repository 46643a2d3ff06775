//! `-o sarif`: SARIF 2.1.0, which code scanning services read.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{CheckReport, fix, located::LocatedFinding};
use crate::{
    commands::{report, rules},
    manifests::{Fix, Splice},
    rules::{RULES, Rule, Severity},
    text::one_line,
};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

#[derive(Serialize)]
struct Log<'a> {
    version: &'static str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    tool: Value,
    column_kind: &'static str,
    #[serde(serialize_with = "results")]
    results: &'a CheckReport,
}

impl CheckReport {
    /// `docs` is the address of the project's `docs` folder.
    pub fn print_sarif(&self, out: &mut dyn Write, docs: Option<&str>) -> io::Result<()> {
        let run = Run {
            tool: json!({"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": RULES.iter().map(|rule| describe(rule, docs)).collect::<Value>(),
            }}),
            column_kind: "unicodeCodePoints",
            results: self,
        };
        report::print_json(
            out,
            &Log {
                version: "2.1.0",
                runs: [run],
            },
        )
    }
}

fn describe(rule @ Rule { id, help, .. }: &Rule, docs: Option<&str>) -> Value {
    let page = rules::markdown(rule);
    let link = format!(
        "{}/rules.md#{id}",
        docs.unwrap_or("docs").trim_end_matches('/')
    );
    let mut rule = json!({
        "id": id,
        "shortDescription": {"text": help.summary},
        "fullDescription": {"text": help.why.trim_end()},
        "help": {"text": format!("{page}\nSee {link}"), "markdown": format!("{page}\nSee [{id}]({link}).")},
    });
    // SARIF allows only an absolute address here.
    json_patch::merge(&mut rule, &json!({"helpUri": docs.map(|_| &link)}));
    rule
}

fn results<S: Serializer>(report: &CheckReport, serializer: S) -> Result<S::Ok, S::Error> {
    // SARIF can mark a result as suppressed, but GitHub would still raise an alert for it. So accepted findings
    // are left out.
    serializer.collect_seq(report.findings.iter().map(result))
}

fn result(finding: &LocatedFinding) -> Value {
    let (start, end) = (finding.start(), finding.end());
    let mut result = json!({
        "ruleId": finding.rule,
        "ruleIndex": RULES.iter().position(|rule| rule.id == finding.rule),
        "level": if finding.severity == Severity::Deny { "error" } else { "warning" },
        "message": {"text": escape_message(&finding.full_statement())},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri(finding.manifest().file())},
            "region": {"startLine": start.line, "startColumn": start.column, "endColumn": end.column},
        }}],
    });
    let fixes = finding.fix.as_ref().and_then(|fix| fixes(finding, fix));
    json_patch::merge(&mut result, &json!({"fixes": fixes}));
    result
}

fn fixes(finding: &LocatedFinding, fix: &Fix) -> Option<Value> {
    let mut splices: Vec<_> = fix.splices.as_ref().ok()?.iter().collect();
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let replacements = splices.into_iter().map(|Splice { range, text }| {
        let [start, end] = [range.start, range.end].map(|at| finding.manifest().position(at));
        json!({
            "deletedRegion": {"startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column},
            "insertedContent": {"text": text},
        })
    });
    Some(json!([{
        "description": {"text": escape_message(&fix::describe(fix))},
        "artifactChanges": [{
            "artifactLocation": {"uri": uri(finding.manifest().file())},
            "replacements": replacements.collect::<Value>(),
        }],
    }]))
}

/// Escapes what SARIF treats as markup: `{0}` is a placeholder, and `[text](address)` is a link.
fn escape_message(text: &str) -> String {
    let text = one_line(text).replace('{', "{{").replace('}', "}}");
    if !text.contains("](") {
        return text;
    }
    text.replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]")
}

fn uri(file: &str) -> String {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    format!(
        "{scheme}{}",
        utf8_percent_encode(file.trim_start_matches("./"), ESCAPED_IN_PATH)
    )
}
