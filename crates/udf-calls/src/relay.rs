//! Moves a request's data to and from the connection for as long as its call lasts.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use tracing::Span;
use udf_session::{Call, Connection, Data, Demand, Opening};

use crate::calls::Run;
use crate::self_closing::SelfClosing;
use crate::{DataStream, Error, ErrorCode, Payloads, Request, Response, TypedCall, trace};

/// A [`Client`](crate::Client)'s call. Its data moves while this is polled, and dropping it
/// cancels the call.
#[must_use = "a call's data does not move unless it is polled"]
pub struct CallFuture(Result<Relay, Error>);

pub(crate) struct Relay {
    call: Call,
    stream: Option<DataStream>,
    span: Span,
    /// What the span reports. A call that is dropped before its end has been cancelled.
    failure: Option<ErrorCode>,
    has_sent_end: bool,
    has_received_end: bool,
    serves_seeks: bool,
    /// The seek that our next data answers.
    replay_from: Option<u64>,
    self_closing: Option<SelfClosing>,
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
        relay.failure = outcome.as_ref().err().map(Error::code);
        Poll::Ready(outcome)
    }
}

impl Relay {
    /// Opens the call, with whatever data is ready for its first frame.
    pub(crate) fn open(
        connection: &mut Connection,
        mut request: Request,
        mut self_closing: Option<SelfClosing>,
    ) -> Result<Self, Error> {
        // A forwarded call that we do not know may have data either way, and need not end ours.
        let is_unknown = request.info.is_none() && request.stream.is_some();
        let (sends_data, receives_data) =
            request.info.map_or((false, is_unknown), |info| (info.sends_data, info.receives_data));
        let stream = request.stream.take().filter(|_| sends_data || receives_data);
        let stream = stream.or_else(|| sends_data.then(DataStream::absent));
        let mut data = stream.as_ref().filter(|_| sends_data).map(ready_data).transpose()?;
        if let (Some(self_closing), Some(data)) = (&mut self_closing, &mut data) {
            self_closing.mark_end(data);
        }
        let is_run = request.name() == Run::INFO.name;
        let serves_seeks = stream
            .as_ref()
            .is_some_and(|stream| stream.pipe().map_or(is_run, |pipe| pipe.serves_seeks()));
        let span = trace::call_span("client", request.name());
        let has_sent_end = data.as_ref().map_or(!is_unknown, |data| data.end);

        let (name, payloads) = request.into_name_and_payloads();
        let (payloads, metadata) = payloads.into_wire();
        let opening = Opening { name, payloads, metadata, data, receives_data, serves_seeks };
        Ok(Self {
            call: connection.open(opening)?,
            has_received_end: stream.is_none(),
            stream,
            span,
            failure: Some(ErrorCode::Cancelled),
            has_sent_end,
            serves_seeks,
            replay_from: None,
            self_closing,
        })
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Response, Error>> {
        let pipe = self.stream.as_ref().and_then(DataStream::pipe);
        let is_satisfied = pipe.map_or(Ok(false), |pipe| pipe.is_satisfied())?;
        // A release may follow a seek at once, so it is passed on only after that seek.
        let released_before = self.serves_seeks.then(|| self.call.released_before());
        let _ = self.poll_outgoing(cx)?;
        if let (Some(stream), Some(row)) = (&self.stream, released_before) {
            stream.release(row);
        }
        if self.self_closing.is_some() && is_satisfied && self.has_sent_end {
            self.call.finish();
        }
        let is_waiting_for_peer = self.poll_incoming(cx)?;
        if self.call.poll_closed(cx)?.is_ready() && self.has_received_end {
            let payloads = Payloads::received(self.call.payloads(), None);
            return Poll::Ready(Ok(Response { payloads }));
        }
        if let Some(self_closing) = &mut self.self_closing {
            if is_waiting_for_peer && self.has_sent_end {
                return self_closing.poll_deadline(cx).map(Err);
            }
            self_closing.reset_deadline();
        }
        Poll::Pending
    }

    fn poll_outgoing(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let Some(stream) = &self.stream else { return Poll::Pending };
        while !self.has_sent_end || self.serves_seeks {
            // How the call has ended is found out by the caller.
            let Ok(demand) = ready!(self.call.poll_demand(cx)) else { break };
            if let Demand::Replay(row) = demand
                && self.replay_from.is_none()
            {
                stream.seek(row)?;
                (self.replay_from, self.has_sent_end) = (Some(row), false);
            }
            let mut data = ready!(stream.poll_receive(cx))?;
            (data.replay_from, self.has_sent_end) = (self.replay_from.take(), data.end);
            let held_row = self.self_closing.as_mut().and_then(|held| held.mark_end(&mut data));
            let mut queue = held_row.map(Data::from).into_iter().chain([data]);
            if queue.try_for_each(|data| self.call.start_send(data)).is_err() {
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
            self.has_received_end = data.end;
            self.self_closing.iter_mut().for_each(SelfClosing::reset_deadline);
            stream.start_send(data)?;
        }
        Ok(true)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        trace::record_end(&self.span, &self.call, self.failure);
    }
}

fn ready_data(stream: &DataStream) -> Result<Data, Error> {
    match stream.poll_receive(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(data) => data,
        Poll::Pending => Ok(Data::default()),
    }
}
