//! A client's bytes, and a worker's answers as Arrow's own reader sees them.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::Schema;
use udf_vgi::records::Record;
use udf_vgi::rpc::{Call, Handler};
use udf_vgi::{Codec, Message, Reply, Result, Version, Worker};

pub(crate) struct Answering<F>(F);

impl<F: Fn(&Call) -> Result<Reply> + Send + Sync + 'static> Handler for Answering<F> {
    fn call(&self, call: &Call) -> Result<Reply> {
        self.0(call)
    }
}

pub(crate) fn worker(answer: impl Fn(&Call) -> Result<Reply> + Send + Sync + 'static) -> Worker {
    Worker::with_handler(Answering(answer))
}

pub(crate) fn column(name: &str, array: impl arrow_array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([(name, Arc::new(array) as ArrayRef)]).unwrap()
}

pub(crate) fn nothing() -> RecordBatch {
    RecordBatch::new_empty(Arc::new(Schema::empty()))
}

/// A stream of one batch with metadata.
pub(crate) fn annotated(batch: RecordBatch, metadata: &[(&str, &str)]) -> Vec<u8> {
    let metadata = metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    codec().write_message(&Message { batch, metadata }).unwrap()
}

pub(crate) fn request(method: &str, parameters: RecordBatch, more: &[(&str, &str)]) -> Vec<u8> {
    let basics = [("vgi_rpc.method", method), ("vgi_rpc.request_version", "1")];
    annotated(parameters, &[&basics, more].concat())
}

pub(crate) fn call(method: &str) -> Vec<u8> {
    request(method, nothing(), &[])
}

pub(crate) fn stream(batches: &[RecordBatch]) -> Vec<u8> {
    let schema = batches.first().map_or_else(|| nothing().schema(), RecordBatch::schema);
    let mut writer = StreamWriter::try_new(Vec::new(), &schema).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

/// One stream from the worker.
#[derive(Debug, Default)]
pub(crate) struct Answer {
    pub(crate) batches: Vec<RecordBatch>,
    pub(crate) logs: Vec<BTreeMap<String, String>>,
}

impl Answer {
    pub(crate) fn said(&self) -> Vec<&str> {
        self.logs.iter().map(|log| log["vgi_rpc.log_message"].as_str()).collect()
    }

    pub(crate) fn error(&self) -> Option<&str> {
        let last = self.logs.last().filter(|log| log["vgi_rpc.log_level"] == "EXCEPTION")?;
        Some(&last["vgi_rpc.log_message"])
    }

    #[track_caller]
    pub(crate) fn assert_failed(&self, cause: &str) {
        assert!(
            self.error().is_some_and(|error| error.contains(cause)),
            "no {cause:?} in {self:?}"
        );
    }
}

/// What a worker answers to these streams, and how its connection ends.
pub(crate) fn converse(worker: &Worker, streams: &[Vec<u8>]) -> (Vec<Answer>, io::Result<()>) {
    let mut output = Vec::new();
    let end = worker.serve(&streams.concat()[..], &mut output);
    let (mut rest, mut answers) = (&output[..], Vec::new());
    while !rest.is_empty() {
        let metadata = metadata_of_batches(rest);
        let mut answer = Answer::default();
        for (batch, metadata) in StreamReader::try_new(&mut rest, None).unwrap().zip(metadata) {
            match metadata.contains_key("vgi_rpc.log_level") {
                true => answer.logs.push(metadata),
                false => answer.batches.push(batch.unwrap()),
            }
        }
        answers.push(answer);
    }
    (answers, end)
}

/// The answers on a connection that stays sound.
#[track_caller]
pub(crate) fn answers<const N: usize>(worker: &Worker, streams: &[Vec<u8>]) -> [Answer; N] {
    let (answers, end) = converse(worker, streams);
    end.unwrap();
    answers.try_into().unwrap()
}

fn metadata_of_batches(mut stream: &[u8]) -> Vec<BTreeMap<String, String>> {
    let mut all = Vec::new();
    loop {
        let len = u32::from_le_bytes(stream[4..8].try_into().unwrap()) as usize;
        if len == 0 {
            return all;
        }
        let message = arrow_ipc::root_as_message(&stream[8..8 + len]).unwrap();
        if message.header_as_record_batch().is_some() {
            let pairs = message.custom_metadata().into_iter().flatten();
            all.push(pairs.map(|p| (p.key().unwrap().into(), p.value().unwrap().into())).collect());
        }
        stream = &stream[8 + len + message.bodyLength() as usize..];
    }
}

pub(crate) fn codec() -> Codec {
    Codec::new(Version::V2_0)
}

pub(crate) fn packed(method: &str, record: &impl Record) -> Vec<u8> {
    let cell = BinaryArray::from_iter_values([codec().encode(record).unwrap()]);
    request(method, column("request", cell), &[("vgi_rpc.protocol_version", "2.0.0")])
}

#[track_caller]
pub(crate) fn result<R: Record>(answer: &Answer) -> R {
    assert_eq!(answer.error(), None);
    codec().decode(answer.batches[0].column(0).as_binary::<i32>().value(0)).unwrap()
}
