//! A script's requests, as callbacks to the DB.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{self, Poll};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_buffer::Buffer;
use futures_util::future::{BoxFuture, Either, select};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use udf_calls::calls::{ExecuteQuery, GetConnection, GetScript, Log, ReadValue, WriteValue};
use udf_calls::payloads::{ConnectionInformation, Query};
use udf_calls::{CallExt, Cancellation, Client, ErrorCode, ValueChunks, parse_value_handle};
use udf_script::{Error, Host, LargeValue, Result};

use crate::serve::Waiter;

pub(super) struct DbHost<'a> {
    pub db: Client,
    pub cancellation: Cancellation,
    pub waiter: &'a Waiter,
}

impl Host for DbHost<'_> {
    fn block_on(&self, poll: &mut dyn FnMut(&mut task::Context<'_>) -> Poll<()>) -> Result<()> {
        match self.waiter.wait(select(poll_fn(poll), pin!(self.cancellation.cancelled()))) {
            Either::Left(_) => Ok(()),
            Either::Right(_) => Err(Error::cancelled()),
        }
    }

    fn connection(&self, name: &str) -> BoxFuture<'static, Result<ConnectionInformation>> {
        Box::pin(self.db.invoke(GetConnection { connection_name: name.to_owned() }).err_into())
    }

    fn script_source(&self, name: &str) -> BoxFuture<'static, Result<String>> {
        Box::pin(self.db.invoke(GetScript { script_name: name.to_owned() }).err_into())
    }

    fn log(&self, script: &str, text: &str) -> BoxFuture<'static, Result<()>> {
        let log = Log { log_script: script.to_owned(), log_text: text.to_owned() };
        Box::pin(self.db.invoke(log).err_into())
    }

    fn query(&self, query: Query) -> BoxStream<'static, Result<RecordBatch>> {
        self.db.fetch(ExecuteQuery { query }).err_into().boxed()
    }

    fn read_value(&self, value: LargeValue) -> BoxStream<'static, Result<Buffer>> {
        let batches = self.db.fetch(ReadValue { value_handle: value.to_string() });
        batches.map(|batch| chunk_of(&batch?)).boxed()
    }

    fn write_value(
        &self,
        chunks: BoxStream<'static, Result<Vec<u8>>>,
    ) -> BoxFuture<'static, Result<LargeValue>> {
        let abandoned = |error| udf_calls::Error::new(ErrorCode::Cancelled, error);
        let batches = chunks.map(move |chunk| ValueChunks::batch(chunk.map_err(abandoned)?));
        let reply = self.db.exchange(WriteValue, ValueChunks::schema(), batches).reply();
        Box::pin(async { Ok(parse_value_handle(&reply.await?)?) })
    }
}

/// A batch's bytes, without a copy.
fn chunk_of(batch: &RecordBatch) -> Result<Buffer> {
    let len = ValueChunks::bytes(batch)?.len();
    let chunks = batch.column(0).as_binary::<i32>();
    Ok(chunks.values().slice_with_length(chunks.value_offsets()[0] as usize, len))
}
