//! What a script asks of its DB. Each request fails unless the DB has granted it.

mod large_value;
mod query;

use std::pin::Pin;
use std::task::{self, Poll};

use futures_util::future::BoxFuture;
pub use large_value::{LargeValue, ValueReader, ValueWriter};
pub use query::QueryResult;
use udf_payloads::ConnectionInformation;

use crate::{Context, Result};

/// An answer that is on its way: `.wait()` for it in blocking code, or `.await` it.
#[must_use = "nothing is asked until this is waited for"]
pub struct Reply<'a, T> {
    cx: Context<'a>,
    answer: BoxFuture<'a, Result<T>>,
}

impl<T> Reply<'_, T> {
    /// Blocks until the answer is there, or the call is cancelled.
    pub fn wait(self) -> Result<T> {
        self.cx.wait(self.answer)?
    }
}

impl<T> Future for Reply<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<T>> {
        self.answer.as_mut().poll(task)
    }
}

impl<'a> Context<'a> {
    /// The address and credentials of a named connection.
    pub fn connection(&self, name: &str) -> Reply<'a, ConnectionInformation> {
        Reply { cx: *self, answer: self.host.connection(name) }
    }

    /// The source of another script.
    pub fn script_source(&self, name: &str) -> Reply<'a, String> {
        Reply { cx: *self, answer: self.host.script_source(name) }
    }
}
