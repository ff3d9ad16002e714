//! What a script knows of its call.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Waker};

use arrow_schema::SchemaRef;
use udf_payloads::CallMetadata;
use udf_types::Column;

use crate::{Error, Host, Result};

/// What the DB says about a call.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The script's name, as the DB spells it.
    pub script_name: &'a str,
    /// The body of its `CREATE SCRIPT`, possibly empty.
    pub script_source: &'a str,
    /// The columns of the arguments.
    pub input: &'a [Column],
    /// The columns of the results.
    pub output: &'a [Column],
    /// The [schema](udf_types::schema_of) of `output`.
    pub output_schema: &'a SchemaRef,
    /// The database, session, statement and node.
    pub metadata: &'a CallMetadata,
}

impl<'a> Call<'a> {
    /// A call with no name, source or columns, to complete with `..`.
    pub fn new(output_schema: &'a SchemaRef, metadata: &'a CallMetadata) -> Self {
        Self {
            script_name: "",
            script_source: "",
            input: &[],
            output: &[],
            output_schema,
            metadata,
        }
    }
}

/// A script's view of its call and its DB.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    call: &'a Call<'a>,
    cancelled: &'a AtomicBool,
    pub(crate) host: &'a dyn Host,
}

impl<'a> Context<'a> {
    /// The context of a call that the host cancels by setting `cancelled`.
    pub fn new(call: &'a Call<'a>, cancelled: &'a AtomicBool, host: &'a dyn Host) -> Self {
        Self { call, cancelled, host }
    }

    /// What the DB says about the call.
    pub fn call(&self) -> &'a Call<'a> {
        self.call
    }

    /// Fails once the call is cancelled. It costs one load, so long computations can ask often.
    #[inline]
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Runs a future on this thread until it is done, or drops it when the call is cancelled.
    #[inline]
    pub fn wait<F: IntoFuture>(&self, future: F) -> Result<F::Output> {
        let mut future = pin!(future.into_future());
        let mut state = future.as_mut().poll(&mut task::Context::from_waker(Waker::noop()));
        loop {
            if let Poll::Ready(output) = state {
                return Ok(output);
            }
            self.host.block_on(&mut |task| {
                state = future.as_mut().poll(task);
                if state.is_ready() { Poll::Ready(()) } else { Poll::Pending }
            })?;
        }
    }
}
