//! Makes a finding's [edits](Edit) in the text of its file, and changes nothing else there.
//!
//! An edit becomes a few splices, at positions that the parser reports. The edited text is then parsed
//! again, and is accepted only if it gives the old object with exactly those edits.

mod drafts;
mod lines;
mod meaning;
mod overlays;
mod spelling;
mod splicer;
#[cfg(test)]
mod tests;
mod writable;

use std::{ops::Range, sync::Arc};

use json_patch::PatchOperation;
use serde_json::Value;

pub use self::drafts::{Change, Drafts};
use self::overlays::Overlays;
use super::{
    Manifest, has_placeholder_at, obstacle::Obstacle, outline, scan::AliasAllowance, unpack::unpack,
};
use crate::fluid::Edit;

/// Replaces a range of a file's bytes with `text`.
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

pub struct Fix {
    pub edits: Vec<Edit>,
    /// The same edits, as a JSON Patch of the object.
    pub patch: Vec<PatchOperation>,
    pub splices: Result<Vec<Splice>, Obstacle>,
    /// Whether another fix of the object must be made first. The object is then checked again.
    pub waits: bool,
}

/// The edits for one finding, and the manifest as it was read.
pub type FixRequest<'a> = (&'a Manifest, &'a [Edit]);

/// Plans one fix for each request. If the requests are in the order of the input, each document takes two
/// passes.
pub fn plan(requests: &[FixRequest<'_>]) -> Vec<Fix> {
    let documents = requests.chunk_by(|a, b| a.0.precedes_in_document(b.0));
    let mut overlays = Overlays::default();
    documents
        .flat_map(|requests| plan_document(requests, &mut overlays))
        .collect()
}

fn plan_document(requests: &[FixRequest<'_>], overlays: &mut Overlays) -> Vec<Fix> {
    let objects: Vec<_> = requests
        .chunk_by(|a, b| a.0.item == b.0.item)
        .filter_map(|requests| Some((requests.first()?.0, requests)))
        .collect();
    let (mut fixes, mut expected) = (Vec::new(), Vec::new());
    outline::visit_each(
        &objects,
        |object| object.0,
        |&(manifest, requests), outline| {
            let mut json = manifest.value();
            let is_editable = check_file(manifest);
            let object_fixes = requests.iter().map(|(_, edits)| Fix {
                edits: edits.to_vec(),
                patch: edits
                    .iter()
                    .map(|edit| meaning::operation(edit, &json))
                    .collect(),
                splices: is_editable
                    .and_then(|()| check_values(manifest, &json, edits))
                    .and_then(|()| overlays.allow(manifest, edits))
                    .and(outline.ok_or(Obstacle::Layout))
                    .and_then(|outline| splicer::splices(&manifest.source.text, outline, edits)),
                waits: false,
            });
            let mut object_fixes: Vec<_> = object_fixes.collect();
            mark_waiting(&mut object_fixes);
            let mut next_edits = object_fixes
                .iter()
                .filter(|fix| fix.is_next())
                .flat_map(|fix| &fix.edits)
                .peekable();
            if next_edits.peek().is_some() {
                let all_applied = next_edits.all(|edit| meaning::apply(edit, &mut json));
                expected.push((
                    manifest,
                    manifest.with(if all_applied { &json } else { &Value::Null }),
                ));
            }
            fixes.extend(object_fixes);
        },
    );
    if let Err(obstacle) = verify(&fixes, &expected) {
        for fix in fixes.iter_mut().filter(|fix| fix.splices.is_ok()) {
            fix.splices = Err(obstacle);
        }
    }
    fixes
}

impl Fix {
    /// Whether the fix can be made in this round. No two such fixes conflict.
    pub fn is_next(&self) -> bool {
        self.splices.is_ok() && !self.waits
    }

    fn ranges(&self) -> impl Iterator<Item = &Range<usize>> {
        self.splices.iter().flatten().map(|splice| &splice.range)
    }

    /// Whether the two fixes touch the same field or the same text.
    fn conflicts_with(&self, other: &Self) -> bool {
        let paths =
            |fix: &Self| -> Vec<_> { fix.patch.iter().flat_map(meaning::touched).collect() };
        let others = paths(other);
        paths(self)
            .iter()
            .any(|a| others.iter().any(|b| a.starts_with(b) || b.starts_with(a)))
            || self
                .ranges()
                .any(|a| other.ranges().any(|b| a.start <= b.end && b.start <= a.end))
    }
}

/// Fails if nothing in the manifest's file can be edited.
fn check_file(manifest: &Manifest) -> Result<(), Obstacle> {
    match (manifest.origin(), &manifest.source.target) {
        (origin, _) if origin.is_some() || manifest.is_built() => Err(Obstacle::Rendered),
        (_, Err(obstacle)) => Err(*obstacle),
        (_, Ok(target)) => writable::check(&target.real_path),
    }
}

/// Fails if these edits shouldn't be made, however the text is laid out. `json` is the manifest's.
fn check_values(manifest: &Manifest, json: &Value, edits: &[Edit]) -> Result<(), Obstacle> {
    edits.iter().try_for_each(|edit| match edit {
        Edit::Set(path, _) | Edit::Remove(path) if has_placeholder_at(json, path) => {
            Err(Obstacle::Placeholder)
        }
        Edit::Rename(..) => {
            let mut json = json.clone();
            meaning::apply(edit, &mut json);
            let is_broken = breaks_parsing(manifest, &manifest.with(&json));
            (!is_broken).then_some(()).ok_or(Obstacle::Mistyped)
        }
        _ => Ok(()),
    })
}

/// Whether the new object has more values of the wrong type than the old one. A placeholder has no type yet.
fn breaks_parsing(old: &Manifest, new: &Manifest) -> bool {
    let count = |manifest: &Manifest| {
        let (json, (_, problems)) = (manifest.value(), manifest.without_mistyped());
        let paths = problems.iter().map(|problem| &problem.path);
        paths
            .filter(|path| !has_placeholder_at(&json, path))
            .count()
    };
    new.fluid_object().is_err() && count(new) > count(old)
}

/// Marks the fixes that must wait for a later round. Renames go first, because a renamed field may resolve
/// any other finding. If two fixes conflict, the later one waits.
fn mark_waiting(fixes: &mut [Fix]) {
    let renames = |fix: &Fix| {
        fix.edits
            .iter()
            .any(|edit| matches!(edit, Edit::Rename(..)))
    };
    let has_rename = fixes.iter().any(|fix| fix.is_next() && renames(fix));
    let mut next = Vec::<&Fix>::new();
    for fix in fixes {
        fix.waits =
            has_rename && !renames(fix) || next.iter().any(|other| fix.conflicts_with(other));
        if fix.is_next() {
            next.push(fix);
        }
    }
}

/// Parses the edited document, and checks each of its objects. `expected` pairs each edited object with what
/// it should become, in order. Every other object must stay as it is.
fn verify(fixes: &[Fix], expected: &[(&Manifest, Manifest)]) -> Result<(), Obstacle> {
    let Some((
        Manifest {
            source, document, ..
        },
        _,
    )) = expected.first()
    else {
        return Ok(());
    };
    let splices = fixes
        .iter()
        .filter(|fix| fix.is_next())
        .flat_map(|fix| fix.splices.iter().flatten());
    let text =
        spliced(&source.text, document.clone(), splices.collect()).ok_or(Obstacle::Layout)?;
    let read = |text: String| {
        unpack(
            &Arc::new(source.with(text)),
            &mut AliasAllowance::unlimited(),
        )
        .map_err(|_| Obstacle::Layout)
    };
    let (before, after) = (read(source.slice(document.clone()).into())?, read(text)?);
    let mut expected = expected.iter().peekable();
    for (old, new) in before.iter().zip(&after) {
        match expected.next_if(|(edited, _)| edited.item == old.item) {
            None if old.text() != new.text() => return Err(Obstacle::Shared),
            Some((_, wanted)) if new.value() != wanted.value() => return Err(Obstacle::Layout),
            Some(_) if breaks_parsing(old, new) => return Err(Obstacle::Mistyped),
            _ => {}
        }
    }
    let is_whole = before.len() == after.len() && expected.next().is_none();
    is_whole.then_some(()).ok_or(Obstacle::Layout)
}

/// The `part` of `text` with the splices applied. `None` if two of them overlap.
fn spliced(text: &str, part: Range<usize>, mut splices: Vec<&Splice>) -> Option<String> {
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let (mut result, mut copied_to) = (String::new(), part.start);
    for Splice { range, text: new } in splices {
        result.extend([text.get(copied_to..range.start)?, new]);
        copied_to = range.end;
    }
    Some(result + text.get(copied_to..part.end)?)
}
