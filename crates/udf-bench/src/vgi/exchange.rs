//! One client echoes batches through each framing, in lock step on a Unix socket.

use std::io::Write;
use std::time::Duration;

use udf_vgi::{Codec, Message, Version};

use crate::Result;
use crate::case::Case;
use crate::meter::Meter;
use crate::peers::ipc_stream;
use crate::peers::vgi_rpc::DEFAULT_PROTOCOL;
use crate::processes::{MALLOC_TUNING, Running, this_program};

const PEER: [&str; 2] = ["serve-peer", "vgi-rpc"];
/// Each name, with its server.
pub(super) const CONTENDERS: [(&str, [&str; 2]); 2] =
    [("udf/exchange", ["serve-vgi", "echo"]), ("vgi-rpc/exchange", PEER)];

pub(super) fn measure(server: [&str; 2], case: Case, run_length: Duration) -> Result<Meter> {
    let mut command = this_program(&server)?;
    let mut metadata = vec![("vgi_rpc.method", "echo"), ("vgi_rpc.request_version", "1")];
    if server == PEER {
        command.arg(case.name).envs(MALLOC_TUNING);
        metadata.push(("vgi_rpc.protocol", DEFAULT_PROTOCOL));
    }
    let (mut socket, _server) = Running::on_socket(&mut command)?;

    // The request's one row tells the server the columns.
    let batch = case.batch()?;
    let metadata = metadata.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    let request =
        Codec::new(Version::V2_0).write_message(&Message { batch: batch.slice(0, 1), metadata });
    socket.write_all(&request.map_err(|error| error.to_string())?)?;
    ipc_stream::echo(&socket, case, 1, run_length)
}
