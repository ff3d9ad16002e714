//! From the errors of tower layers to the protocol's codes.

use tower::BoxError;
use tower::buffer::error::Closed;
use tower::load_shed::error::Overloaded;
use tower::timeout::error::Elapsed;

use crate::{Error, ErrorCode};

/// The protocol error that a service's or a layer's error stands for.
///
/// An [`Error`] anywhere in the chain of sources is kept. Tower's timeout is `timeout`, its load
/// shedding and a closed buffer are `unavailable`, and anything else is `internal`.
pub fn into_error(error: impl Into<BoxError>) -> Error {
    classify(&*error.into())
}

pub(crate) fn classify(error: &(dyn std::error::Error + 'static)) -> Error {
    let known = std::iter::successors(Some(error), |error| error.source()).find_map(|cause| {
        if cause.is::<Elapsed>() || cause.is::<tokio::time::error::Elapsed>() {
            Some(Error::new(ErrorCode::Timeout, "the call took too long"))
        } else if cause.is::<Overloaded>() || cause.is::<Closed>() {
            Some(Error::new(ErrorCode::Unavailable, cause).never_sent())
        } else {
            cause.downcast_ref::<Error>().cloned()
        }
    });
    known.unwrap_or_else(|| Error::new(ErrorCode::Internal, error))
}
