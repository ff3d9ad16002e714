//! Moves a request's data to and from the connection for as long as its call lasts.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Sleep, sleep};
use tracing::Span;
use udf_session::{Call, Demand};

use crate::{DataStream, Error, ErrorCode, Payloads, Response, trace};

/// A [`Client`](crate::Client)'s call. Its data moves while this is polled, and dropping it
/// cancels the call.
#[must_use = "a call's data does not move unless it is polled"]
pub struct CallFuture(Result<Relay, Error>);

pub(crate) struct Relay {
    call: Call,
    stream: Option<DataStream>,
    span: Span,
    has_sent_end: bool,
    has_received_end: bool,
    serves_seeks: bool,
    /// The seek that our next data answers.
    replay_from: Option<u64>,
    /// For a runner that never promised to close: how long its output may pause after our end.
    patience: Option<Duration>,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl CallFuture {
    pub(crate) fn new(relay: Result<Relay, Error>) -> Self {
        Self(relay)
    }
}

impl Future for CallFuture {
    type Output = Result<Response, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let relay = self.0.as_mut().map_err(|error| error.clone())?;
        let outcome = ready!(relay.poll(cx));
        if let Err(error) = &outcome {
            relay.call.abort(error.clone());
        }
        trace::record_end(&relay.span, &relay.call, outcome.as_ref().err());
        Poll::Ready(outcome)
    }
}

impl Relay {
    pub(crate) fn new(
        call: Call,
        stream: Option<DataStream>,
        span: Span,
        has_sent_end: bool,
        serves_seeks: bool,
        patience: Option<Duration>,
    ) -> Self {
        let has_received_end = stream.is_none();
        Self {
            call,
            stream,
            span,
            has_sent_end,
            has_received_end,
            serves_seeks,
            replay_from: None,
            patience,
            deadline: None,
        }
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Response, Error>> {
        let is_satisfied = self
            .stream
            .as_ref()
            .and_then(DataStream::pipe)
            .map_or(Ok(false), |pipe| pipe.is_satisfied())?;
        let _ = self.poll_outgoing(cx)?;
        if self.patience.is_some() && is_satisfied && self.has_sent_end {
            self.call.finish();
        }
        let is_waiting_for_peer = self.poll_incoming(cx)?;
        if self.call.poll_closed(cx)?.is_ready() && self.has_received_end {
            return Poll::Ready(Ok(Response {
                payloads: Payloads::received(self.call.payloads(), None),
            }));
        }
        match self.patience.filter(|_| is_waiting_for_peer && self.has_sent_end) {
            Some(patience) => {
                ready!(
                    self.deadline
                        .get_or_insert_with(|| Box::pin(sleep(patience)))
                        .as_mut()
                        .poll(cx)
                );
                let message = format_args!(
                    "the runner neither sent output nor closed the call for {patience:?}"
                );
                Poll::Ready(Err(Error::new(ErrorCode::Timeout, message)))
            }
            None => {
                self.deadline = None;
                Poll::Pending
            }
        }
    }

    fn poll_outgoing(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let Some(stream) = &self.stream else { return Poll::Pending };
        if self.serves_seeks {
            stream.release(self.call.released_before());
        }
        while !self.has_sent_end || self.serves_seeks {
            // How the call has ended is found out below.
            let Ok(demand) = ready!(self.call.poll_demand(cx)) else { break };
            if let Demand::Replay(row) = demand
                && self.replay_from.is_none()
            {
                stream.seek(row)?;
                (self.replay_from, self.has_sent_end) = (Some(row), false);
            }
            let mut data = ready!(stream.poll_receive(cx))?;
            (data.replay_from, self.has_sent_end) = (self.replay_from.take(), data.end);
            if self.call.start_send(data).is_err() {
                break;
            }
        }
        Poll::Pending
    }

    /// Returns whether it is the peer that we wait for, and not our own consumer.
    fn poll_incoming(&mut self, cx: &mut Context<'_>) -> Result<bool, Error> {
        while let Some(stream) = self.stream.as_ref().filter(|_| !self.has_received_end) {
            if stream.poll_demand(cx)?.is_pending() {
                return Ok(false);
            }
            let Poll::Ready(data) = self.call.poll_receive(cx)? else { break };
            (self.has_received_end, self.deadline) = (data.end, None);
            stream.start_send(data)?;
        }
        Ok(true)
    }
}
