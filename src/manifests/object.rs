//! Reads a manifest into the [`Object`] that the rules check.

use super::{
    Error, Manifest, has_placeholder, heading::Heading, manifest::fits_in_memory,
    placeholder::Unknown,
};
use crate::{
    fluid::{self, Kind, object::Object},
    k8s::{
        decode::Mistyped,
        unreadable::{Reason, UnreadableField},
    },
    text,
};

impl Manifest {
    /// `None` unless the manifest is one of Fluid's objects. Fails if a field has the wrong type.
    pub fn fluid_object(&self) -> Result<Option<Object>, Error> {
        match self.flawless_object() {
            Some(object) => Ok(Some(object)),
            None => self.read(|kind| Object::parse(kind, &self.json)),
        }
    }

    /// As [`Self::fluid_object`], but leaves out a field of the wrong type, as the webhook does with a
    /// stored object. If a placeholder decides what the spec means, the rules are told not to trust it.
    pub fn lenient_object(&self) -> Result<Option<Object>, Error> {
        if let Some(object) = self.source.parsed.get(&self.json) {
            return Ok(Some(object));
        }
        let object = self.read(|kind| {
            let mut object = Object::parse_lenient(kind, &self.json)?;
            if self.unknown == Unknown::Spec {
                object.metadata_mut().unreadable.push(UnreadableField {
                    path: "spec".into(),
                    reason: Reason::Placeholder,
                });
            }
            Ok(object)
        })?;
        Ok(object.inspect(|object| self.source.parsed.keep(&self.json, object)))
    }

    /// The object, if it is one of Fluid's and nothing in it is in doubt. Then both ways of reading it agree.
    pub(super) fn flawless_object(&self) -> Option<Object> {
        self.kind.filter(|kind| kind.is_fluid())?;
        let object = self.lenient_object().ok().flatten();
        object.filter(|object| object.metadata().unreadable.is_empty())
    }

    /// Reads the object if it has this kind, which may be one of Kubernetes' own.
    pub fn object_of(&self, kind: Kind) -> Option<Object> {
        let is_readable = self.kind == Some(kind) && fits_in_memory(&self.json);
        let object = is_readable
            .then(|| Object::parse_lenient(kind, &self.json))?
            .ok()?;
        Some(self.with_namespace(object))
    }

    fn read(
        &self,
        decode: impl FnOnce(Kind) -> Result<Object, Mistyped>,
    ) -> Result<Option<Object>, Error> {
        let Some(kind) = self.kind.filter(|kind| kind.is_fluid()) else {
            return self.check_type().map(|()| None);
        };
        let mut object = decode(kind).map_err(|error| self.mistyped(&error))?;
        if object.metadata().name.is_empty()
            && self
                .value()
                .pointer("/metadata/generateName")
                .is_none_or(|name| name == "")
        {
            return Err(self.error(format!("the {kind} has no metadata.name")));
        }
        if let Some((chart, _)) = self.template().and_then(|path| path.split_once('/')) {
            let release = format!("{} {chart}", self.file());
            object.metadata_mut().set_release(&release);
        }
        Ok(Some(self.with_namespace(object)))
    }

    fn with_namespace(&self, object: Object) -> Object {
        let namespace = self
            .namespace_or_default(&object.metadata().namespace)
            .to_owned();
        object.in_namespace(&namespace)
    }

    /// Objects of other kinds are ignored. This fails if the `apiVersion` or `kind` looks like a mistyped
    /// one of Fluid's, so that a typo can't hide an object from the rules.
    fn check_type(&self) -> Result<(), Error> {
        let Heading {
            api_version: version,
            kind,
            name,
            ..
        } = self.heading();
        if has_placeholder(&version) || has_placeholder(&kind) {
            return Ok(());
        }
        let meant = Kind::fluid().find(|fluid_kind| fluid_kind.name().eq_ignore_ascii_case(&kind));
        let is_name = !kind.is_empty() && kind.bytes().all(|b| b.is_ascii_alphanumeric());
        let problem = match meant {
            // Other tools' files have a `kind` too, such as `kind: dataset`.
            Some(_) if version.is_empty() && (self.is_from_stream() || !name.is_empty()) => {
                format!("apiVersion is missing; add {}", fluid::API_VERSION)
            }
            Some(meant) if version.starts_with(fluid::GROUP) => {
                format!(
                    "expected apiVersion: {} and kind: {meant}",
                    fluid::API_VERSION
                )
            }
            None if version.starts_with(fluid::GROUP) && !is_name => {
                format!("{} isn't a kind", text::quote(&kind))
            }
            _ => return Ok(()),
        };
        Err(self.error(problem))
    }
}
