//! The exchange of the vgi-rpc crate, which is in lock step by design, and built on Arrow 59.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::num::Wrapping;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use arrow_array_59::{ArrayRef, RecordBatch};
use arrow_ipc::writer::StreamWriter;
use vgi_rpc::wire::StreamReader;
use vgi_rpc::{
    CallContext, ExchangeState, MethodInfo, MethodType, OutputCollector, RpcServer, StreamResult,
};
use vgi_rpc_client::{PipeTransport, RpcClient};

use crate::Result;
use crate::case::Case;
use crate::meter::Meter;
use crate::processes::{Running, standard_input, this_program};
use crate::verify::{expect_echo, sum_words};

/// The crate's own socket transport has no buffers, and is slower.
const BUFFER_BYTES: usize = 64 << 10;
const SHARED_BYTES: usize = 16 << 20;
/// What its server calls a protocol that was given no name.
pub(crate) const DEFAULT_PROTOCOL: &str = "Service";

pub(crate) fn measure_on_socket(case: Case, run_length: Duration) -> Result<Meter> {
    let (socket, _server) =
        Running::on_socket(&mut this_program(&["serve-peer", "vgi-rpc", case.name])?)?;
    let reader = BufReader::with_capacity(BUFFER_BYTES, socket.try_clone()?);
    let writer = BufWriter::with_capacity(BUFFER_BYTES, socket);
    let transport = PipeTransport::new(Box::new(reader), Box::new(writer));
    echo(RpcClient::from_transport(Box::new(transport)), case, run_length)
}

/// Pipes, with large replies in a segment that the crate means for trusted peers only.
pub(crate) fn measure_in_shared_memory(case: Case, run_length: Duration) -> Result<Meter> {
    let program = std::env::current_exe()?;
    let program = program.to_str().ok_or("this program's path is not UTF-8")?;
    let command = [program, "serve-peer", "vgi-rpc", case.name, "--pipes"];
    echo(RpcClient::shm_connect(&command, SHARED_BYTES)?, case, run_length)
}

fn echo(client: RpcClient, case: Case, run_length: Duration) -> Result<Meter> {
    let mut client = client.protocol(DEFAULT_PROTOCOL);
    let batch = batch_of(case)?;
    let expected = checksum(&batch);
    let mut exchange = client.open_exchange("echo", &batch.slice(0, 1), None, false)?;
    let meter = Meter::repeat(run_length, || {
        let (echoed, _) = exchange.exchange(&batch, None)?.ok_or("the stream has ended")?;
        expect_echo(checksum(&echoed), expected).map(|()| echoed.num_rows())
    });
    exchange.close()?;
    meter
}

/// The case's batch, in the peer's Arrow.
fn batch_of(case: Case) -> Result<RecordBatch> {
    let batch = case.batch()?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(&batch)?;
    let bytes = writer.into_inner()?;
    Ok(StreamReader::new(&*bytes)?.read_next()?.ok_or("the stream has no batch")?.0)
}

/// Batches come back whole, so their buffers can be read as they are.
fn checksum(batch: &RecordBatch) -> Wrapping<u64> {
    let sum = |column: &ArrayRef| {
        let data = column.to_data();
        let nulls = data.nulls().map(|nulls| nulls.buffer());
        data.buffers().iter().chain(nulls).map(|buffer| sum_words(buffer)).sum::<Wrapping<u64>>()
    };
    batch.columns().iter().map(sum).sum()
}

/// Echoes on the socket that is its standard input.
#[derive(clap::Args)]
pub(crate) struct Server {
    /// The case, whose columns the method must declare
    case: String,
    /// Answers on standard output instead
    #[arg(long)]
    pipes: bool,
}

impl Server {
    pub(super) fn run(&self) -> Result {
        let mut case = Case::named(&self.case)?;
        case.rows = 1;
        let schema = batch_of(case)?.schema();
        let mut server = RpcServer::new("peer");
        server.register(MethodInfo::stream(
            "echo",
            MethodType::Exchange,
            schema.clone(),
            move |_, _| Ok(StreamResult::exchange(schema.clone(), schema.clone(), Box::new(Echo))),
        ));
        if self.pipes {
            // `Stdout` itself would look for line ends.
            let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            serve(&server, standard_input::<File>()?, output);
        } else {
            serve(&server, standard_input::<UnixStream>()?, standard_input::<UnixStream>()?);
        }
        Ok(())
    }
}

fn serve(server: &RpcServer, input: impl Read, output: impl Write) {
    server.serve(
        BufReader::with_capacity(BUFFER_BYTES, input),
        BufWriter::with_capacity(BUFFER_BYTES, output),
    );
}

struct Echo;

impl ExchangeState for Echo {
    fn exchange(
        &mut self,
        input: &RecordBatch,
        output: &mut OutputCollector,
        _: &CallContext,
    ) -> vgi_rpc::Result<()> {
        output.emit(input.clone())
    }
}
