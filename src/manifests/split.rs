//! Turns each document of a file into JSON text.

use std::{borrow::Cow, ops::Range};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Error,
    scan::{self, AliasAllowance, Cause, Extent, ScanError},
    source::SourceFile,
};
use crate::{
    k8s::{decode, opaque::Opaque},
    parallel,
};

/// Calls `each` with a document's place in the file, and its JSON. It does so on every core, and returns the
/// results in the file's order.
pub fn documents<T: Send>(
    source: &SourceFile,
    allowance: &mut AliasAllowance,
    each: impl Fn(Range<usize>, &str) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    source.check_decoded()?;
    // As in kubectl, a file is YAML unless it is a series of JSON objects.
    let json_error = match json_values(&source.text) {
        Ok(ranges) => {
            return parallel::map(ranges, |range| each(range.clone(), source.slice(range)))
                .collect();
        }
        Err(error) => error,
    };
    let mut scan = || scan::documents(source.parsable(0..source.text.len()), allowance);
    let extents = scan().or_else(|error| match error.cause {
        Cause::UnseparatedComment => {
            source.blank_comments();
            scan()
        }
        _ => Err(error),
    });
    let extents = extents.map_err(|yaml_error| {
        // The parser that got further shows which format the author meant.
        let error = json_error.filter(|error| error.offset > yaml_error.offset);
        to_error(source, &error.unwrap_or(yaml_error))
    })?;
    parallel::map(extents, |extent| {
        let json = to_json(source, &extent).map_err(|error| to_error(source, &error))?;
        each(extent.range, json.text())
    })
    .collect()
}

/// The range of each JSON value. The error is `None` if the text doesn't even start like JSON.
fn json_values(text: &str) -> Result<Vec<Range<usize>>, Option<ScanError>> {
    if !text.trim_start().starts_with('{') {
        return Err(None);
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut ranges = Vec::new();
    while let Some(value) = values.next() {
        let value = value.map_err(|error| {
            let lines = text
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1));
            let problem = error.to_string();
            ScanError {
                offset: lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1),
                problem: format!(
                    "this isn't valid JSON: {}",
                    decode::without_position(&problem)
                ),
                cause: Cause::Syntax,
            }
        })?;
        ranges.push(values.byte_offset() - value.get().len()..values.byte_offset());
    }
    Ok(ranges)
}

fn to_json(source: &SourceFile, Extent { range, overflows }: &Extent) -> Result<Opaque, ScanError> {
    let mut yaml = Cow::Borrowed(source.parsable(range.clone()));
    if !overflows.is_empty() {
        // Tag these scalars as strings. The parser's own option would turn `imageTag: 12e4567` into
        // ".inf".
        let offsets: Vec<_> = overflows.iter().map(|at| at - range.start).collect();
        yaml = inserted(&yaml, &offsets, "!!str ").into();
    }
    // The scan has already enforced the limits.
    let options = decode::options(usize::MAX, usize::MAX);
    serde_saphyr::with_deserializer_from_str_with_options(&yaml, options, |deserializer| {
        Opaque::deserialize(deserializer)
    })
    .map_err(|error| ScanError {
        offset: range.start,
        problem: format!(
            "the document that starts here isn't valid YAML: {}",
            decode::without_position(&error.to_string())
        ),
        cause: Cause::Syntax,
    })
}

/// The text with `addition` at each of the offsets, which must be in order.
pub fn inserted(text: &str, offsets: &[usize], addition: &str) -> String {
    let starts = [0].into_iter().chain(offsets.iter().copied());
    let ends = offsets.iter().copied().chain([text.len()]);
    let parts = starts
        .zip(ends)
        .filter_map(|(start, end)| text.get(start..end));
    parts.collect::<Vec<_>>().join(addition)
}

fn to_error(source: &SourceFile, error: &ScanError) -> Error {
    match error.cause {
        Cause::Limit => source.error(error.offset, &error.problem),
        Cause::Syntax | Cause::UnseparatedComment => Error {
            is_syntax: true,
            ..error_with_hint(source, error)
        },
    }
}

/// Adds a hint if the error has a common cause, because the parser can only say where it stopped.
fn error_with_hint(
    source: &SourceFile,
    ScanError {
        offset, problem, ..
    }: &ScanError,
) -> Error {
    let line = source.excerpt(&(*offset..*offset)).concat();
    let lines_so_far = || source.slice(0..*offset).lines().chain([line.as_str()]);
    let has_line = |start| lines_so_far().any(|line| line.trim_start().starts_with(start));
    let hint = if line.contains("{{") || has_line("{{") {
        let problem = "this looks like a Helm template. Render it first: helm template CHART | fluid-admission check -";
        return source.error(*offset, problem);
    } else if line.starts_with("```") {
        ". Remove the Markdown fence"
    } else if line.starts_with('\t') {
        ". Indent with spaces, not tabs"
    } else if lines_so_far().any(|line| line.contains(":\u{a0}") || line.starts_with('\u{a0}')) {
        ". The file has no-break spaces, as text from a web page may; replace them with plain ones"
    } else if has_line("//") {
        ". Remove the // comments, which neither YAML nor JSON has"
    } else {
        ""
    };
    source.error(*offset, format!("{problem}{hint}"))
}
