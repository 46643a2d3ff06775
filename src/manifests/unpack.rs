//! Turns a document into manifests as kubectl would send them: one for each item of a List.

use std::sync::Arc;

use serde_json::{Value, value::RawValue};

use super::{
    Error, Manifest,
    manifest::fits_in_memory,
    placeholder::{Unknown, may_have_placeholder},
    scan::{AliasAllowance, TOO_MANY_VALUES},
    source::SourceFile,
    split,
};
use crate::{
    fluid::{self, Kind},
    k8s::{
        decode,
        json::{self, Fields},
    },
};

const MAX_OBJECT_MIB: usize = 3;

/// The objects in a file.
pub(super) fn unpack(
    source: &Arc<SourceFile>,
    allowance: &mut AliasAllowance,
) -> Result<Vec<Manifest>, Error> {
    let documents = split::documents(source, allowance, |range, json| {
        let mut manifests = Vec::with_capacity(1);
        let document = Manifest::blank(Arc::clone(source)).at(range);
        document.unpack_as(json, ["", ""], 0, &mut manifests)?;
        Ok(manifests)
    })?;
    Ok(documents.into_iter().flatten().collect())
}

impl Manifest {
    /// Adds the object that `json` is, or the objects that it lists.
    ///
    /// `implied` is the `apiVersion` and `kind` for an item that has none: a DatasetList implies Dataset.
    fn unpack_as(
        mut self,
        json: &str,
        implied: [&str; 2],
        depth: u8,
        into: &mut Vec<Self>,
    ) -> Result<(), Error> {
        const MAX_LIST_DEPTH: u8 = 8;
        match json.as_bytes().first() {
            Some(b'{') if depth <= MAX_LIST_DEPTH => {}
            Some(b'{') => return Err(self.error("Lists are nested too deeply")),
            // A JSON patch or an empty document, which a folder of manifests may well have.
            Some(b'[' | b'n') => return Ok(()),
            _ => return Err(self.error("expected a Kubernetes object, found plain text")),
        }
        let fields = Fields::parse(json).unwrap_or_default();
        let written = [fields.string("apiVersion"), fields.string("kind")];
        let [version, kind] = match written.each_ref().map(String::as_str) {
            ["", ""] if !implied[1].is_empty() => implied,
            [version, ""] => [version, implied[1]],
            written => written,
        };
        if let Some(item_kind) = kind.strip_suffix("List")
            && let Some(items) = fields.get::<Option<Vec<&RawValue>>>("items")
        {
            for (index, json) in (0..).zip(items.unwrap_or_default()) {
                let item = Self {
                    item: self.item.or(Some(index)),
                    ..self.clone()
                };
                item.unpack_as(json.get(), [version, item_kind], depth + 1, into)?;
            }
            return Ok(());
        }
        self.kind = Kind::of(fluid::kind::group_of(version), kind);
        self.is_review = kind == "AdmissionReview";
        // A review holds two objects. Indentation doesn't count towards the limit, because kubectl doesn't
        // send it.
        let limit = (MAX_OBJECT_MIB << 20) * (1 + usize::from(self.is_review));
        let is_checked =
            self.kind().is_some() || self.is_review || version.starts_with(fluid::GROUP);
        if !is_checked && kind == written[1] {
            self.json = json.into();
        } else if json
            .lines()
            .map(|line| line.trim_start().len())
            .sum::<usize>()
            > limit
        {
            return Err(self.error(format!(
                "this object is larger than the {MAX_OBJECT_MIB} MiB that Kubernetes accepts"
            )));
        } else if !fits_in_memory(json) {
            return Err(self.error(TOO_MANY_VALUES));
        } else {
            let mut object: serde_json::Map<_, _> = serde_json::from_str(json)
                .map_err(|error| self.error(decode::without_position(&error.to_string())))?;
            object.extend([
                ("apiVersion".into(), version.into()),
                ("kind".into(), kind.into()),
            ]);
            let mut object = object.into();
            decode::prune_nulls(&mut object);
            drop_zero_fractions(&mut object);
            if may_have_placeholder(json) {
                self.unknown = Unknown::of(&object);
            }
            self = self.with(&object);
        }
        into.push(self);
        Ok(())
    }
}

/// kubectl sends `replicas: 1.0` as `1`.
fn drop_zero_fractions(object: &mut Value) {
    json::walk_mut(object, &mut |value| {
        let float = value.as_f64().filter(|_| value.is_f64());
        if let Some(integer) = float.and_then(|float| float.to_string().parse::<i64>().ok()) {
            *value = integer.into();
        }
    });
}
