//! Batches. The input is a frame with a schema and a batch, and the body after it.

use std::fmt::Write;
use std::io::{self, Read};

use arrow_array::{Array, ArrayRef};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use fastrand::Rng;
use udf_types::{Column, TextFormat};
use udf_wire::{Batch, BufferPool, DataSchema, FrameDecoder, Ids, Limits};

use crate::{accepted, frames, link, samples, values, within_memory};

const BATCH_BYTES: usize = 16 << 10;
/// A few bytes can stand for very many values, so only the start of a batch is compared.
const COMPARED_ROWS: usize = 12;
const COMPARED_BYTES_OF_A_VALUE: usize = 256;

/// An accepted batch passes Arrow's full validation, can be sent on whole or in pieces without a
/// change, and is converted to SQL types or refused.
pub fn check(input: &[u8]) -> bool {
    let max_bytes = 16 * BATCH_BYTES + 512 * input.len();
    let Some((choice, schema, batch)) = within_memory(max_bytes, || receive(input)) else {
        return false;
    };
    for array in batch.columns.columns() {
        array.to_data().validate_full().unwrap();
        assert!(array.logical_null_count() <= array.len());
    }
    for ids in [&batch.group_ids, &batch.row_ids].into_iter().flatten() {
        assert_eq!(ids.runs().map(|run| run.len).sum::<usize>(), batch.rows());
        assert_eq!(ids.iter().last(), ids.last());
    }

    let whole = within_memory(4 * max_bytes, || schema.encode(&batch)).unwrap();
    assert_same(&link::deliver(&schema, &whole), &batch);
    let start = usize::from(choice[0]) % (batch.rows() + 1);
    let piece = schema.encode_from(&batch, start, choice[1].into(), usize::MAX).unwrap();
    assert!(piece.header.rows() <= 1 || piece.header.cost() <= choice[1].into());
    assert_eq!(piece.header.rows() == 0, start == batch.rows());
    assert_same(&link::deliver(&schema, &piece), &batch.slice(start, piece.header.rows()));

    let head = batch.columns.slice(0, batch.rows().min(COMPARED_ROWS));
    let chosen = Column::new("c", values::type_for(choice[2]));
    for (field, array) in schema.columns().fields().iter().zip(head.columns()) {
        for column in Column::for_field(field).iter().chain([&chosen]) {
            values::check_conversion(column, array, &TextFormat::default());
        }
    }
    true
}

/// Also returns the stream id, which no batch depends on, as bytes to make choices by.
fn receive(input: &[u8]) -> Option<([u8; 8], DataSchema, Batch)> {
    let limits = Limits { batch_bytes: BATCH_BYTES, batch_rows: 1 << 10, ..Limits::default() };
    let mut decoder = FrameDecoder::new(limits);
    let (prefix, rest) = input.split_first_chunk()?;
    let (frame, body) = rest.split_at_checked(accepted(decoder.frame_len(*prefix))?)?;
    let frame = accepted(decoder.decode(frame))?;
    let (schema, header) = (accepted(frame.data_schema?)?, frame.batch?);
    accepted(header.check(&limits))?;

    // Zeros complete a short body, so that one changed length is enough to reach the checks.
    let mut padded = vec![0; header.body_len() as usize];
    body.chain(io::repeat(0)).read_exact(&mut padded).unwrap();
    let body = link::read_body(&BufferPool::default(), &header, &padded);
    let batch = accepted(schema.decode(&header, body, &limits))?;
    Some((frame.stream_id.to_le_bytes(), schema, batch))
}

#[track_caller]
fn assert_same(received: &Batch, sent: &Batch) {
    let shape = |batch: &Batch| (batch.rows(), batch.ends_group, batch.columns.schema());
    assert_eq!(shape(received), shape(sent));
    assert_eq!((&received.group_ids, &received.row_ids), (&sent.group_ids, &sent.row_ids));
    for (received, sent) in received.columns.columns().iter().zip(sent.columns.columns()) {
        assert_eq!(first_values(received), first_values(sent));
    }
}

/// Empty if Arrow cannot show the type, as with an unknown time zone.
fn first_values(array: &ArrayRef) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let Ok(formatter) = ArrayFormatter::try_new(array, &options) else { return Vec::new() };
    let show = |row| {
        let mut text = ShortText::default();
        _ = write!(text, "{}", formatter.value(row));
        text.0
    };
    (0..array.len().min(COMPARED_ROWS)).map(show).collect()
}

/// Stops its writer once it is long enough.
#[derive(Default)]
struct ShortText(String);

impl Write for ShortText {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() < COMPARED_BYTES_OF_A_VALUE { Ok(()) } else { Err(std::fmt::Error) }
    }
}

/// A batch of every type, alone and in every kind of nesting.
pub fn seeds(rng: &mut Rng) -> Vec<Vec<u8>> {
    let mut types = samples::all_types();
    types.extend(values::types().map(|sql_type| sql_type.data_type()));
    types.iter().map(|data_type| seed(data_type, rng)).collect()
}

fn seed(data_type: &DataType, rng: &mut Rng) -> Vec<u8> {
    let batch = Batch {
        group_ids: Some(Ids::plain(vec![4, 4, 4, 9].into())),
        row_ids: Some(Ids::plain(vec![1, 2, 2, 7].into())),
        ..link::batch_of(samples::array(data_type, 4, rng))
    };
    let schema = frames::with_random_ids(link::schema_of(&batch), rng);
    let encoded = schema.encode(&batch).unwrap();
    let frame = udf_wire::Frame {
        stream_id: rng.u64(..),
        data_schema: Some(Ok(schema)),
        batch: Some(encoded.header.clone()),
        ..Default::default()
    };
    [udf_wire::FrameEncoder::default().encode(&frame), &link::body_bytes(&encoded)].concat()
}
