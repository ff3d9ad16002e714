//! Tower's layers around both ends. Each covers a whole call, with its data stream.
//!
//! `cargo run -p udf-calls --example db_layers`

use std::future::pending;
use std::time::Duration;

use arrow_array::record_batch;
use futures_util::{StreamExt, TryStreamExt, stream};
use tower::ServiceBuilder;
use udf_calls::calls::EchoStream;
use udf_calls::transport::LocalStream;
use udf_calls::{CallExt, Config, ErrorCode, RetryPolicy, Router, db, runner};

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn main() -> Result<(), tower::BoxError> {
    // The runner takes one call at a time, and refuses the others.
    let router = Router::new().route(runner::echo_stream);
    let service = ServiceBuilder::new().load_shed().concurrency_limit(1).service(router);
    let (near, far) = LocalStream::pair()?;
    tokio::spawn(runner::serve(far, Config::default(), service, pending()));

    // A rate limit cannot be cloned, so it goes inside a buffer.
    let client = ServiceBuilder::new()
        .retry(RetryPolicy::new(3, Duration::from_millis(50)))
        .buffer(16)
        .rate_limit(100, Duration::from_secs(1))
        .service(db::connect(near, Config::default()).await?);

    let batch = record_batch!(("x", Int32, [1, 2, 3]))?;
    let endless = || stream::iter([Ok(batch.clone())]).chain(stream::pending());
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let mut first = client.exchange(EchoStream, batch.schema(), endless().take_until(stopped));
    first.try_next().await?;

    let refusal = client.exchange(EchoStream, batch.schema(), endless()).reply().await;
    println!("while the first call streams: {refusal:?}");
    assert_eq!(refusal.map_err(|error| error.code()), Err(ErrorCode::Unavailable));
    drop(stop);
    first.reply().await?;

    // Layers may differ from call to call.
    let impatient = ServiceBuilder::new().timeout(Duration::from_millis(10)).service(client);
    let outcome = impatient.exchange(EchoStream, batch.schema(), endless()).reply().await;
    println!("with a timeout: {outcome:?}");
    assert_eq!(outcome.map_err(|error| error.code()), Err(ErrorCode::Timeout));
    Ok(())
}
