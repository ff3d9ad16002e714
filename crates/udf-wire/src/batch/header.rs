//! What a frame says about the batch that follows it.

use flatbuffers::{FlatBufferBuilder, WIPOffset};

use crate::{Error, Limit, Limits, fb};

/// The shape of a batch: its rows, and the sizes of its arrays and buffers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BatchHeader {
    pub(super) rows: usize,
    pub(super) nodes: Vec<Node>,
    pub(crate) buffer_lens: Vec<usize>,
    /// The sum of `buffer_lens`.
    pub(super) cost: usize,
    pub(super) view_buffer_counts: Vec<usize>,
    pub(super) transport: fb::BufferTransport,
    pub(super) ends_group: bool,
    /// The decoder's limits refuse the batch, so no memory may be set aside for it.
    pub(crate) is_refused: bool,
}

/// One array of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Node {
    pub(super) len: usize,
    pub(super) null_count: usize,
}

impl BatchHeader {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The credit that the batch uses: the sum of its buffers' lengths.
    pub fn cost(&self) -> u64 {
        self.cost as u64
    }

    /// How many arrays the batch has at all levels of nesting, where every three buffers count as
    /// one at least. Each takes memory even if it is empty.
    pub fn arrays(&self) -> usize {
        self.nodes.len().max(self.buffer_lens.len() / 3)
    }

    /// How many bytes follow the frame on the byte stream.
    pub fn body_len(&self) -> u64 {
        if self.transport == fb::BufferTransport::Inline { self.cost() } else { 0 }
    }

    /// Whether the last row is the last of its group. An empty batch ends none.
    pub fn ends_group(&self) -> bool {
        self.ends_group && self.rows > 0
    }

    /// Refuses a batch that is too large, or not inline, before its body is read.
    ///
    /// Only the batch's call need fail: the next frame starts [`body_len`](Self::body_len) later.
    pub fn check(&self, limits: &Limits) -> Result<(), Error> {
        if self.transport != fb::BufferTransport::Inline {
            let name = self.transport.variant_name();
            let name = name.map_or_else(|| self.transport.0.to_string(), str::to_owned);
            return Err(Error::UnsupportedTransport(name));
        }
        Limit::BatchBytes.check(self.cost, limits.batch_bytes)?;
        Limit::BatchRows.check(self.rows, limits.batch_rows)
    }

    pub(crate) fn read(table: fb::DataRecordBatch<'_>, limits: &Limits) -> Result<Self, Error> {
        let shape = table.metadata().ok_or_else(|| Error::frame("a batch has no metadata"))?;
        let nodes = shape.nodes().unwrap_or_default();
        let buffers = shape.buffers().unwrap_or_default();
        let counts = shape.variadic_buffer_counts().unwrap_or_default();

        let mut all_valid = true;
        let mut size = |size: i64| {
            usize::try_from(size).unwrap_or_else(|_| {
                all_valid = false;
                0
            })
        };
        let mut header = Self {
            rows: size(shape.length()),
            nodes: (nodes.iter())
                .map(|node| Node { len: size(node.length()), null_count: size(node.null_count()) })
                .collect(),
            buffer_lens: buffers.iter().map(|buffer| size(buffer.length())).collect(),
            cost: 0,
            view_buffer_counts: counts.iter().map(&mut size).collect(),
            transport: table.buffer_transport(),
            ends_group: table.is_end_of_group(),
            is_refused: false,
        };
        if !all_valid {
            return Err(Error::frame("a batch has a negative length or count"));
        }
        header.cost = (header.buffer_lens.iter())
            .try_fold(0_isize, |sum, &len| sum.checked_add_unsigned(len))
            .ok_or_else(|| Error::frame("the lengths of a batch's buffers overflow"))?
            .unsigned_abs();
        header.is_refused = header.check(limits).is_err();
        Ok(header)
    }

    pub(crate) fn write<'b>(
        &self,
        builder: &mut FlatBufferBuilder<'b>,
    ) -> WIPOffset<fb::DataRecordBatch<'b>> {
        // The builder works backwards, so vectors are pushed from their last element.
        builder.start_vector::<fb::Buffer>(self.buffer_lens.len());
        let mut offset = self.cost;
        for &len in self.buffer_lens.iter().rev() {
            offset -= len;
            builder.push(fb::Buffer::new(offset as i64, len as i64));
        }
        let buffers = builder.end_vector(self.buffer_lens.len());
        let nodes =
            self.nodes.iter().map(|n| fb::FieldNode::new(n.len as i64, n.null_count as i64));
        let counts = self.view_buffer_counts.iter().map(|&count| count as i64);
        let shape = fb::RecordBatchMetadataArgs {
            length: self.rows as i64,
            nodes: Some(builder.create_vector_from_iter(nodes)),
            buffers: Some(buffers),
            variadic_buffer_counts: (counts.len() > 0)
                .then(|| builder.create_vector_from_iter(counts)),
        };
        let args = fb::DataRecordBatchArgs {
            buffer_transport: self.transport,
            is_end_of_group: self.ends_group,
            metadata: Some(fb::RecordBatchMetadata::create(builder, &shape)),
        };
        fb::DataRecordBatch::create(builder, &args)
    }
}
