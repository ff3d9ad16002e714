//! The runner endpoint: it answers a DB's calls.

mod run;

pub use run::{RunCall, RunInput, RunOutput};
use tokio_util::task::AbortOnDropHandle;

pub use crate::Rows;
use crate::calls::EchoStream;
use crate::{CallContext, CallService, Config, Error, ErrorCode, Role, Transport, endpoint};

/// Serves one connection until it closes, with a task for each call.
///
/// When `shutdown` resolves, new calls are refused as `unavailable`, and the connection closes once
/// the open ones are done. Dropping the future cuts the connection.
pub async fn serve(
    transport: impl Into<Transport>,
    config: Config,
    service: impl CallService,
    shutdown: impl Future<Output = ()>,
) -> Result<(), Error> {
    let (connection, running) = endpoint::start(Role::Runner, transport.into(), config, service);
    let mut task = AbortOnDropHandle::new(tokio::spawn(running));
    let ending = tokio::select! {
        ending = &mut task => ending,
        () = shutdown => {
            connection.drain();
            task.await
        }
    };
    ending.map_err(|error| Error::new(ErrorCode::Internal, error))?
}

/// Answers `echo_stream` with the data that it brings.
pub async fn echo_stream(_: EchoStream, context: CallContext) -> Result<(), Error> {
    let stream = context.input.into_stream();
    loop {
        let data = stream.receive().await?;
        let is_last = data.end;
        stream.send(data).await?;
        if is_last {
            return Ok(());
        }
    }
}
