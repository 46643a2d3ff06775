//! Finds the values that have the wrong type for their field, such as an unquoted number in a label.

use serde_json::Value;

use super::Manifest;
use crate::{
    fluid::{Problem, object::Object},
    k8s::{
        decode::Mistyped,
        path::{Path, Segment},
    },
};

/// The object is parsed again for each one, so the search stops here.
const MAX_MISTYPED: usize = 20;

impl Manifest {
    /// One of Fluid's objects without its values of the wrong type, and a problem for each.
    pub fn without_mistyped(&self) -> (Self, Vec<Problem>) {
        let (mut rest, mut problems) = (self.clone(), Vec::new());
        while problems.len() < MAX_MISTYPED
            && let Some(kind) = self.kind.filter(|kind| kind.is_fluid())
            && rest.flawless_object().is_none()
            && let Err(error) = Object::parse(kind, rest.text())
        {
            let mut json = rest.value();
            let problem = error.problem_in(&json);
            let is_removed = remove(&mut json, &problem.path).is_some();
            problems.push(problem);
            if !is_removed {
                break;
            }
            rest = self.with(&json);
        }
        (rest, problems)
    }
}

impl Mistyped {
    pub fn problem_in(&self, object: &Value) -> Problem {
        let (field, reason) = self.explain();
        let (path, value) = resolve(object, &field.into());
        let is_scalar = value.is_number() || value.is_boolean();
        let remedy = if is_scalar && reason.ends_with("expected a string") {
            "put it in quotes"
        } else {
            "correct the value"
        };
        let reason = reason.replace("expected i64", "expected a whole number");
        Problem::new(
            path,
            format!("{reason}, so Kubernetes refuses the object; {remedy}"),
        )
        .about(reason)
    }
}

/// The part of a decoder's path that exists, and the value there. In such a path the key `a.b` looks the same
/// as two nested fields, so this takes the key that matches the most segments.
fn resolve<'a>(mut value: &'a Value, written: &Path) -> (Path, &'a Value) {
    let (mut path, mut rest) = (Path::default(), written.segments());
    loop {
        if let [Segment::Index(index), after @ ..] = rest
            && let Some(item) = value.get(index)
        {
            (path, value, rest) = (path.index(*index), item, after);
        } else if let Some(((name, child), after)) =
            super::locate::longest_field(rest, |name| value.as_object()?.get_key_value(name))
        {
            (path, value, rest) = (path.child(name), child, after);
        } else {
            return (path, value);
        }
    }
}

/// Removes the last named field of the path. For a list's entry that is the whole list, so that no index shifts.
fn remove(object: &mut Value, path: &Path) -> Option<Value> {
    let last_named = path
        .segments()
        .iter()
        .rposition(|step| step.name().is_some())?;
    let (field, parents) = path.segments().get(..=last_named)?.split_last()?;
    let parent = parents.iter().try_fold(object, |value, step| match step {
        Segment::Index(index) => value.get_mut(index),
        Segment::Field(name) | Segment::Key(name) => value.get_mut(name),
    })?;
    parent.as_object_mut()?.remove(field.name()?)
}
