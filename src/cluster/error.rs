//! Why a call to the API server failed.

use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub cause: Cause,
    detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The object, or for a list its whole kind, doesn't exist.
    NotFound,
    Forbidden,
    Conflict,
    /// The resource version is too old to continue from.
    Expired,
    Unreachable,
    /// No answer came in time.
    Silent,
    Other,
}

impl Cause {
    pub const ALL: [Self; 7] = [
        Self::NotFound,
        Self::Forbidden,
        Self::Conflict,
        Self::Expired,
        Self::Unreachable,
        Self::Silent,
        Self::Other,
    ];
}

impl Error {
    pub fn new(cause: Cause, detail: impl Display) -> Self {
        let detail = format!("{detail:#}");
        Self { cause, detail }
    }
}

impl From<kube::core::Status> for Error {
    fn from(status: kube::core::Status) -> Self {
        let cause = match status.code {
            401 | 403 => Cause::Forbidden,
            404 => Cause::NotFound,
            409 => Cause::Conflict,
            410 => Cause::Expired,
            _ => Cause::Other,
        };
        Self::new(cause, status.message.trim())
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            other => {
                let other = anyhow::Error::from(other);
                let reason = format!("the API server can't be reached: {}", other.root_cause());
                Self::new(Cause::Unreachable, reason)
            }
        }
    }
}

impl From<tokio::time::error::Elapsed> for Error {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::new(Cause::Silent, "the API server didn't answer in time")
    }
}

macro_rules! other_errors {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::new(Cause::Other, error)
            }
        }
    )*};
}

other_errors!(http::Error, kube::core::request::Error, serde_json::Error);
