//! One thing that is wrong with an object. A problem only states facts. `rules` decides from them
//! whether it is a denial or a warning.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{Key, Kind, meta::Metadata, version::VersionRange};
use crate::k8s::path::Path;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The object that has the field. `None` for the object that is being checked.
    pub object: Option<(Kind, Key)>,
    pub path: Path,
    /// The name or value that is wrong. It tells this problem apart from others in the same field.
    pub about: String,
    /// Set if the problem is milder than the worst effect that its check declares.
    pub max_effect: Option<Effect>,
    /// The versions of Fluid that have the problem.
    pub versions: VersionRange,
    /// What will happen, a semicolon, and what to do about it.
    pub message: String,
    /// The edits that fix the problem. Empty unless there is only one thing that the user can have meant.
    pub fix: Vec<Edit>,
    pub timing: Timing,
}

/// The consequence of a problem, from the least harmful to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Nothing is lost, but the user should know.
    Works,
    /// The object works, but Fluid ignores one of its settings.
    LosesSetting,
    /// The object may fail, depending on something that the check can't see or on another object's mistake.
    MayFail,
    /// The object waits for something that is under way.
    Waits,
    /// In a running cluster, the object has stopped making progress.
    Stuck,
    /// The object needs another object that doesn't exist yet.
    Lacks,
    /// The object can't work as it is written.
    NeverWorks,
    /// The object would get another tenant's data.
    Intrudes,
    /// The object crashes or hangs one of Fluid's controllers, and so stops every tenant.
    Crashes,
}

impl Effect {
    /// Such a problem isn't up to its own tenant, who can neither accept it nor opt out of its denial. Fluid's
    /// set-up of the object is held too.
    pub fn harms_others(self) -> bool {
        self >= Self::Intrudes
    }
}

/// When a problem takes effect, or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Now,
    /// The runtime is already running, so the problem would matter only if it were recreated.
    IfRecreated,
    /// The problem ends once an object of this kind is created.
    UntilCreated(Kind),
    /// The problem should end within seconds, so the webhook waits a little before it answers.
    Transient,
    /// The write is Fluid's own. Denying it stops Fluid before it runs into the problem.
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
    /// `path` is written as in `spec.mounts[0].name`. Add a map key that a user wrote with [`Path::key`],
    /// and put users' text in the message through `quote`.
    pub fn new(path: impl Into<Path>, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            message: message.into(),
            object: None,
            about: String::new(),
            max_effect: None,
            versions: VersionRange::ALL,
            fix: Vec::new(),
            timing: Timing::Now,
        }
    }

    pub fn about(self, about: impl Into<String>) -> Self {
        Self {
            about: about.into(),
            ..self
        }
    }

    /// Caps the problem's effect, to make it milder than the effect that its check declares.
    pub fn at_most(self, effect: Effect) -> Self {
        Self {
            max_effect: Some(self.max_effect.map_or(effect, |max| max.min(effect))),
            ..self
        }
    }

    pub fn only_on(self, versions: VersionRange) -> Self {
        Self {
            versions: self.versions.and(versions),
            ..self
        }
    }

    pub fn fixed_by(self, edits: impl IntoIterator<Item = Edit>) -> Self {
        Self {
            fix: edits.into_iter().collect(),
            ..self
        }
    }

    /// Adds a fix that sets the problem's field to this value.
    pub fn fixed_with(self, value: impl Into<Value>) -> Self {
        let edit = Edit::Set(self.path.clone(), value.into());
        self.fixed_by([edit])
    }

    pub fn with_timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    /// Marks a problem that matters only at set-up. If the runtime has started, the problem is only a
    /// warning.
    pub fn only_if_recreated(self, has_started: bool) -> Self {
        if has_started {
            self.with_timing(Timing::IfRecreated)
        } else {
            self
        }
    }

    /// Says that the field is in this object, which may not be the one that is being checked.
    pub fn in_object(self, object: &Metadata) -> Self {
        Self {
            object: Some(object.id()),
            ..self
        }
    }

    /// A hash that identifies the mistake across an edit. It stays the same if a list entry moves or the
    /// message changes.
    pub fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.path.names().for_each(|name| name.hash(&mut hasher));
        (&self.object, &self.about).hash(&mut hasher);
        hasher.finish()
    }

    /// The field, after the object's kind and name if it is in another object.
    pub fn field(&self) -> String {
        describe_field(self.object.as_ref(), &self.path)
    }
}

/// Such as `spec.mounts`, or `Dataset team-a/imagenet spec.mounts` for a field of another object.
pub fn describe_field(object: Option<&(Kind, Key)>, path: &Path) -> String {
    match object {
        Some((kind, key)) => format!("{kind} {key} {path}"),
        None => path.to_string(),
    }
}
