//! `/mutate` and `/validate`.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{self, Request},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use tokio::{runtime::Handle, task::block_in_place, time::Instant};

use super::{
    State,
    body::{self, Intake, Rejection},
};
use crate::{
    admission::{
        heading::Heading,
        patch::Patch,
        request::Malformed,
        response::{self, Denial},
    },
    catalog,
    fluid::Kind,
    k8s::syntax::MAX_LABEL,
    review::{
        decision::{Outcome, Subject},
        question::Review,
        record,
        reviewer::Failure,
    },
    telemetry::metrics::{Metrics, Webhook},
    text::cut,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// `?timeout=` is rounded up to a second, and our answer has to get back.
const TIMEOUT_MARGIN: Duration = Duration::from_millis(1250);

pub fn routes(state: Arc<State>) -> Router {
    let route =
        |webhook| post(move |extract::State(state), request| serve(state, webhook, request));
    Router::new()
        .route("/mutate", route(Webhook::Mutate))
        .route("/validate", route(Webhook::Validate))
        .with_state(state)
}

/// Counts a review when it is dropped, which it also is if the caller hangs up.
struct Tally<'a> {
    metrics: &'a Metrics,
    webhook: Webhook,
    start: Instant,
    kind: Option<Kind>,
    outcome: Outcome,
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        self.metrics.request(
            self.webhook,
            self.kind,
            self.outcome.name(),
            self.start.elapsed(),
        );
    }
}

/// Logs a review that is dropped while it is being decided.
struct Abandoned<'a>(Option<Subject<'a>>);

impl Drop for Abandoned<'_> {
    fn drop(&mut self) {
        if let Some(subject) = &self.0 {
            record::undecided(subject, "the caller hung up");
        }
    }
}

async fn serve(state: Arc<State>, webhook: Webhook, request: Request) -> Response {
    let metrics = &state.server.metrics;
    let mut tally = Tally {
        metrics,
        webhook,
        start: Instant::now(),
        kind: None,
        outcome: Outcome::Error,
    };
    let allowed = time_allowed(request.uri().query());
    let mut intake = Intake::new(&state.bodies, tally.start, allowed);
    let answer = answer(&state, request, &mut intake, &mut tally).await;
    let mut response = answer.unwrap_or_else(|rejection| {
        let (_, reason) = rejection.classify();
        metrics.rejection(reason);
        // Not the message, which may quote the body.
        tracing::warn!(
            reason,
            namespace = cut(&intake.heading.namespace, MAX_LABEL),
            "refused a request"
        );
        refuse(&rejection, &intake.heading)
    });
    if state.is_draining() {
        // The API server keeps idle connections for 90 s, and doesn't retry a call that is reset.
        response
            .headers_mut()
            .insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn answer(
    state: &State,
    request: Request,
    intake: &mut Intake<'_>,
    tally: &mut Tally<'_>,
) -> Result<Response, Rejection> {
    let (body, deadline) = (intake.read(request).await?, intake.deadline);
    if intake.take_light_share(&body).await? {
        match review(state, &body, deadline, false, tally).await {
            Err(Rejection::Busy) => {}
            answer => return answer,
        }
    }
    intake.take_heavy_turn().await?;
    // The runtime moves its other tasks to a new thread, so this one may take its time.
    block_in_place(|| {
        body::check_values(&body)?;
        Handle::current().block_on(review(state, &body, deadline, true, tally))
    })
}

/// Fails as busy if what it has to read is too heavy for it.
async fn review(
    state: &State,
    body: &[u8],
    deadline: Instant,
    is_heavy: bool,
    tally: &mut Tally<'_>,
) -> Result<Response, Rejection> {
    let text = str::from_utf8(body).map_err(|_| Malformed::Encoding)?;
    let review = match tally.webhook {
        Webhook::Mutate => Review::to_mutate(text)?,
        Webhook::Validate => Review::to_validate(text)?,
    };
    let subject = review.subject();
    tally.kind = subject.kind;
    let undecided = |status, reason: &str| {
        record::undecided(&subject, reason);
        Ok((status, format!("{reason}\n")).into_response())
    };

    let (server, mut abandoned) = (&state.server, Abandoned(Some(subject)));
    let decision = server.reviewer.decide(&review, deadline, is_heavy).await;
    abandoned.0 = None;
    let decision = match decision {
        Ok(decision) => decision,
        Err(Failure::Malformed(malformed)) => return Err(malformed.into()),
        Err(Failure::Unknown(catalog::Error::Heavy(_))) => return Err(Rejection::Busy),
        // It may have spent its time waiting behind its namespace's other reviews.
        Err(Failure::Unknown(catalog::Error::Late(_))) if is_heavy => return Err(Rejection::Busy),
        Err(Failure::Unknown(error @ catalog::Error::Late(_))) => {
            return undecided(StatusCode::GATEWAY_TIMEOUT, &error.to_string());
        }
        Err(Failure::Unknown(error)) => {
            return undecided(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string());
        }
    };
    let response = decision.response(&subject);
    let encoded = match response.encode(subject.uid) {
        Ok(encoded) => encoded,
        Err(error) => return undecided(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    };

    record::decided(
        &subject,
        &decision,
        &response,
        &server.metrics,
        server.recorder.as_ref(),
    );
    tally.outcome = decision.outcome();
    Ok(json(encoded))
}

/// A tenant can make its own reviews wait. If those failed open, it could store what crashes Fluid.
fn refuse(rejection: &Rejection, heading: &Heading) -> Response {
    let patch = Patch::default();
    let overloaded = response::Response {
        denial: Some(Denial::Overloaded(rejection.to_string())),
        ..response::Response::of(&patch)
    };
    match (rejection, overloaded.encode(&heading.uid)) {
        (
            Rejection::Busy
            | Rejection::Incomplete
            | Rejection::TooLarge
            | Rejection::TooManyValues,
            Ok(encoded),
        ) if heading.is_fluid_write() => json(encoded),
        _ => (rejection.classify().0, format!("{rejection}\n")).into_response(),
    }
}

fn json(body: Vec<u8>) -> Response {
    (
        [(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        )],
        body,
    )
        .into_response()
}

fn time_allowed(query: Option<&str>) -> Duration {
    let mut parameters = query.unwrap_or_default().split('&');
    let asked =
        parameters.find_map(|p| humantime::parse_duration(p.strip_prefix("timeout=")?).ok());
    let timeout = asked.unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT);
    timeout.saturating_sub(TIMEOUT_MARGIN).max(timeout / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn we_answer_before_the_api_server_gives_up() {
        for (query, millis) in [
            (None, 8750),
            (Some("timeout=5s"), 3750),
            (Some("x=1&timeout=1s"), 500),
            (Some("timeout=99999999999h"), 28750),
            (Some("timeout=soon"), 8750),
        ] {
            assert_eq!(time_allowed(query).as_millis(), millis, "{query:?}");
        }
    }
}
