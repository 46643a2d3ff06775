//! A thin client for the Kubernetes API. It hands back JSON as it came, so that each caller reads
//! its own view and one malformed object can't fail a list.

mod error;
pub mod registration;
mod resources;

use std::time::Duration;

use futures_util::{AsyncBufReadExt, Stream, TryStreamExt};
use http::{Method, Request, header};
use kube::api::{ListParams, ObjectMeta, WatchParams};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

pub use self::{
    error::{Cause, Error},
    resources::*,
};
use crate::fluid::Key;

/// For one call or one page. The API server's own limit is 60 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const PAGE_SIZE: u32 = 500;
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

#[derive(Clone)]
pub struct Api(kube::Client);

/// The body of a PATCH.
pub enum Change<'a> {
    Json(Value),
    Merge(Value),
    /// Server-side apply without force: it fails if another manager has set a field differently.
    Apply {
        object: Value,
        manager: &'a str,
    },
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

impl Api {
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        // The client would retry for minutes, long after a review's deadline.
        config.default_retry = false;
        config.try_into().map(Self)
    }

    pub fn default_namespace(&self) -> &str {
        self.0.default_namespace()
    }

    pub async fn get_text(
        &self,
        collection: Collection,
        key: &Key,
    ) -> Result<Option<String>, Error> {
        self.get_as(collection, key, "application/json").await
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        collection: Collection,
        key: &Key,
    ) -> Result<Option<T>, Error> {
        let text = self.get_text(collection, key).await?;
        Ok(text.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// The object's content isn't even sent.
    pub async fn metadata(
        &self,
        collection: Collection,
        key: &Key,
    ) -> Result<Option<ObjectMeta>, Error> {
        #[derive(Deserialize)]
        struct Partial {
            metadata: ObjectMeta,
        }
        let text = self.get_as(collection, key, METADATA_ONLY).await?;
        let partial: Option<Partial> = text.as_deref().map(serde_json::from_str).transpose()?;
        Ok(partial.map(|partial| partial.metadata))
    }

    async fn get_as(
        &self,
        collection: Collection,
        key: &Key,
        accept: &str,
    ) -> Result<Option<String>, Error> {
        let found = async {
            let request = Request::get(collection.object_path(key)?).header(header::ACCEPT, accept);
            self.call(request.body(Vec::new())?).await
        };
        match found.await {
            Err(error) if error.cause == Cause::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Passes each object to `each`, a page at a time, and returns the list's resource version.
    pub async fn list(
        &self,
        collection: Collection,
        namespace: Option<&str>,
        selector: &str,
        mut each: impl FnMut(&RawValue),
    ) -> Result<String, Error> {
        let requests = kube::core::Request::new(collection.path(namespace)?);
        let mut params = ListParams::default().limit(PAGE_SIZE).labels(selector);
        loop {
            let text = self.call(requests.list(&params)?).await?;
            let page: Page<'_> = serde_json::from_str(&text)?;
            page.items.into_iter().flatten().for_each(&mut each);
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            params.continue_token = Some(page.metadata.r#continue);
        }
    }

    /// Streams the events after `version`, a line each. The server ends it after `seconds`.
    pub async fn watch(
        &self,
        collection: Collection,
        version: &str,
        seconds: u32,
    ) -> Result<impl Stream<Item = Result<String, Error>> + use<>, Error> {
        let requests = kube::core::Request::new(collection.path(None)?);
        let request = requests.watch(&WatchParams::default().timeout(seconds), version)?;
        let body = self.0.request_stream(request).await?;
        Ok(body
            .lines()
            .map_err(|error| Error::new(Cause::Unreachable, error)))
    }

    pub async fn create(
        &self,
        collection: Collection,
        namespace: &str,
        object: &Value,
    ) -> Result<(), Error> {
        let path = collection.path(Some(namespace))?;
        self.write(Method::POST, path, "application/json", object)
            .await
    }

    pub async fn patch(
        &self,
        collection: Collection,
        key: &Key,
        change: Change<'_>,
    ) -> Result<(), Error> {
        const US: &str = env!("CARGO_PKG_NAME");
        let (content_type, manager, body) = match change {
            Change::Json(patch) => ("application/json-patch+json", US, patch),
            Change::Merge(patch) => ("application/merge-patch+json", US, patch),
            Change::Apply { object, manager } => ("application/apply-patch+yaml", manager, object),
        };
        let path = format!("{}?fieldManager={manager}", collection.object_path(key)?);
        self.write(Method::PATCH, path, content_type, &body).await
    }

    async fn write(
        &self,
        method: Method,
        path: String,
        content_type: &str,
        body: &Value,
    ) -> Result<(), Error> {
        let request = Request::builder().method(method).uri(path);
        let request = request.header(header::CONTENT_TYPE, content_type);
        self.call(request.body(body.to_string().into())?)
            .await
            .map(drop)
    }

    async fn call(&self, request: Request<Vec<u8>>) -> Result<String, Error> {
        Ok(tokio::time::timeout(CALL_TIMEOUT, self.0.request_text(request)).await??)
    }
}

/// Makes a JSON Patch fail with a conflict if the object has changed since `resource_version`.
pub fn guarded(
    resource_version: &str,
    operations: impl IntoIterator<Item = Value>,
) -> Change<'static> {
    let guard = serde_json::json!({
        "op": "replace", "path": "/metadata/resourceVersion", "value": resource_version,
    });
    Change::Json([guard].into_iter().chain(operations).collect())
}
