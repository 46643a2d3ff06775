//! The annotations and labels with which a user or the webhook itself configures an object.

pub const ACCEPT: &str = "admission.fluid.io/accept";
/// This key is a label on a namespace.
pub const MODE: &str = "admission.fluid.io/mode";
pub const POD_METADATA: &str = "admission.fluid.io/pod-metadata";
pub const PULL_SECRETS: &str = "admission.fluid.io/image-pull-secrets";
pub const SHARE_WITH: &str = "admission.fluid.io/share-with";
pub const SKIP: &str = "admission.fluid.io/skip";
pub const WAIT_FOR_RUNTIME: &str = "admission.fluid.io/wait-for-runtime";
pub const DATA_OPERATIONS: &str = "admission.fluid.io/data-operations";
pub const WOKEN_AT: &str = "admission.fluid.io/woken-at";
/// An annotation on a Dataset. It sets the size of the claim that Fluid creates.
pub const CLAIM_SIZE: &str = "pvc.fluid.io/resources.requests.storage";
