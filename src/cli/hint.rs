//! The `curl` command that `serve --objects` prints for the user to try.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::Path,
};

use serde_json::json;

use crate::{
    fluid::{Component, Kind},
    mutate::{PodRole, sample},
    review::{decision::Outcome, offline::Offline},
    rules::Query,
    text::shell_word,
};

/// A command that asks the webhook for a pod's patch. It uses the first sample pod that would get one.
pub fn curl(offline: &Offline, mut address: SocketAddr, certificate: &Path) -> Option<String> {
    let runtimes = offline
        .objects
        .select(&Query::all(Kind::CacheRuntime, None));
    let runtimes: Vec<_> = runtimes
        .iter()
        .map(|runtime| runtime.metadata().id())
        .collect();
    let roles = [PodRole::Component(Component::Worker), PodRole::Loader];
    let mut pods = roles
        .into_iter()
        .flat_map(|role| runtimes.iter().map(move |runtime| (runtime, role)));
    let ((kind, runtime), role) = pods.find(|(runtime, role)| {
        offline
            .preview(runtime, *role, None)
            .is_ok_and(|decision| decision.outcome() == Outcome::Patched)
    })?;

    let (kind, object) = sample::workload(*kind, &runtime.name, role, None);
    let review = json!({"request": {
        "uid": "1",
        "kind": {"group": kind.group(), "kind": kind.name()},
        "operation": "CREATE",
        "namespace": runtime.namespace,
        "object": object,
    }});
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let certificate = shell_word(&std::path::absolute(certificate).ok()?.to_string_lossy());
    let review = shell_word(&review.to_string());
    Some(format!(
        "curl -sS --cacert {certificate} https://{address}/mutate \\\n  \
         -H 'Content-Type: application/json' \\\n  \
         -d {review} \\\n  \
         | sed 's/.*\"patch\":\"\\([^\"]*\\)\".*/\\1/' | base64 --decode; echo"
    ))
}
