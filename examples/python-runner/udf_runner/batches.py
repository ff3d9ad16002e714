"""Between the wire's nodes and buffers and pyarrow's record batches."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from .generated import udf_protocol_generated as wire
from .schemas import child_fields, integers

Array: TypeAlias = "pa.Array[Any]"

VIEWS = (pa.binary_view(), pa.string_view())


class EncodedBatch(NamedTuple):
    metadata: wire.RecordBatchMetadataT
    buffers: Sequence[bytes]

    @property
    def cost(self) -> int:
        return sum(map(len, self.buffers))


def _has_validity(type_: pa.DataType) -> bool:
    """Where the wire has no validity buffer, pyarrow still keeps an empty place for one."""
    return not (pa.types.is_null(type_) or pa.types.is_union(type_) or pa.types.is_run_end_encoded(type_))


def decode_batch(schema: pa.Schema, encoded: EncodedBatch) -> pa.RecordBatch:
    nodes = deque(encoded.metadata.nodes or [])
    buffers = deque(pa.py_buffer(buffer) for buffer in encoded.buffers)
    variadic_counts = deque(integers(encoded.metadata.variadicBufferCounts))

    def decode_array(type_: pa.DataType) -> Array:
        node = nodes.popleft()
        validity = buffers.popleft() if _has_validity(type_) else None
        count = type_.num_buffers - 1 + (variadic_counts.popleft() if type_ in VIEWS else 0)
        own: list[Any] = [validity or None, *(buffers.popleft() for _ in range(count))]
        children = [decode_array(field.type) for field in child_fields(type_)]
        # pyarrow aborts the process on such a map, instead of raising.
        if pa.types.is_map(type_) and (children[0].null_count or _children(children[0])[0].null_count):
            raise ValueError("a map has a null entry or key")
        null_count = node.nullCount if _has_validity(type_) else -1
        return pa.Array.from_buffers(type_, node.length, own, null_count, children=children)

    columns = [decode_array(field.type) for field in schema]
    if nodes or buffers or variadic_counts:
        raise ValueError("there are more nodes or buffers than the schema needs")
    # By way of a struct, a batch without columns keeps its length.
    rows: Any = pa.Array.from_buffers(
        pa.struct(list(schema)), encoded.metadata.length, [None], children=columns
    )
    if any(len(column) != len(rows) for column in columns):
        raise ValueError("a column's length is not the batch's")
    rows.validate(full=True)
    return pa.RecordBatch.from_struct_array(rows)


def encode_batch(batch: pa.RecordBatch) -> EncodedBatch:
    arrays = [array for column in batch.columns for array in _preorder(column)]
    buffers = [buffer for array in arrays for buffer in _own_buffers(array)]
    metadata = wire.RecordBatchMetadataT(
        length=batch.num_rows,
        nodes=[wire.FieldNodeT(len(array), array.null_count) for array in arrays],
        buffers=[wire.BufferT(0, len(buffer)) for buffer in buffers],
        variadicBufferCounts=[len(array.buffers()) - 2 for array in arrays if array.type in VIEWS],
    )
    return EncodedBatch(metadata, buffers)


def _preorder(array: Array) -> Iterator[Array]:
    array = _cut_to_slice(array)
    yield array
    for child in _children(array):
        yield from _preorder(child)


def _cut_to_slice(array: Any) -> Any:
    """Copies the array to the start of new buffers, and leaves out what its rows do not use."""
    if array.type in VIEWS:
        return array.cast(pa.large_binary()).cast(pa.binary_view()).view(array.type)
    if pa.types.is_union(array.type) and array.type.mode == "dense":
        return array.take(pa.arange(0, len(array)))
    return pa.concat_arrays([array])


def _children(array: Any) -> list[Array]:
    if pa.types.is_struct(array.type) or pa.types.is_union(array.type):
        return [array.field(index) for index in range(array.type.num_fields)]
    if pa.types.is_run_end_encoded(array.type):
        return [array.run_ends, array.values]
    return [array.values] if array.type.num_fields else []


def _own_buffers(array: Array) -> list[bytes]:
    validity, *others = array.buffers() if array.type in VIEWS else array.buffers()[: array.type.num_buffers]
    if _has_validity(array.type):
        others.insert(0, validity if array.null_count else None)
    return [buffer.to_pybytes() if buffer else b"" for buffer in others]
