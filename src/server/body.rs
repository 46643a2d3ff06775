//! Reads a request's body within limits of size and time, and within its namespace's share of memory.

use std::time::Duration;

use axum::{
    body::{BodyDataStream, HttpBody},
    extract::Request,
    http::{StatusCode, header},
};
use futures_util::StreamExt;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    admission::{heading::Heading, request::Malformed},
    catalog::{Share, Shares},
    k8s::weight,
};

const MIB: usize = 1 << 20;
/// A review can hold two objects of 3 MiB.
const MAX_BYTES: usize = 8 * MIB;
/// This much is read before a body needs a share. A pod's review is about 10 KiB.
const FREE_BYTES: usize = 16 * 1024;
/// More than two objects of etcd's 1.5 MiB can have, at two bytes a value.
const MAX_VALUES: usize = 1_600_000;
/// A review whose body weighs more is heavy: it runs on a thread of its own, one for each namespace.
const LIGHT_WEIGHT: usize = MIB / 2;
/// What a light review is charged for the objects that it may read.
const READS_WEIGHT: usize = 64 * 1024;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("the Content-Type must be application/json")]
    ContentType,
    #[error("the body is larger than the limit of {} MiB", MAX_BYTES / MIB)]
    TooLarge,
    #[error("the body has more than the limit of {MAX_VALUES} JSON values")]
    TooManyValues,
    #[error("the body didn't arrive whole in time")]
    Incomplete,
    #[error(
        "this namespace has too many reviews in progress, or too large objects, to check this one now; try again"
    )]
    Busy,
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

impl Rejection {
    /// The status to answer with, and the metric's `reason`.
    pub fn classify(&self) -> (StatusCode, &'static str) {
        match self {
            Self::ContentType => (StatusCode::UNSUPPORTED_MEDIA_TYPE, "content_type"),
            Self::TooLarge | Self::TooManyValues => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Self::Incomplete => (StatusCode::REQUEST_TIMEOUT, "incomplete"),
            Self::Busy => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, "malformed"),
        }
    }
}

/// What the reviews in progress may hold, for each namespace and in all. They are taken in this order.
pub struct Budget {
    bytes: Shares,
    light_weight: Shares,
    heavy_turns: Shares,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            bytes: Shares::new(MAX_BYTES, 3 * MAX_BYTES),
            light_weight: Shares::new(16 * MIB, 48 * MIB),
            heavy_turns: Shares::new(1, 2),
        }
    }
}

/// One review's way through the [`Budget`].
pub struct Intake<'a> {
    budget: &'a Budget,
    pub deadline: Instant,
    /// When a large or heavy review stops waiting. It still has its work to do, and a loaded API
    /// server starts its clock seconds before ours. An answer that comes too late fails open.
    halfway: Instant,
    pub heading: Heading,
    shares: Vec<Share<'a>>,
}

impl<'a> Intake<'a> {
    pub fn new(budget: &'a Budget, start: Instant, allowed: Duration) -> Self {
        Self {
            budget,
            deadline: start + allowed,
            halfway: start + allowed / 2,
            heading: Heading::default(),
            shares: Vec::new(),
        }
    }

    pub async fn read(&mut self, request: Request) -> Result<Vec<u8>, Rejection> {
        let is_json = is_json(&request);
        let declared = request.body().size_hint().exact();
        let declared = declared.map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        let mut chunks = request.into_body().into_data_stream();
        let body = if !is_json {
            Err(Rejection::ContentType)
        } else if declared > Some(MAX_BYTES) {
            Err(Rejection::TooLarge)
        } else {
            self.collect(&mut chunks, declared.unwrap_or(MAX_BYTES))
                .await
        };
        if let Err(Rejection::ContentType | Rejection::TooLarge | Rejection::Busy) = body {
            // Closing on a client that is still sending resets the connection, and hides our answer.
            let rest = async { while let Some(Ok(_)) = chunks.next().await {} };
            timeout(DISCARD_TIMEOUT, rest).await.ok();
        }
        body
    }

    /// Waits for room to decide a light review. Returns false at once for a heavy one.
    pub async fn take_light_share(&mut self, body: &[u8]) -> Result<bool, Rejection> {
        let weight = weight::of(body);
        if weight <= LIGHT_WEIGHT {
            let amount = weight + READS_WEIGHT;
            self.take(&self.budget.light_weight, amount, self.deadline)
                .await?;
        }
        Ok(weight <= LIGHT_WEIGHT)
    }

    pub async fn take_heavy_turn(&mut self) -> Result<(), Rejection> {
        self.take(&self.budget.heavy_turns, 1, self.halfway).await
    }

    async fn take(
        &mut self,
        shares: &'a Shares,
        amount: usize,
        by: Instant,
    ) -> Result<(), Rejection> {
        let share = timeout_at(by, shares.take(&self.heading.namespace, amount));
        self.shares.push(share.await.map_err(|_| Rejection::Busy)?);
        Ok(())
    }

    async fn collect(
        &mut self,
        chunks: &mut BodyDataStream,
        most: usize,
    ) -> Result<Vec<u8>, Rejection> {
        let mut body = Vec::with_capacity(most.min(FREE_BYTES));
        let has_ended = self.fill(&mut body, chunks, FREE_BYTES).await?;
        self.heading = Heading::of(&body);
        if !has_ended {
            self.take(&self.budget.bytes, most, self.halfway).await?;
            body.reserve_exact(most.saturating_sub(body.len()));
            if !self.fill(&mut body, chunks, MAX_BYTES).await? {
                return Err(Rejection::TooLarge);
            }
        }
        Ok(body)
    }

    /// Reads until the body has more than `limit` bytes. Returns whether it ended first.
    async fn fill(
        &self,
        body: &mut Vec<u8>,
        chunks: &mut BodyDataStream,
        limit: usize,
    ) -> Result<bool, Rejection> {
        let fill = async {
            while body.len() <= limit {
                let Some(chunk) = chunks.next().await else {
                    return Ok(true);
                };
                body.extend_from_slice(&chunk.map_err(|_| Rejection::Incomplete)?);
            }
            Ok(false)
        };
        let by = self.deadline.min(Instant::now() + READ_TIMEOUT);
        timeout_at(by, fill)
            .await
            .map_err(|_| Rejection::Incomplete)?
    }
}

pub fn check_values(json: &[u8]) -> Result<(), Rejection> {
    match weight::count_values(json) {
        (count, _) if count > MAX_VALUES => Err(Rejection::TooManyValues),
        (_, read) => Ok(read.map_err(Malformed::from)?),
    }
}

fn is_json(request: &Request) -> bool {
    let value = request
        .headers()
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let media_type = value.and_then(|value| value.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json"))
}
