//! Picks the runner for a call, with tower's balancer over tower's reconnecting services.

use std::future::ready;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use tokio_util::sync::CancellationToken;
use tower::balance::p2c::Balance;
use tower::discover::ServiceList;
use tower::limit::ConcurrencyLimit;
use tower::load::{CompleteOnResponse, Load, PendingRequests};
use tower::reconnect::Reconnect;
use tower::{Service, service_fn};
use udf_calls::{CallService, Request, Response, into_error};

use super::supervisor::Watch;
use super::{Answer, Member, shut_down};
use crate::{Error, unavailable};

/// A service that is ready when one of the runners is, or when none is left to wait for.
pub(super) fn over(
    watches: &[Watch],
    calls_per_runner: usize,
    stop: CancellationToken,
) -> Balancer<impl CallService + use<>> {
    // This never fails: `Reconnect` would hand the error to a call that another runner could take.
    let connect = service_fn(move |watch: Watch| {
        async move { Ok::<_, !>(Lease::new(watch.next_member().await, calls_per_runner)) }.boxed()
    });
    let place = |watch: &Watch| Place {
        service: PendingRequests::new(
            Reconnect::new(connect, watch.clone()),
            CompleteOnResponse::default(),
        ),
        watch: watch.clone(),
    };
    let balance = Balance::new(ServiceList::new(watches.iter().map(place).collect::<Vec<_>>()));
    let stopping = stop.clone().cancelled_owned().fuse().boxed();
    Balancer { balance, watches: watches.to_vec(), stop, stopping, refusal: None }
}

/// The first runner's failure, if the last attempt to get each of them has failed.
pub(super) fn why_none_is_left(watches: &[Watch]) -> Option<Error> {
    let failures: Vec<Error> = watches.iter().map(Watch::failure).collect::<Option<_>>()?;
    let first = failures.first()?;
    let message = match failures.len() {
        1 => format!("the pool's runner is not available: {}", first.message()),
        all => {
            format!("none of the pool's {all} runners is available; the first: {}", first.message())
        }
    };
    Some(first.clone().with_message(message).never_sent())
}

/// Fails the calls for which tower's balancer would wait without end.
pub(super) struct Balancer<B> {
    balance: B,
    watches: Vec<Watch>,
    stop: CancellationToken,
    stopping: BoxFuture<'static, ()>,
    /// What the next call gets. An error from `poll_ready` would end the buffer for good.
    refusal: Option<Error>,
}

impl<B: CallService> Service<Request> for Balancer<B> {
    type Response = Response;
    type Error = Error;
    type Future = Answer;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.refusal = None;
        if !self.stop.is_cancelled() && self.balance.poll_ready(cx).map_err(into_error)?.is_ready()
        {
            return Poll::Ready(Ok(()));
        }
        // Each place that is not ready wakes us when its runner's state changes.
        self.refusal = match self.stopping.poll_unpin(cx) {
            Poll::Pending if !self.stop.is_cancelled() => why_none_is_left(&self.watches),
            _ => Some(shut_down()),
        };
        if self.refusal.is_some() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn call(&mut self, request: Request) -> Answer {
        match self.refusal.take() {
            Some(refusal) => Box::pin(ready(Err(refusal))),
            None => Box::pin(self.balance.call(request).map_err(into_error)),
        }
    }
}

/// A runner and its successors, as the balancer sees them.
struct Place<S> {
    service: S,
    watch: Watch,
}

impl<S: Load> Load for Place<S> {
    type Metric = (bool, S::Metric);

    fn load(&self) -> Self::Metric {
        (self.watch.is_best_avoided(), self.service.load())
    }
}

impl<S: Service<Request>> Service<Request> for Place<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.service.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> S::Future {
        self.service.call(request)
    }
}

/// The pool's share of one connection. Its error makes `Reconnect` wait for the next.
struct Lease {
    limited: ConcurrencyLimit<Member>,
    /// Wakes the balancer even if calls that nobody polls still hold every slot.
    ended: BoxFuture<'static, Option<Error>>,
}

impl Lease {
    fn new(member: Member, calls: usize) -> Self {
        Self {
            ended: member.clone().post_mortem().boxed(),
            limited: ConcurrencyLimit::new(member, calls),
        }
    }
}

impl Service<Request> for Lease {
    type Response = Response;
    type Error = Error;
    type Future = <ConcurrencyLimit<Member> as Service<Request>>::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let readiness = self.limited.poll_ready(cx);
        if !self.limited.get_ref().is_usable()
            || readiness.is_pending() && self.ended.poll_unpin(cx).is_ready()
        {
            return Poll::Ready(Err(unavailable("the runner is gone")));
        }
        readiness
    }

    fn call(&mut self, request: Request) -> Self::Future {
        self.limited.call(request)
    }
}
