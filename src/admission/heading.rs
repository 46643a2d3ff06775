//! What a review says before its object. That is enough to queue it, and to turn it away.

use std::fmt;

use serde::{
    Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor},
};

use super::{
    request::{GroupKind, Operation},
    workload::Text,
};
use crate::fluid::GROUP;

/// Whatever the first bytes don't have is empty.
#[derive(Default)]
pub struct Heading {
    pub uid: String,
    pub namespace: String,
    is_fluid: bool,
    is_write: bool,
}

impl Heading {
    /// `start` may end anywhere.
    pub fn of(start: &[u8]) -> Self {
        let mut heading = Self::default();
        // It always ends in an error: at the object, or where the bytes do.
        (&mut heading)
            .deserialize(&mut serde_json::Deserializer::from_slice(start))
            .ok();
        heading
    }

    /// Whether it creates or updates one of Fluid's objects, and can be answered.
    pub fn is_fluid_write(&self) -> bool {
        self.is_fluid && self.is_write && !self.uid.is_empty()
    }
}

impl<'de> DeserializeSeed<'de> for &mut Heading {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &mut Heading {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an AdmissionReview")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut is_request = false;
        while let Some(name) = fields.next_key::<Text<'_>>()? {
            match &*name {
                "request" => fields.next_value_seed(&mut *self)?,
                "uid" => (self.uid, is_request) = (fields.next_value()?, true),
                "namespace" => self.namespace = fields.next_value()?,
                "resource" => self.is_fluid = fields.next_value::<GroupKind<'_>>()?.group == GROUP,
                "operation" => {
                    self.is_write =
                        matches!(fields.next_value()?, Operation::Create | Operation::Update);
                }
                "userInfo" | "object" if is_request => return Err(A::Error::custom("")),
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}
