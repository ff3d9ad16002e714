//! Another implementation, made of the generated bindings alone. It writes whatever it is told to.

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};
use udf_wire::{Batch, DataSchema, Error, Frame, FrameDecoder, Limits};

use crate::fb;
use crate::link::read_body;

pub(crate) type Builder = FlatBufferBuilder<'static>;
pub(crate) type Parts = fb::StreamMessageArgs<'static>;
pub(crate) type Field = WIPOffset<fb::Field<'static>>;

/// Leaves a frame of stream 7 in the builder, for the caller to finish.
pub(crate) fn root(builder: &mut Builder, parts: &Parts) -> WIPOffset<fb::Frame<'static>> {
    let message = Some(fb::StreamMessage::create(builder, parts));
    fb::Frame::create(builder, &fb::FrameArgs { stream_id: 7, message })
}

/// A frame without its length prefix.
pub(crate) fn frame(parts: impl FnOnce(&mut Builder) -> Parts) -> Vec<u8> {
    let mut builder = Builder::new();
    let parts = parts(&mut builder);
    let root = root(&mut builder, &parts);
    builder.finish(root, None);
    builder.finished_data().to_vec()
}

pub(crate) fn decode(frame: &[u8]) -> Result<Frame, Error> {
    FrameDecoder::default().decode(frame)
}

/// A type's tag and its table.
pub(crate) type Type = (fb::Type, WIPOffset<UnionWIPOffset>);

/// A type whose parameters are all left out.
pub(crate) fn bare(builder: &mut Builder, tag: fb::Type) -> Type {
    (tag, fb::Null::create(builder, &fb::NullArgs {}).as_union_value())
}

pub(crate) fn int(builder: &mut Builder, bit_width: i32, is_signed: bool) -> Type {
    (
        fb::Type::Int,
        fb::Int::create(builder, &fb::IntArgs { bit_width, is_signed }).as_union_value(),
    )
}

pub(crate) fn field(builder: &mut Builder, (type_type, table): Type, children: &[Field]) -> Field {
    let args = fb::FieldArgs {
        name: Some(builder.create_shared_string("f")),
        nullable: true,
        type_type,
        type_: Some(table),
        children: Some(builder.create_vector(children)),
        custom_metadata: None,
    };
    fb::Field::create(builder, &args)
}

pub(crate) fn bare_field(builder: &mut Builder, tag: fb::Type, children: &[Field]) -> Field {
    let data_type = bare(builder, tag);
    field(builder, data_type, children)
}

pub(crate) fn schema_frame(
    has_group_id: bool,
    fields: impl FnOnce(&mut Builder) -> Vec<Field>,
) -> Vec<u8> {
    frame(|builder| {
        let fields = fields(builder);
        let fields = Some(builder.create_vector(&fields));
        let schema = Some(fb::Schema::create(builder, &fb::SchemaArgs { fields }));
        let args = fb::DataSchemaArgs { schema, has_group_id, has_row_id: false };
        Parts { data_schema: Some(fb::DataSchema::create(builder, &args)), ..Parts::default() }
    })
}

/// The schema in a frame that itself has to decode.
pub(crate) fn schema_in(frame: &[u8]) -> Result<DataSchema, Error> {
    let frame = decode(frame).unwrap();
    assert_eq!(frame.stream_id, 7);
    frame.data_schema.unwrap()
}

#[derive(Clone, Default)]
pub(crate) struct RawBatch {
    pub(crate) rows: i64,
    /// Each array's length and null count.
    pub(crate) nodes: Vec<(i64, i64)>,
    pub(crate) lengths: Vec<i64>,
    pub(crate) view_buffer_counts: Vec<i64>,
    pub(crate) transport: fb::BufferTransport,
    pub(crate) body: Vec<u8>,
}

impl RawBatch {
    /// A batch as long as its first node.
    pub(crate) fn new(nodes: &[(i64, i64)], buffers: &[&[u8]]) -> Self {
        Self {
            rows: nodes.first().map_or(0, |node| node.0),
            nodes: nodes.to_vec(),
            lengths: buffers.iter().map(|buffer| buffer.len() as i64).collect(),
            body: buffers.concat(),
            ..Self::default()
        }
    }

    pub(crate) fn parts(&self, builder: &mut Builder) -> Parts {
        let nodes = self.nodes.iter().map(|&(len, nulls)| fb::FieldNode::new(len, nulls));
        let buffers = self.lengths.iter().map(|&len| fb::Buffer::new(-1, len));
        let shape = fb::RecordBatchMetadataArgs {
            length: self.rows,
            nodes: Some(builder.create_vector_from_iter(nodes)),
            buffers: Some(builder.create_vector_from_iter(buffers)),
            variadic_buffer_counts: Some(builder.create_vector(&self.view_buffer_counts)),
        };
        let args = fb::DataRecordBatchArgs {
            buffer_transport: self.transport,
            is_end_of_group: true,
            metadata: Some(fb::RecordBatchMetadata::create(builder, &shape)),
        };
        let data_record_batch = Some(fb::DataRecordBatch::create(builder, &args));
        Parts { data_record_batch, ..Parts::default() }
    }

    pub(crate) fn frame(&self) -> Vec<u8> {
        frame(|builder| self.parts(builder))
    }

    pub(crate) fn decode(&self, schema: &DataSchema) -> Result<Batch, Error> {
        let header = decode(&self.frame())?.batch.unwrap();
        let body = read_body(&Default::default(), &header, &self.body);
        schema.decode(&header, body, &Limits::default())
    }

    /// Decodes it as one nullable column.
    pub(crate) fn decode_as(&self, data_type: arrow_schema::DataType) -> Result<Batch, Error> {
        let fields = [crate::samples::field("c", data_type)];
        self.decode(&DataSchema::new(arrow_schema::Schema::new(fields).into()).unwrap())
    }
}

pub(crate) fn bytes<T: arrow_buffer::ArrowNativeType>(values: &[T]) -> Vec<u8> {
    arrow_buffer::Buffer::from_slice_ref(values).to_vec()
}

/// A view of `len` bytes at the start of the first data buffer, which start with `aaaa`.
pub(crate) fn view(len: u32) -> u128 {
    u128::from(len) | 0x6161_6161 << 32
}
