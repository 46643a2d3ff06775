//! The objects that a run has parsed lately. They take several times the memory of their text, so only some are
//! kept. Most inputs fit, and then each object is parsed once.

use std::{collections::HashMap, sync::Arc};

use parking_lot::RwLock;

use crate::{fluid::object::Object, rules::Index};

const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct ParsedObjects(RwLock<Kept>);

#[derive(Default)]
struct Kept {
    /// By the address of the JSON. An entry holds on to its JSON, so that no other text can get that address.
    objects: HashMap<usize, (Arc<str>, Object)>,
    bytes: usize,
    largest: usize,
}

impl ParsedObjects {
    pub fn get(&self, json: &Arc<str>) -> Option<Object> {
        let kept = self.0.read();
        let (_, object) = kept.objects.get(&json.as_ptr().addr())?;
        Some(object.clone())
    }

    pub fn keep(&self, json: &Arc<str>, object: &Object) {
        let bytes = Index::bytes_for(object) + json.len();
        let mut kept = self.0.write();
        // Leave room for a large object, or it would be parsed again for each one that depends on it.
        if kept.bytes > MAX_BYTES + 4 * kept.largest {
            *kept = Kept::default();
        }
        kept.bytes += bytes;
        kept.largest = kept.largest.max(bytes);
        let entry = (Arc::clone(json), object.clone());
        kept.objects.insert(json.as_ptr().addr(), entry);
    }
}
