"""Frames on the byte stream: a length, a FlatBuffer, and then the buffers of its batch."""

from collections.abc import Mapping, Sequence
from typing import BinaryIO, NamedTuple

import flatbuffers

from .errors import UdfError, failing_as, violation
from .generated import udf_protocol_generated as wire

MAX_FRAME_BYTES = 64 << 20
MAX_BATCH_BYTES = 256 << 20


class Frame(NamedTuple):
    stream_id: int
    message: wire.StreamMessageT
    buffers: Sequence[bytes] = ()

    def payloads(self) -> dict[str, str | None]:
        """The frame's payloads by name. A value that is not a string is None."""
        payloads = self.message.payloads.payloads if self.message.payloads else None
        return {
            each.name or "": (each.payload.value or "")
            if isinstance(each.payload, wire.StringPayloadT)
            else None
            for each in payloads or []
        }

    def encode(self) -> bytes:
        builder = flatbuffers.Builder()
        root = wire.FrameT(self.stream_id, self.message)
        builder.Finish(root.Pack(builder))  # type: ignore[func-returns-value]
        frame = builder.Output()
        return b"".join([len(frame).to_bytes(4, "little"), frame, *self.buffers])


def read_frame(stream: BinaryIO) -> Frame:
    """Raises EOFError if the stream ends first."""
    length = int.from_bytes(_read(stream, 4), "little")
    if length > MAX_FRAME_BYTES:
        raise UdfError("limit_exceeded", f"a frame has {length} bytes, and the limit is {MAX_FRAME_BYTES}")
    encoded = _read(stream, length)
    with failing_as("protocol_violation", "malformed frame"):
        root = wire.FrameT.InitFromPackedBuf(encoded)
    message = root.message or wire.StreamMessageT()
    lengths = _buffer_lengths(message.dataRecordBatch) if message.dataRecordBatch else []
    return Frame(root.streamId, message, [_read(stream, length) for length in lengths])


def _buffer_lengths(batch: wire.DataRecordBatchT) -> list[int]:
    if batch.bufferTransport != wire.BufferTransport.Inline:
        return []  # Its buffers are not on the byte stream, so only its call fails.
    if batch.metadata is None:
        raise violation("a batch has no metadata")
    lengths = [buffer.length for buffer in batch.metadata.buffers or []]
    if any(length < 0 for length in lengths):
        raise violation("a buffer has a negative length")
    if sum(lengths) > MAX_BATCH_BYTES:
        raise UdfError(
            "limit_exceeded", f"a batch has {sum(lengths)} bytes, and the limit is {MAX_BATCH_BYTES}"
        )
    return lengths


def _read(stream: BinaryIO, length: int) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise EOFError
    return data


def payloads_part(values: Mapping[str, str]) -> wire.PayloadsT:
    kind = wire.PayloadValue.StringPayload
    return wire.PayloadsT(
        [wire.PayloadT(name, kind, wire.StringPayloadT(text)) for name, text in values.items()]
    )


def error_part(error: UdfError | None) -> wire.ErrorT | None:
    return wire.ErrorT(error.code, str(error)) if error else None
