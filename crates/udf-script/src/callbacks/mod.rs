//! What a script asks of its DB. Each request fails unless the DB has granted it.

mod large_value;
mod query;

use std::io::{Write, stderr};
use std::pin::Pin;
use std::task::{self, Poll};

use futures_util::future::BoxFuture;
pub use large_value::{ValueReader, ValueWriter};
pub use query::{QueryResult, admitted};
use udf_payloads::ConnectionInformation;

use crate::{Context, Result};

/// An answer that is on its way: `.wait()` for it in blocking code, or `.await` it.
#[must_use = "nothing is asked until this is waited for"]
pub struct Pending<'a, T> {
    cx: Context<'a>,
    answer: BoxFuture<'a, Result<T>>,
}

impl<T> Pending<'_, T> {
    /// Blocks until the answer is there, or the call is cancelled.
    pub fn wait(self) -> Result<T> {
        self.cx.wait(self.answer)?
    }
}

impl<T> Future for Pending<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<T>> {
        self.answer.as_mut().poll(task)
    }
}

impl<'a> Context<'a> {
    /// The address and credentials of a named connection.
    pub fn connection(&self, name: &str) -> Pending<'a, ConnectionInformation> {
        Pending { cx: *self, answer: self.host.connection(name) }
    }

    /// The source of another script.
    pub fn script_source(&self, name: &str) -> Pending<'a, String> {
        Pending { cx: *self, answer: self.host.script_source(name) }
    }

    /// Shows whole lines to whoever runs the query, under the script's name.
    ///
    /// Where the DB takes no log, they go to this process's standard error.
    pub fn log(&self, text: &'a str) -> Pending<'a, ()> {
        let script = self.call().script_name;
        let sent = self.host.log(script, text);
        let answer = async move {
            if sent.await.is_err() {
                // There is nowhere left to report that standard error is closed.
                let _ = text.lines().try_for_each(|line| writeln!(stderr(), "[{script}] {line}"));
            }
            Ok(())
        };
        Pending { cx: *self, answer: Box::pin(answer) }
    }
}
