//! What `audit` and `explain` say about the reads that fail.

use anyhow::ensure;

use crate::{
    catalog::{Error, Snapshot},
    fluid::{Key, Kind},
    rules::{Need, Which},
};

/// In a namespace that doesn't exist, every list is empty and all would look well.
pub async fn require_namespace(cluster: &Snapshot, name: &str) -> anyhow::Result<()> {
    let need = Need::one(Kind::Namespace, &Key::cluster_scoped(name), Which::Current);
    match cluster.fetch(&need).await {
        Ok(found) => ensure!(!found.is_empty(), "there is no namespace {name}"),
        Err(error) => drop(describe(&need, error)?),
    }
    Ok(())
}

/// Says what couldn't be read. It fails if the API server is gone, since nothing more can be learnt.
pub fn describe(need: &Need, error: Error) -> anyhow::Result<String> {
    let scope = match &need.namespace {
        Some(namespace) => format!(" in namespace {namespace}"),
        None if need.kind.is_namespaced() => " in all namespaces".into(),
        None => String::new(),
    };
    let what = format!("{}{scope}", need.kind.plural());
    match error {
        Error::Api(_, error) if error.is_outage() => Err(error.into()),
        error if error.is_refusal() => Ok(format!("you aren't allowed to read {what}")),
        Error::Api(_, error) => Ok(format!("could not read {what}: {error}")),
        error => Ok(error.to_string()),
    }
}
