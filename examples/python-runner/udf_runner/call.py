"""One call: its payloads, its data in both directions, and their credit.

The connection's reader calls `apply` and never waits. The call's own thread uses the rest, and may.
"""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import pyarrow as pa

from .batches import EncodedBatch, decode_batch, encode_batch
from .errors import UdfError, failing_as, violation
from .frames import Frame, error_part, payloads_part
from .generated import udf_protocol_generated as wire
from .schemas import decode_schema, encode_schema

WINDOW_BYTES = 4 << 20
BATCH_BYTES = 1 << 20
MAX_BATCH_ROWS = 1 << 24


class Link(Protocol):
    """What a call needs of its connection."""

    lock: threading.RLock

    def send(self, frame: Frame) -> None: ...
    def open_callback(self, name: str, request: Mapping[str, str]) -> "Call": ...
    def forget(self, stream_id: int) -> None: ...


class DataSchema(NamedTuple):
    fields: pa.Schema
    has_group_id: bool = False
    has_row_id: bool = False


class Batch(NamedTuple):
    rows: pa.RecordBatch
    ends_group: bool = False


class Call:
    def __init__(self, link: Link, stream_id: int, metadata: Mapping[str, str | None]) -> None:
        self.metadata = metadata
        self._link = link
        self._stream_id = stream_id
        self._changed = threading.Condition(link.lock)
        self._is_over = False
        self._failure: UdfError | None = None
        self._payloads: dict[str, str | None] = {}
        self._callback: Call | None = None

        self._input_schema: DataSchema | None = None
        self._inbox: deque[tuple[Batch, int]] = deque()
        self._input_started = False
        self._input_ended = False
        self._input_credit = 0
        self._seeking: int | None = None

        self._output_started = False
        self._output_credit = 0

    def apply(self, frame: Frame) -> None:
        """Takes the parts of a frame, in the protocol's order."""
        message, payloads = frame.message, frame.payloads()
        self._payloads |= payloads
        if "replay_from" in payloads:
            self._accept_replay(payloads["replay_from"])
        if message.dataSchema:
            self._accept_schema(message.dataSchema)
        if batch := message.dataRecordBatch:
            if batch.bufferTransport != wire.BufferTransport.Inline or batch.metadata is None:
                raise violation("a batch's buffers are not inline")
            self._accept_batch(EncodedBatch(batch.metadata, frame.buffers), batch.isEndOfGroup)
        if "end_of_data" in payloads and self._seeking is None:
            if self._input_ended:
                raise violation("a second end_of_data")
            self._input_ended = True
        if message.next:
            if message.next.reset:
                raise UdfError("seek_unavailable", "this runner does not replay its output")
            self._output_credit += message.next.byteBudget
        if message.closeCall and message.error:
            self.end(UdfError(message.error.code or "internal", message.error.message or ""))
        elif message.closeCall:
            self.end(None)
        self._changed.notify()

    def _accept_replay(self, row_id: str | None) -> None:
        if self._seeking is None or row_id != str(self._seeking):
            raise violation("replay_from answers no seek")
        self._seeking = None

    def _accept_schema(self, part: wire.DataSchemaT) -> None:
        if self._input_schema or self._input_ended:
            raise violation("a schema after another, or after end_of_data")
        if part.schema is None:
            raise UdfError("invalid_data", "DataSchema has no schema")
        with failing_as("invalid_data", "malformed schema"):
            self._input_schema = DataSchema(decode_schema(part.schema), part.hasGroupId, part.hasRowId)

    def _accept_batch(self, encoded: EncodedBatch, ends_group: bool) -> None:
        if self._input_schema is None or self._input_ended:
            raise violation("a batch before the schema, or after end_of_data")
        if encoded.metadata.length > MAX_BATCH_ROWS:
            raise UdfError("limit_exceeded", f"a batch has more than {MAX_BATCH_ROWS} rows")
        cost = encoded.cost if self._input_started else 0
        is_lone_row = encoded.metadata.length == 1 and self._input_credit > 0
        if cost > max(self._input_credit, 0) and not is_lone_row:
            raise violation(f"a batch costs {cost} bytes, and the credit is {self._input_credit}")
        self._input_started = True
        self._input_credit -= cost
        if self._seeking is not None:
            self._grant(cost)
            return
        with failing_as("invalid_data", "malformed batch"):
            self._inbox.append((Batch(decode_batch(self._input_schema.fields, encoded), ends_group), cost))

    def end(self, failure: UdfError | None) -> None:
        """Makes every later use of the call raise, and cancels its callback."""
        with self._changed:
            self._is_over, self._failure = True, failure
            self._inbox.clear()
            self._link.forget(self._stream_id)
            if self._callback:
                self._callback.close(error=UdfError("cancelled", "its call has ended"))
            self._changed.notify()

    def close(self, reply: Mapping[str, str] | None = None, error: UdfError | None = None) -> None:
        """Does nothing if the call has already ended."""
        payloads = payloads_part(reply) if reply else None
        message = wire.StreamMessageT(payloads=payloads, error=error_part(error), closeCall=wire.CloseCallT())
        with self._changed:
            if not self._is_over:
                self.end(error)
                self._link.send(Frame(self._stream_id, message))

    def ask(self, name: str, request: Mapping[str, str], reply_name: str) -> str:
        """Makes a callback, and waits for its reply."""
        with self._changed:
            self._raise_if_ended()
            callback = self._callback = self._link.open_callback(name, request)
            callback._changed.wait_for(lambda: callback._is_over)
            if callback._failure:
                raise callback._failure
            reply = callback._payloads.get(reply_name)
            if reply is None:
                raise UdfError("invalid_payload", f"the reply to {name} lacks {reply_name}")
            return reply

    def start_input(self) -> DataSchema | None:
        """Grants the window and waits for the schema. None means that the input ended without one."""
        with self._changed:
            self._grant(WINDOW_BYTES)
            self._wait_for(lambda: self._input_schema or self._input_ended)
            return self._input_schema

    def receive(self) -> Batch | None:
        """The next batch, or None at the end of the data."""
        with self._changed:
            self._wait_for(lambda: self._inbox or self._input_ended)
            if not self._inbox:
                return None
            batch, cost = self._inbox.popleft()
            self._grant(cost)
            return batch

    def seek(self, row_id: int) -> None:
        """Has `receive` go on from an earlier row."""
        with self._changed:
            self._send(wire.StreamMessageT(next=wire.NextT(reset=True, rowId=row_id)))
            self._seeking, self._input_ended = row_id, False
            self._grant(sum(cost for _, cost in self._inbox))
            self._inbox.clear()

    def start_output(self, schema: DataSchema) -> None:
        part = wire.DataSchemaT(encode_schema(schema.fields), schema.has_group_id, schema.has_row_id)
        self._send(wire.StreamMessageT(dataSchema=part))

    def send(self, batch: Batch) -> None:
        """Sends the rows, in as many pieces as the credit demands."""
        rest, count = batch.rows, batch.rows.num_rows
        while rest.num_rows:
            budget = self._wait_for_budget()
            encoded = encode_batch(rest.slice(0, count))
            while encoded.cost > budget and count > 1:
                count = max(1, min(count * budget // encoded.cost, count * 9 // 10))
                encoded = encode_batch(rest.slice(0, count))
            rest, count = rest.slice(encoded.metadata.length), count * 2
            part = wire.DataRecordBatchT(
                isEndOfGroup=batch.ends_group and not rest.num_rows, metadata=encoded.metadata
            )
            with self._changed:
                self._output_credit -= encoded.cost if self._output_started else 0
                self._output_started = True
                self._send(wire.StreamMessageT(dataRecordBatch=part), *encoded.buffers)

    def _wait_for_budget(self) -> int:
        if not self._output_started:
            return BATCH_BYTES
        with self._changed:
            self._wait_for(lambda: self._output_credit > 0)
            return min(self._output_credit, BATCH_BYTES)

    def _grant(self, size: int) -> None:
        if size:
            self._input_credit += size
            self._send(wire.StreamMessageT(next=wire.NextT(byteBudget=size)))

    def _send(self, message: wire.StreamMessageT, *buffers: bytes) -> None:
        with self._changed:
            self._raise_if_ended()
            self._link.send(Frame(self._stream_id, message, buffers))

    def _wait_for(self, is_ready: Callable[[], object]) -> None:
        self._changed.wait_for(lambda: self._is_over or is_ready())
        self._raise_if_ended()

    def _raise_if_ended(self) -> None:
        if self._is_over:
            raise UdfError("cancelled", "the call has ended")
