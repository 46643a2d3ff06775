//! Our two webhook configurations.

use k8s_openapi::{
    api::admissionregistration::v1::WebhookClientConfig,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;

use super::{Api, Collection, Error};
use crate::fluid::Key;

pub const NAME: &str = "fluid-admission";
const ROOT: &str = "/apis/admissionregistration.k8s.io/v1";
pub const COLLECTIONS: [Collection; 2] = [
    Collection::new(ROOT, "mutatingwebhookconfigurations"),
    Collection::new(ROOT, "validatingwebhookconfigurations"),
];

#[derive(Deserialize)]
pub struct Registration {
    pub kind: String,
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub webhooks: Vec<Webhook>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    pub client_config: WebhookClientConfig,
}

pub fn key() -> Key {
    Key::new("", NAME)
}

impl Registration {
    pub async fn get(api: &Api, collection: Collection) -> Result<Option<Self>, Error> {
        api.get(collection, &key()).await
    }
}

impl Webhook {
    pub fn ca_bundle(&self) -> &[u8] {
        self.client_config
            .ca_bundle
            .as_ref()
            .map_or(&[], |bundle| &bundle.0)
    }
}
