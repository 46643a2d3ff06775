//! A CacheRuntimeClass, with what it gives its loaders.

use std::{
    ops::{Deref, DerefMut},
    sync::{Arc, OnceLock},
};

use serde::Deserialize;

use super::{Problem, blueprint::Blueprint, loader::Loader, meta::Incidental};

type Resolved = Result<Loader, Vec<Problem>>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Blueprint")]
pub struct Class {
    blueprint: Blueprint,
    loader: Incidental<Arc<OnceLock<Resolved>>>,
}

impl Class {
    /// What its loaders get, or what is wrong with the declaration. Worked out once, not for each Job.
    pub fn loader(&self) -> &Resolved {
        self.loader.get_or_init(|| Loader::of(self))
    }
}

impl From<Blueprint> for Class {
    fn from(blueprint: Blueprint) -> Self {
        let loader = Incidental::default();
        Self { blueprint, loader }
    }
}

impl Deref for Class {
    type Target = Blueprint;

    fn deref(&self) -> &Blueprint {
        &self.blueprint
    }
}

impl DerefMut for Class {
    fn deref_mut(&mut self) -> &mut Blueprint {
        &mut self.blueprint
    }
}
