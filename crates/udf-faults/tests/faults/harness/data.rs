//! Data and calls that many tests send.

use anyhow::Result;
use arrow_array::ArrayRef;
use udf_conformance::peer::{
    Column, ForgedBatch, ForgedField, Message, Referee, Script, Shape, batch, doubles, with_ids,
};
use udf_faults::{Call, Probe};
use udf_wire::{Batch, DataSchema};

use super::{Bout, MIB};

pub(crate) fn null_field() -> ForgedField {
    ForgedField::new(1, &[])
}

pub(crate) fn byte_field() -> ForgedField {
    ForgedField::new(ForgedField::INT, &[8, 0])
}

pub(crate) fn struct_of(children: Vec<ForgedField>) -> ForgedField {
    ForgedField { children, ..ForgedField::new(13, &[]) }
}

/// Announces one row of a [`byte_field`] in a buffer of this length, and has no body.
pub(crate) fn claim(bytes: usize) -> ForgedBatch {
    ForgedBatch {
        nodes: vec![[1, 0]],
        buffers: vec![[0, 0], [0, bytes as i64]],
        ..ForgedBatch::new(1)
    }
}

/// A schema without ids, and rows in it.
pub(crate) fn table(stream: u64, rows: &Batch) -> Result<Message> {
    Ok(Message::on(stream).schema(&DataSchema::new(rows.columns.schema())?).batch(rows))
}

pub(crate) fn probe(shape: Shape, batches: u64, rows: u64) -> Probe {
    Probe { is_set: shape.is_set(), emits: shape.emits(), output: "DOUBLE".into(), batches, rows }
}

/// A `Run` of four rows, which for SET are two groups.
pub(crate) fn small_run(shape: Shape) -> Call {
    Call::Run(probe(shape, 1, 4))
}

pub(crate) fn numeric(name: &str, shape: Shape) -> Script {
    Script::new(name, shape, [Column::double()], [Column::double()])
}

/// The rows of one group, numbered from 0.
pub(crate) fn numbered(column: ArrayRef) -> Batch {
    with_ids(batch([column]), std::iter::repeat(0), 0..)
}

/// Opens a `Run` with its first rows, and leaves its input open.
pub(crate) fn opening_run(peer: &Referee, script: &Script, rows: &Batch) -> Result<Message> {
    let opening = peer.opening("Run").payloads(script.metadata());
    Ok(opening.schema(&script.input_schema()?).batch(rows))
}

/// A runner's whole and right answer to a [`small_run`] of SCALAR RETURNS.
pub(crate) fn right_answer(stream: u64) -> Result<Message> {
    let schema = numeric("probe", Shape::ScalarReturns).output_schema()?;
    Ok(Message::on(stream).schema(&schema).batch(&numbered(doubles([7.0; 4]))).close())
}

impl Bout<'_> {
    pub(crate) fn write_zeros(&mut self, count: usize) -> Result<()> {
        let zeros = vec![0; count.min(MIB)];
        (0..count).step_by(MIB).try_for_each(|done| self.write(&zeros[..MIB.min(count - done)]))
    }

    /// Sends a schema, and a first batch of one row that costs so many bytes.
    pub(crate) fn send_bulk(&mut self, stream: u64, bytes: usize) -> Result<()> {
        self.write(&[byte_field().on(stream), claim(bytes).on(stream)].concat())?;
        self.write_zeros(bytes)
    }
}
