//! Who sent a request, and which object it is about.

use std::borrow::Cow;

use crate::{admission::request::Request, fluid::Kind};

/// The parts of a request that the response, the logs and the metrics use.
#[derive(Default)]
pub struct RequestInfo<'a> {
    pub uid: Cow<'a, str>,
    pub kind: Option<Kind>,
    pub namespace: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub user: Cow<'a, str>,
    pub is_dry_run: bool,
}

impl<'a> RequestInfo<'a> {
    pub fn of<O>(request: &Request<'a, O>, name: Cow<'a, str>) -> Self {
        Self {
            uid: request.uid.clone(),
            kind: reviewed_kind(request),
            namespace: request.namespace.clone(),
            name,
            user: request.user_info.username.clone(),
            is_dry_run: request.dry_run == Some(true),
        }
    }
}

/// `None` if the webhook has nothing to say about the request. Two subresources matter: a Dataset's status,
/// where Fluid starts a DataMigrate, and a ThinRuntime's, which can name a source.
pub fn reviewed_kind<O>(request: &Request<'_, O>) -> Option<Kind> {
    let sub_resource = &*request.sub_resource;
    Kind::of(&request.kind.group, &request.kind.kind).filter(|kind| {
        kind.is_reviewed()
            && (sub_resource.is_empty()
                || sub_resource == "status" && matches!(kind, Kind::Dataset | Kind::ThinRuntime))
    })
}
