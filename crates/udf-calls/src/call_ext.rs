//! Typed calls on any service.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures_util::{Stream, StreamExt, stream};
use tower::ServiceExt;

use crate::{CallService, CallStream, Error, Request, TypedCall, into_error};
#[cfg(feature = "db")]
use crate::{Metadata, db};

/// Makes typed calls through a [`Client`](crate::Client) and whatever layers are around it.
///
/// Each call waits until a clone of the service is ready. Put a `buffer` layer around one that
/// cannot be cloned, such as a rate limit.
pub trait CallExt: CallService + Clone {
    /// Makes a call and waits for its reply. Dropping the future cancels the call.
    fn invoke<C: TypedCall>(
        &self,
        call: C,
    ) -> impl Future<Output = Result<C::Reply, Error>> + Send + use<Self, C> {
        let service = self.clone();
        async move {
            if C::INFO.has_data() {
                return CallStream::new(service, call, None, stream::empty().boxed()).reply().await;
            }
            let response = service.oneshot(Request::of(call)).await.map_err(into_error)?;
            C::reply_from_payloads(&response.payloads)
        }
    }

    /// Makes a call that returns batches.
    fn fetch<C: TypedCall>(&self, call: C) -> CallStream<C> {
        CallStream::new(self.clone(), call, None, stream::empty().boxed())
    }

    /// Makes a call that takes batches, and may return some while it does.
    fn exchange<C: TypedCall>(
        &self,
        call: C,
        schema: SchemaRef,
        input: impl Stream<Item = Result<RecordBatch, Error>> + Send + 'static,
    ) -> CallStream<C> {
        CallStream::new(self.clone(), call, Some(schema), input.boxed())
    }

    /// Runs a script over `input`, and streams its checked output while the input is still going.
    #[cfg(feature = "db")]
    fn run<I: Into<db::Input> + 'static>(
        &self,
        metadata: &Metadata,
        input: impl Stream<Item = Result<I, Error>> + Send + 'static,
    ) -> db::RunStream {
        db::RunStream::new(self.clone(), metadata, input.map(|item| item.map(Into::into)).boxed())
    }
}

impl<S: CallService + Clone> CallExt for S {}
