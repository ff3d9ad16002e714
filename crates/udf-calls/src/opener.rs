//! The opener's side of a streaming call: it polls the service, and holds the other end of its pipe.

use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use tokio::task::coop;
use tower::ServiceExt;
use udf_session::Data;

use crate::stream::pipe::PipeEnd;
use crate::{CallService, DataStream, Error, ErrorCode, Request, Response, into_error};

/// After this many batches in one poll, other tasks get a turn.
const ROUNDS_PER_POLL: usize = 64;

pub(crate) struct Opener {
    pipe: PipeEnd,
    call: Option<BoxFuture<'static, Result<Response, Error>>>,
    response: Option<Response>,
    has_data_ended: bool,
}

pub(crate) enum Step {
    Data(Data),
    Done(Response),
}

impl Opener {
    pub(crate) fn new(service: impl CallService, mut request: Request, serves_seeks: bool) -> Self {
        let (pipe, far_end) = PipeEnd::pair(serves_seeks);
        request.stream = Some(DataStream::local(far_end));
        let call = Box::pin(async move { service.oneshot(request).await.map_err(into_error) });
        Self { pipe, call: Some(call), response: None, has_data_ended: false }
    }

    pub(crate) fn pipe(&self) -> &PipeEnd {
        &self.pipe
    }

    /// Moves data in both directions until there is some to return, or the call is over. `feed`
    /// sends what the pipe has room for.
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        mut feed: impl FnMut(&PipeEnd, &mut Context<'_>) -> Poll<Result<(), Error>>,
    ) -> Poll<Result<Step, Error>> {
        let Self { pipe, call, response, has_data_ended } = self;
        let mut round = |cx: &mut Context<'_>| {
            if let Some(running) = call {
                let _ = feed(pipe, cx)?;
                if let Poll::Ready(outcome) = running.as_mut().poll(cx) {
                    *call = None;
                    *response = Some(outcome?);
                }
            }
            if !*has_data_ended {
                match pipe.poll_receive(cx)? {
                    Poll::Ready(data) => {
                        *has_data_ended = data.end;
                        return Poll::Ready(Ok(Step::Data(data)));
                    }
                    Poll::Pending if call.is_some() => return Poll::Pending,
                    Poll::Pending => {}
                }
            }
            Poll::Ready(Ok(Step::Done(ready!(response.take().map_or(Poll::Pending, Poll::Ready)))))
        };
        // A service in this process may always have data, and would never let the task yield.
        let budget = ready!(coop::poll_proceed(cx));
        for _ in 0..ROUNDS_PER_POLL {
            let (step, must_look_again) = pipe.polling(cx, &mut round);
            if step.is_ready() {
                budget.made_progress();
            }
            if step.is_ready() || !must_look_again {
                return step;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Tells the service what is wrong with its data, and ends the call.
    pub(crate) fn reject(&mut self, cx: &mut Context<'_>, error: &Error) {
        self.pipe.fail(|| error.clone());
        if let Some(mut call) = self.call.take() {
            let _ = call.as_mut().poll(cx);
        }
    }
}

impl Drop for Opener {
    fn drop(&mut self) {
        self.call = None;
        if self.pipe.is_connected() {
            self.pipe.fail(|| Error::new(ErrorCode::Cancelled, "the caller abandoned the call"));
        }
    }
}
