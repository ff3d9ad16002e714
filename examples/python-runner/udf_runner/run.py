"""The data of a Run as a script sees it: groups of rows that come in, and rows that go out."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa

from .batches import Array
from .call import Batch, Call, DataSchema
from .errors import UdfError

ID_FIELDS = [pa.field(name, pa.uint64(), nullable=False) for name in ("group_id", "row_id")]
ID_TYPES = (pa.uint64(), pa.run_end_encoded(pa.int64(), pa.uint64()))


class Row(NamedTuple):
    group_id: int
    row_id: int
    values: Sequence[Any]


class Piece(NamedTuple):
    """The rows that one batch has of one group."""

    rows: list[Row]
    ends_group: bool


class Run:
    def __init__(self, call: Call, schema: DataSchema, outputs: "Sequence[pa.Field[Any]]") -> None:
        self.call = call
        self._input_fields = schema.fields
        self._output_fields = pa.schema([*ID_FIELDS, *outputs])
        self._pieces: deque[Piece] = deque()
        self._emitted: list[Row] = []
        self._emitted_ends_group = False
        call.start_output(DataSchema(self._output_fields, has_group_id=True, has_row_id=True))

    def batches(self) -> Iterator[Batch]:
        """The input as it arrives, with its ids in the Plain encoding. Use either this or `groups`."""
        while batch := self.call.receive():
            ids = [_plain_ids(self._input_fields.field(index), batch.rows.column(index)) for index in (0, 1)]
            fields = pa.schema([*ID_FIELDS, *list(self._input_fields)[2:]])
            yield Batch(pa.record_batch([*ids, *batch.rows.columns[2:]], schema=fields), batch.ends_group)

    def groups(self) -> Iterator["Group"]:
        """The script reads each group to its end before it takes the next."""
        while piece := self.peek():
            yield Group(self, self.take())
            if self._emitted and self._emitted[-1].group_id == piece.rows[0].group_id:
                self._emitted_ends_group = True

    def rows(self) -> Iterator[Row]:
        for group in self.groups():
            yield from group

    def emit(self, source: Row, *values: object) -> None:
        self._emitted.append(source._replace(values=values))
        self._emitted_ends_group = False

    def peek(self) -> Piece | None:
        """The next piece of input. The DB gets the output so far before we wait for one."""
        if not self._pieces:
            self._flush()
            batch = next((batch for batch in self.batches() if batch.rows.num_rows), None)
            self._pieces.extend(_split(batch) if batch else [])
        return self._pieces[0] if self._pieces else None

    def take(self) -> Piece:
        return self._pieces.popleft()

    def seek(self, row: Row) -> None:
        self._pieces.clear()
        self.call.seek(row.row_id)

    def _flush(self) -> None:
        if self._emitted:
            rows = [(row.group_id, row.row_id, *row.values) for row in self._emitted]
            columns = [list(column) for column in zip(*rows, strict=True)]
            self.call.send(
                Batch(pa.record_batch(columns, schema=self._output_fields), self._emitted_ends_group)
            )
            self._emitted.clear()


class Group:
    """Gives its rows as often as it is iterated, and holds only one batch of them."""

    def __init__(self, run: Run, first_piece: Piece) -> None:
        self.first_row = first_piece.rows[0]
        self._run = run
        self._first_piece = first_piece
        self._is_past_first_piece = False

    def __iter__(self) -> Iterator[Row]:
        piece = self._first_piece
        if self._is_past_first_piece:
            self._run.seek(self.first_row)
            if not self._run.peek():
                raise UdfError("protocol_violation", "the replay has no rows")
            piece = self._run.take()
        yield from piece.rows
        while not piece.ends_group and self._goes_on():
            piece, self._is_past_first_piece = self._run.take(), True
            yield from piece.rows

    def _goes_on(self) -> bool:
        piece = self._run.peek()
        return piece is not None and piece.rows[0].group_id == self.first_row.group_id


def check_input(schema: DataSchema, declared: Sequence[pa.DataType]) -> None:
    ids, columns = schema.fields.types[:2], schema.fields.types[2:]
    if not (schema.has_group_id and schema.has_row_id and len(ids) == 2 and all(t in ID_TYPES for t in ids)):
        raise UdfError("invalid_data", "the input of a Run starts with a group id and a row id")
    if columns != list(declared):
        raise UdfError("invalid_data", f"the input has the types {columns}, but {declared} are declared")


def _plain_ids(field: "pa.Field[Any]", ids: Any) -> Any:
    is_plain = ids.type == pa.uint64()
    if (ids if is_plain else ids.values).null_count:
        raise UdfError("invalid_data", "an id is null")
    return ids if is_plain else _expand_runs(field, ids)


def _expand_runs(field: "pa.Field[Any]", ids: Any) -> Array:
    counts_up = (field.metadata or {}).get(b"ARROW:extension:name") == b"exasol.udf.range_run"
    plain: list[int] = []
    for end, first in zip(ids.run_ends.to_pylist(), ids.values.to_pylist(), strict=False):
        count = min(end, len(ids)) - len(plain)
        plain += range(first, first + count) if counts_up else [first] * count
    if plain and max(plain) >= 2**64:
        raise UdfError("invalid_data", "a range of ids passes 64 bits")
    return pa.array(plain, pa.uint64())


def _split(batch: Batch) -> list[Piece]:
    columns: list[list[Any]] = [column.to_pylist() for column in batch.rows.columns]
    rows = (Row(group_id, row_id, values) for group_id, row_id, *values in zip(*columns, strict=True))
    *whole, last = [list(piece) for _, piece in groupby(rows, key=lambda row: row.group_id)]
    return [*(Piece(piece, ends_group=True) for piece in whole), Piece(last, batch.ends_group)]
