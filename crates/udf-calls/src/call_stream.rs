//! A streaming call other than `Run`, as its opener sees it.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use udf_session::Data;
use udf_wire::{Batch, DataSchema};

use crate::opener::{Opener, Step};
use crate::{CallService, Error, ErrorCode, Request, Response, TypedCall};

/// A stream of the batches that a call returns, and then its reply.
///
/// The call starts and its input is sent while this is polled, and dropping it cancels the call.
/// The stream ends without an error only if the whole call has succeeded.
#[must_use = "a call does nothing unless it is polled"]
pub struct CallStream<C> {
    state: State,
    input: BoxStream<'static, Result<RecordBatch, Error>>,
    schema: Option<SchemaRef>,
    unread: Option<RecordBatch>,
    has_reported_failure: bool,
    call: PhantomData<fn() -> C>,
}

enum State {
    Running(Opener),
    Over(Result<Response, Error>),
}

impl<C: TypedCall> CallStream<C> {
    pub(crate) fn new(
        service: impl CallService,
        call: C,
        schema: Option<SchemaRef>,
        input: BoxStream<'static, Result<RecordBatch, Error>>,
    ) -> Self {
        let opener = Opener::new(service, Request::of(call), false);
        let announced = match schema {
            Some(_) if !C::INFO.sends_data => {
                let message = format_args!("the call {} takes no batches", C::INFO.name);
                Err(Error::new(ErrorCode::Internal, message))
            }
            Some(schema) => DataSchema::new(schema)
                .map_err(Error::from)
                .and_then(|schema| opener.pipe().start_send(schema.into())),
            None => Ok(()),
        };
        let state =
            announced.map_or_else(|error| State::Over(Err(error)), |()| State::Running(opener));
        Self {
            state,
            input,
            schema: None,
            unread: None,
            has_reported_failure: false,
            call: PhantomData,
        }
    }

    /// The schema of the returned batches, or `None` if the call ends without one. Cancel safe.
    pub async fn schema(&mut self) -> Result<Option<SchemaRef>, Error> {
        poll_fn(|cx| self.poll_until(cx, |stream| stream.schema.is_some())).await;
        match &self.state {
            State::Over(Err(error)) => Err(error.clone()),
            _ => Ok(self.schema.clone()),
        }
    }

    /// Runs the call to its end, dropping the batches that have not been read.
    pub async fn reply(mut self) -> Result<C::Reply, Error> {
        loop {
            match self.state {
                State::Over(response) => return C::reply_from_payloads(&response?.payloads),
                State::Running(_) => poll_fn(|cx| self.poll_until(cx, |_| false)).await,
            }
        }
    }

    /// Also ready when the call is over.
    fn poll_until(&mut self, cx: &mut Context<'_>, is_enough: impl Fn(&Self) -> bool) -> Poll<()> {
        while !is_enough(self)
            && let State::Running(opener) = &mut self.state
        {
            let step = ready!(opener.poll(cx, |pipe, cx| {
                loop {
                    ready!(pipe.poll_demand(cx))?;
                    let batch = ready!(self.input.poll_next_unpin(cx)).transpose()?;
                    pipe.start_send(batch.map_or(Data::END, |batch| Batch::from(batch).into()))?;
                }
            }));
            match step {
                Ok(Step::Data(Data { schema, batch, .. })) => {
                    self.schema =
                        self.schema.take().or(schema.map(|schema| schema.columns().clone()));
                    self.unread = batch.map(|batch| batch.columns);
                }
                Ok(Step::Done(response)) => self.state = State::Over(Ok(response)),
                Err(error) => self.state = State::Over(Err(error)),
            }
        }
        Poll::Ready(())
    }
}

impl<C: TypedCall> Stream for CallStream<C> {
    type Item = Result<RecordBatch, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        ready!(self.poll_until(cx, |stream| stream.unread.is_some()));
        if let State::Over(Err(error)) = &self.state {
            let error = error.clone();
            let is_new = !std::mem::replace(&mut self.has_reported_failure, true);
            return Poll::Ready(is_new.then_some(Err(error)));
        }
        Poll::Ready(self.unread.take().map(Ok))
    }
}
