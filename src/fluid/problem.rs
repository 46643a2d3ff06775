//! One thing that is wrong with an object. It states facts, from which `rules` derives a verdict.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{Key, Kind, meta::Metadata, version::On};
use crate::k8s::path::Path;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Problem {
    /// The object that has the field, if that may not be the one being judged.
    pub object: Option<(Kind, Key)>,
    pub path: Path,
    /// The name or value at fault, which tells this problem from a like one in the same field.
    pub about: String,
    /// A check lowers this to the effect that it declares.
    pub effect: Effect,
    pub on: On,
    /// What will happen; what to do.
    pub message: String,
    /// The edits that correct it, if it has only one reading.
    pub fix: Vec<Edit>,
    pub timing: Timing,
}

/// What comes of a problem, from the least harm to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Nothing is lost, but the user should know.
    Works,
    LosesSetting,
    /// That depends on something that can't be seen, or the fault is another object's.
    MayFail,
    /// For something that is under way.
    Waits,
    /// In a live cluster, something has stopped that should have gone on.
    Stuck,
    /// It needs something that doesn't exist yet.
    Lacks,
    NeverWorks,
    /// It crashes or hangs a controller, and so stops every tenant.
    #[default]
    Crashes,
}

/// When a problem takes effect, or ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    #[default]
    Now,
    /// It stops only a set-up, and the runtime has started.
    IfRecreated,
    /// It ends once an object of this kind is created.
    UntilCreated(Kind),
    /// It should end within seconds, so an answer is worth holding back.
    Passing,
    /// It would happen at Fluid's next step, and the write that is being judged is that step.
    Held,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Set(Path, Value),
    Remove(Path),
    /// Gives a field a new name, and keeps its value.
    Rename(Path, String),
}

impl Problem {
    pub fn new(path: impl Into<Path>, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn about(self, about: impl Into<String>) -> Self {
        Self {
            about: about.into(),
            ..self
        }
    }

    pub fn at_most(self, effect: Effect) -> Self {
        Self {
            effect: self.effect.min(effect),
            ..self
        }
    }

    pub fn only(self, on: On) -> Self {
        Self {
            on: self.on.and(on),
            ..self
        }
    }

    pub fn fixed_by(self, edits: impl IntoIterator<Item = Edit>) -> Self {
        Self {
            fix: edits.into_iter().collect(),
            ..self
        }
    }

    /// The fix is to give its field this value.
    pub fn fixed_with(self, value: impl Into<Value>) -> Self {
        let edit = Edit::Set(self.path.clone(), value.into());
        self.fixed_by([edit])
    }

    pub fn timed(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    /// For what stops only a set-up. A runtime that has started runs on.
    pub fn unless_started(self, has_started: bool) -> Self {
        if has_started {
            self.timed(Timing::IfRecreated)
        } else {
            self
        }
    }

    pub fn of(self, object: &Metadata) -> Self {
        Self {
            object: Some(object.id()),
            ..self
        }
    }

    /// Places it on `object` unless it has a place.
    pub fn or_of(self, object: &Metadata) -> Self {
        if self.object.is_some() {
            self
        } else {
            self.of(object)
        }
    }

    /// What stays the same when a list entry moves, or the message changes.
    pub fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.path.names().for_each(|name| name.hash(&mut hasher));
        (&self.object, &self.about).hash(&mut hasher);
        hasher.finish()
    }

    /// The field, after the object's kind and name if it belongs to another.
    pub fn place(&self) -> String {
        match &self.object {
            Some((kind, key)) => format!("{kind} {key} {}", self.path),
            None => self.path.to_string(),
        }
    }
}
