//! The API's collections that we use, and their paths.

use super::{Cause, Error};
use crate::{
    fluid::{Key, Kind},
    k8s::syntax::is_dns_subdomain,
    text::quote,
};

#[derive(Clone, Copy, Debug)]
pub struct Collection {
    root: &'static str,
    pub plural: &'static str,
}

pub const CONFIG_MAPS: Collection = Collection::new("/api/v1", "configmaps");
pub const EVENTS: Collection = Collection::new("/api/v1", "events");
pub const NAMESPACES: Collection = Collection::new("/api/v1", "namespaces");
pub const PODS: Collection = Collection::new("/api/v1", "pods");
pub const SECRETS: Collection = Collection::new("/api/v1", "secrets");
pub const DEPLOYMENTS: Collection = Collection::new("/apis/apps/v1", "deployments");
pub const ENDPOINT_SLICES: Collection =
    Collection::new("/apis/discovery.k8s.io/v1", "endpointslices");

impl Collection {
    pub(super) const fn new(root: &'static str, plural: &'static str) -> Self {
        Self { root, plural }
    }

    pub(super) fn path(self, namespace: Option<&str>) -> Result<String, Error> {
        let Self { root, plural } = self;
        Ok(match namespace {
            Some(namespace) => format!("{root}/namespaces/{}/{plural}", segment(namespace)?),
            None => format!("{root}/{plural}"),
        })
    }

    pub(super) fn object_path(self, key: &Key) -> Result<String, Error> {
        let namespace = Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        Ok(format!("{}/{}", self.path(namespace)?, segment(&key.name)?))
    }
}

impl From<Kind> for Collection {
    fn from(kind: Kind) -> Self {
        Self::new("/apis/data.fluid.io/v1alpha1", kind.plural())
    }
}

/// Names come from users' specs. One that no object can have never reaches a URL.
fn segment(name: &str) -> Result<&str, Error> {
    if is_dns_subdomain(name) {
        Ok(name)
    } else {
        Err(Error::new(
            Cause::NotFound,
            format!("{} isn't a valid name", quote(name)),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_not_leave_its_collection() {
        let datasets = Collection::from(Kind::Dataset);
        for name in ["..", "a/b", "a?watch=1", "a%2Fb", ""] {
            let error = datasets.object_path(&Key::new("team", name)).unwrap_err();
            assert_eq!(error.cause, Cause::NotFound, "{name}");
        }
        let path = datasets.object_path(&Key::new("team", "a.b")).unwrap();
        assert_eq!(
            path,
            "/apis/data.fluid.io/v1alpha1/namespaces/team/datasets/a.b"
        );
    }
}
