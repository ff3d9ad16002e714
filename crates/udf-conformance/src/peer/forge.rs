//! Frames that no encoder would write, built slot by slot after `udf_protocol.fbs`.

use flatbuffers::{
    FlatBufferBuilder, TableFinishedWIPOffset, WIPOffset, field_index_to_field_offset,
};

type Table = WIPOffset<TableFinishedWIPOffset>;

/// A frame with a schema or a batch that may say anything.
#[derive(Clone, Debug, Default)]
pub struct ForgedFrame {
    /// Its stream.
    pub stream_id: u64,
    /// The fields of a schema without ids.
    pub schema: Option<Vec<ForgedField>>,
    /// Its batch.
    pub batch: Option<ForgedBatch>,
    /// Adds a field to `Frame` and `StreamMessage`, as a later version of the protocol might.
    pub has_future_fields: bool,
}

/// A schema's field.
#[derive(Clone, Debug, Default)]
pub struct ForgedField {
    /// The member of the union `Type`, counted from 1.
    pub type_tag: u8,
    /// The leading fields of that member's table.
    pub parameters: Vec<i32>,
    /// The fields inside it.
    pub children: Vec<ForgedField>,
}

/// A batch whose header need not match its bytes, or its schema.
#[derive(Clone, Debug, Default)]
pub struct ForgedBatch {
    /// `RecordBatchMetadata.length`.
    pub rows: i64,
    /// Each array's length and null count.
    pub nodes: Vec<[i64; 2]>,
    /// Each buffer's offset and length.
    pub buffers: Vec<[i64; 2]>,
    /// `BufferTransport`: 0 is inline.
    pub transport: u8,
    /// `is_end_of_group`.
    pub ends_group: bool,
    /// The bytes after the frame.
    pub body: Vec<u8>,
}

impl ForgedBatch {
    /// A batch that has no arrays yet.
    pub fn new(rows: i64) -> Self {
        Self { rows, ..Self::default() }
    }

    /// Adds an array as long as the batch, with its buffers.
    pub fn array(mut self, null_count: i64, buffers: &[&[u8]]) -> Self {
        self.nodes.push([self.rows, null_count]);
        for buffer in buffers {
            self.buffers.push([self.body.len() as i64, buffer.len() as i64]);
            self.body.extend_from_slice(buffer);
        }
        self
    }

    /// Adds an array of 64-bit values without NULLs, such as plain ids.
    pub fn words(self, values: impl IntoIterator<Item = u64>) -> Self {
        let bytes: Vec<_> = values.into_iter().flat_map(u64::to_le_bytes).collect();
        self.array(0, &[&[], &bytes])
    }

    /// Adds ids in runs, each as its end and its value.
    pub fn runs(self, runs: &[(u64, u64)]) -> Self {
        let (ends, values): (Vec<_>, Vec<_>) = runs.iter().copied().unzip();
        let mut forged = self.array(0, &[]).words(ends).words(values);
        forged.nodes.iter_mut().rev().take(2).for_each(|node| node[0] = runs.len() as i64);
        forged
    }

    /// The bytes of a frame with only this batch, and of its body.
    pub fn on(self, stream_id: u64) -> Vec<u8> {
        ForgedFrame { stream_id, batch: Some(self), ..ForgedFrame::default() }.to_bytes()
    }

    fn write(&self, builder: &mut FlatBufferBuilder<'_>) -> Table {
        let [nodes, buffers] = [&self.nodes, &self.buffers].map(|pairs| {
            builder.start_vector::<i64>(2 * pairs.len());
            for value in pairs.as_flattened().iter().rev() {
                builder.push(*value);
            }
            builder.end_vector::<i64>(pairs.len())
        });
        let metadata = table(builder, |builder| {
            builder.push_slot_always(slot(0), self.rows);
            builder.push_slot_always(slot(1), nodes);
            builder.push_slot_always(slot(2), buffers);
        });
        table(builder, |builder| {
            builder.push_slot_always(slot(0), self.transport);
            builder.push_slot_always(slot(1), self.ends_group);
            builder.push_slot_always(slot(2), metadata);
        })
    }
}

impl ForgedField {
    /// The tag of `Int`, whose parameters are its width and whether it is signed.
    pub const INT: u8 = 2;
    /// The tag of `List`.
    pub const LIST: u8 = 12;
    /// The tag of `FixedSizeBinary`, whose parameter is its width.
    pub const FIXED_SIZE_BINARY: u8 = 15;

    /// A field without children.
    pub fn new(type_tag: u8, parameters: &[i32]) -> Self {
        Self { type_tag, parameters: parameters.to_vec(), children: Vec::new() }
    }

    /// The bytes of a frame with only a schema of this field.
    pub fn on(self, stream_id: u64) -> Vec<u8> {
        ForgedFrame { stream_id, schema: Some(vec![self]), ..ForgedFrame::default() }.to_bytes()
    }

    fn write(&self, builder: &mut FlatBufferBuilder<'_>) -> Table {
        let children: Vec<_> = self.children.iter().map(|child| child.write(builder)).collect();
        let (children, name) = (builder.create_vector(&children), builder.create_string("forged"));
        let member = table(builder, |builder| {
            for (index, parameter) in (0..).zip(&self.parameters) {
                builder.push_slot_always(slot(index), *parameter);
            }
        });
        table(builder, |builder| {
            builder.push_slot_always(slot(0), name);
            builder.push_slot_always(slot(1), true);
            builder.push_slot_always(slot(2), self.type_tag);
            builder.push_slot_always(slot(3), member);
            builder.push_slot_always(slot(4), children);
        })
    }
}

impl ForgedFrame {
    /// The length prefix, the frame, and the batch's body.
    pub fn to_bytes(&self) -> Vec<u8> {
        let builder = &mut FlatBufferBuilder::new();
        let schema = self.schema.as_ref().map(|fields| {
            let fields: Vec<_> = fields.iter().map(|field| field.write(builder)).collect();
            let fields = builder.create_vector(&fields);
            let schema = table(builder, |builder| builder.push_slot_always(slot(0), fields));
            table(builder, |builder| builder.push_slot_always(slot(0), schema))
        });
        let batch = self.batch.as_ref().map(|batch| batch.write(builder));
        let future = self.has_future_fields.then(|| table(builder, |_| ()));
        let message =
            table(builder, |builder| push_tables(builder, [(7, schema), (8, batch), (20, future)]));
        let root = table(builder, |builder| {
            builder.push_slot_always(slot(0), self.stream_id);
            push_tables(builder, [(1, Some(message)), (20, future)]);
        });
        builder.finish_minimal(root);
        let (frame, body) = (builder.finished_data(), self.batch.as_ref().map(|it| &it.body[..]));
        [&(frame.len() as u32).to_le_bytes(), frame, body.unwrap_or_default()].concat()
    }
}

fn slot(index: u16) -> u16 {
    field_index_to_field_offset(index)
}

fn table<'b>(
    builder: &mut FlatBufferBuilder<'b>,
    fill: impl FnOnce(&mut FlatBufferBuilder<'b>),
) -> Table {
    let start = builder.start_table();
    fill(builder);
    builder.end_table(start)
}

fn push_tables<const N: usize>(
    builder: &mut FlatBufferBuilder<'_>,
    tables: [(u16, Option<Table>); N],
) {
    for (index, table) in tables {
        table.into_iter().for_each(|table| builder.push_slot_always(slot(index), table));
    }
}
