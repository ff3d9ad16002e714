//! Which calls tower's retry layer may repeat.

use std::time::Duration;

use tokio::time::Sleep;
use tower::BoxError;
use tower::retry::Policy;

use crate::layer_error::classify;
use crate::{CallInfo, DataStream, Error, ErrorCode, Request, Response};

/// A policy for tower's `RetryLayer` that never repeats or loses a row.
///
/// It repeats a call that never left this process. It also repeats one without a data stream that
/// failed as `unavailable`, which the peer may then answer twice.
#[derive(Clone, Debug)]
pub struct RetryPolicy {
    retries: u32,
    pause: Duration,
}

impl RetryPolicy {
    /// Repeats a call up to `retries` times, first after `pause`, which then doubles.
    pub fn new(retries: u32, pause: Duration) -> Self {
        Self { retries, pause }
    }

    fn pause_after(&mut self, request: &Request, error: &Error) -> Option<Sleep> {
        // A peer's call that our catalog lacks may have data too.
        let has_data = request.info().map_or(request.stream().is_some(), CallInfo::has_data);
        let may_repeat = if has_data {
            let pipe = request.stream().and_then(DataStream::pipe);
            error.was_never_sent() && pipe.is_some_and(|pipe| !pipe.was_used_by_service())
        } else {
            error.was_never_sent() || error.code() == ErrorCode::Unavailable
        };
        self.retries = self.retries.checked_sub(1).filter(|_| may_repeat)?;
        let pause = self.pause;
        self.pause = pause.saturating_mul(2);
        Some(tokio::time::sleep(pause))
    }
}

impl Policy<Request, Response, Error> for RetryPolicy {
    type Future = Sleep;

    fn retry(
        &mut self,
        request: &mut Request,
        result: &mut Result<Response, Error>,
    ) -> Option<Sleep> {
        self.pause_after(request, result.as_ref().err()?)
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}

impl Policy<Request, Response, BoxError> for RetryPolicy {
    type Future = Sleep;

    fn retry(
        &mut self,
        request: &mut Request,
        result: &mut Result<Response, BoxError>,
    ) -> Option<Sleep> {
        self.pause_after(request, &classify(result.as_ref().err()?.as_ref()))
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}
