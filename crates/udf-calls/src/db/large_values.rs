//! The DB's side of values that are too large for a batch.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::calls::{ReadValue, WriteValue};
use crate::{CallContext, Error, ErrorCode, LargeValue, Router, ValueChunks, parse_value_handle};

/// Each written value counts as at least this much, so that the limit on bytes bounds their number.
const LEAST_VALUE_BYTES: u64 = 4 << 10;

type Opening<T> = BoxFuture<'static, io::Result<Pin<Box<T>>>>;
type OpenReader = Arc<dyn Fn() -> Opening<dyn AsyncRead + Send> + Send + Sync>;
type OpenWriter = Arc<dyn Fn(LargeValue) -> Opening<dyn AsyncWrite + Send> + Send + Sync>;

/// The large values of one connection. Give it to [`Callbacks`](super::Callbacks::large_values),
/// and hold a [`ValueScope`] during each call that uses them.
#[derive(Clone, Default)]
pub struct LargeValues {
    state: Arc<Mutex<State>>,
    storage: Option<(OpenWriter, u64)>,
}

#[derive(Default)]
struct State {
    scopes: usize,
    offered: HashMap<LargeValue, OpenReader>,
    /// The sizes of the whole values that no scope has claimed.
    written: HashMap<LargeValue, u64>,
    unclaimed_bytes: u64,
}

/// The values of one call. Dropping it makes their handles worthless.
pub struct ValueScope {
    state: Arc<Mutex<State>>,
    offered: Mutex<Vec<LargeValue>>,
}

impl LargeValues {
    /// Lets the runner read what is offered, and write nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the runner write values too, each into the writer that `open` gives for its handle.
    /// Values that have not been [claimed](ValueScope::claim) may hold `max_bytes` together.
    #[must_use]
    pub fn writing_to<F, W>(
        self,
        max_bytes: u64,
        open: impl Fn(LargeValue) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = io::Result<W>> + Send + 'static,
        W: AsyncWrite + Send + 'static,
    {
        let open: OpenWriter = Arc::new(move |handle| {
            let opening = open(handle);
            Box::pin(async move { Ok(Box::pin(opening.await?) as Pin<Box<dyn AsyncWrite + Send>>) })
        });
        Self { storage: Some((open, max_bytes)), ..self }
    }

    /// Starts the scope of one call.
    pub fn scope(&self) -> ValueScope {
        self.state.lock().scopes += 1;
        ValueScope { state: self.state.clone(), offered: Mutex::default() }
    }

    pub(super) fn router(&self) -> Router {
        let (reading, writing) = (self.clone(), self.clone());
        Router::new()
            .route(move |call, context| reading.clone().read(call, context))
            .route(move |call, context| writing.clone().write(call, context))
    }

    async fn read(self, call: ReadValue, mut context: CallContext) -> Result<(), Error> {
        let handle = parse_value_handle(&call.value_handle)?;
        let find = || {
            let unknown = || {
                Error::new(ErrorCode::NotFound, format_args!("no value has the handle {handle}"))
            };
            self.state.lock().offered.get(&handle).cloned().ok_or_else(unknown)
        };
        let mut reader = find()?().await.map_err(storage_failed)?;
        context.output.announce(ValueChunks::schema())?;
        loop {
            let mut chunk = Vec::with_capacity(LargeValue::CHUNK_BYTES);
            let mut limited = (&mut reader).take(LargeValue::CHUNK_BYTES as u64);
            if limited.read_to_end(&mut chunk).await.map_err(storage_failed)? == 0 {
                return Ok(());
            }
            // The scope may have ended while other calls keep the connection's callbacks alive.
            find()?;
            context.output.send(ValueChunks::batch(chunk)?).await?;
        }
    }

    async fn write(self, _: WriteValue, mut context: CallContext) -> Result<String, Error> {
        let denied =
            || Error::new(ErrorCode::PermissionDenied, "the DB takes no large values in this call");
        let (open, max_bytes) = self.storage.as_ref().ok_or_else(denied)?;
        let reserve = |bytes: u64| {
            let mut state = self.state.lock();
            if state.scopes == 0 {
                return Err(denied());
            }
            let message =
                format_args!("the written values would pass their limit of {max_bytes} bytes");
            let total = state.unclaimed_bytes.checked_add(bytes).filter(|total| total <= max_bytes);
            state.unclaimed_bytes =
                total.ok_or_else(|| Error::new(ErrorCode::LimitExceeded, message))?;
            Ok(())
        };
        // A failed value keeps its reservation, since its bytes are still in the DB's storage.
        reserve(LEAST_VALUE_BYTES)?;
        let handle = new_handle()?;
        let mut writer = open(handle).await.map_err(storage_failed)?;
        let mut size = 0;
        while let Some(batch) = context.input.next().await? {
            let bytes = ValueChunks::bytes(&batch)?;
            let grown = size + bytes.len() as u64;
            reserve(grown.max(LEAST_VALUE_BYTES) - size.max(LEAST_VALUE_BYTES))?;
            writer.write_all(bytes).await.map_err(storage_failed)?;
            size = grown;
        }
        writer.shutdown().await.map_err(storage_failed)?;
        self.state.lock().written.insert(handle, size);
        Ok(handle.to_string())
    }
}

impl ValueScope {
    /// Offers a value, and returns the handle to put into its cell. `open` runs for each read.
    pub fn offer<F, R>(
        &self,
        open: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<LargeValue, Error>
    where
        F: Future<Output = io::Result<R>> + Send + 'static,
        R: AsyncRead + Send + 'static,
    {
        let open: OpenReader = Arc::new(move || {
            let opening = open();
            Box::pin(async move { Ok(Box::pin(opening.await?) as Pin<Box<dyn AsyncRead + Send>>) })
        });
        let handle = new_handle()?;
        self.state.lock().offered.insert(handle, open);
        self.offered.lock().push(handle);
        Ok(handle)
    }

    /// Takes over the value that an output cell names, and returns its size. It fails unless the
    /// runner has written that value whole, and it has not been claimed before.
    pub fn claim(&self, handle: LargeValue) -> Result<u64, Error> {
        let mut state = self.state.lock();
        let message =
            format_args!("the runner's output names the value {handle}, which it has not written");
        let size = state
            .written
            .remove(&handle)
            .ok_or_else(|| Error::new(ErrorCode::InvalidData, message))?;
        state.unclaimed_bytes = state.unclaimed_bytes.saturating_sub(size.max(LEAST_VALUE_BYTES));
        Ok(size)
    }
}

impl Drop for ValueScope {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        for handle in self.offered.get_mut() {
            state.offered.remove(handle);
        }
        state.scopes -= 1;
        // A callback names no call, so written values can only be dropped once every call is over.
        if state.scopes == 0 {
            *state = State::default();
        }
    }
}

/// Random, so that one script cannot guess another's.
fn new_handle() -> Result<LargeValue, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::new(ErrorCode::Internal, error))?;
    Ok(LargeValue(bytes))
}

/// The runner learns the kind of failure, and no path of the DB's.
fn storage_failed(error: io::Error) -> Error {
    tracing::warn!(%error, "the storage of a large value failed");
    Error::new(ErrorCode::Internal, format_args!("the DB's storage failed: {}", error.kind()))
}
