//! A `tracing` span for each call.

use tracing::Span;
use tracing::field::Empty;
use udf_session::Call;

use crate::ErrorCode;

/// `side` is `client` for a call that we open, and `server` for one that we answer.
pub(crate) fn call_span(side: &'static str, name: &str) -> Span {
    tracing::info_span!(
        "udf_call",
        side,
        name = %name[..name.floor_char_boundary(64)].escape_debug(),
        stream = Empty,
        rows_sent = Empty,
        bytes_sent = Empty,
        rows_received = Empty,
        bytes_received = Empty,
        credit_wait_us = Empty,
        error = Empty,
    )
}

/// Records the error's code now, and the counts once the last rows have left. Payloads and
/// messages stay out, since they may hold secrets.
pub(crate) fn record_end(span: &Span, call: &Call, error: Option<ErrorCode>) {
    if span.is_disabled() {
        return;
    }
    span.record("stream", call.id().0).record("error", error.map(ErrorCode::name));
    let span = span.clone();
    call.report_traffic(move |traffic| {
        span.record("rows_sent", traffic.rows_sent)
            .record("bytes_sent", traffic.bytes_sent)
            .record("rows_received", traffic.rows_received)
            .record("bytes_received", traffic.bytes_received)
            .record("credit_wait_us", u64::try_from(traffic.credit_wait.as_micros()).ok());
    });
}
