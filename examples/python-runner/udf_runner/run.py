"""The data of a Run as a script sees it: groups of rows that come in, and rows that go out.

Rows are record batches whose columns are the group id, the row id, and then the script's.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .batches import Array
from .call import Batch, Call, DataSchema
from .errors import UdfError, violation

ID_FIELDS = [pa.field(name, pa.uint64(), nullable=False) for name in ("group_id", "row_id")]
ID_TYPES = (pa.uint64(), pa.run_end_encoded(pa.int64(), pa.uint64()))
GROUP_ID, ROW_ID, ARGUMENT = 0, 1, 2


class Run:
    def __init__(self, call: Call, schema: DataSchema, outputs: "Sequence[pa.Field[Any]]") -> None:
        self.call = call
        self._input_fields = schema.fields
        self._output_fields = pa.schema([*ID_FIELDS, *outputs])
        # The rest of the latest batch, cut where its groups end.
        self._pieces: deque[Batch] = deque()
        self._emitted: list[pa.RecordBatch] = []
        self._emitted_ends_group = False
        call.start_output(DataSchema(self._output_fields, has_group_id=True, has_row_id=True))

    def groups(self) -> Iterator["Group"]:
        """The script reads each group to its end before it takes the next."""
        while self.peek():
            group = Group(self)
            yield group
            if self._emitted and self._emitted[-1][GROUP_ID][0] == group.first_row[GROUP_ID][0]:
                self._emitted_ends_group = True

    def rows(self) -> Iterator[pa.RecordBatch]:
        for group in self.groups():
            yield from group

    def map(self, function: Callable[..., object]) -> None:
        """Answers each row with the function of its arguments, or with NULL if one of them is NULL."""
        for rows in self.rows():
            arguments = zip(*(column.to_pylist() for column in rows.columns[ARGUMENT:]), strict=True)
            self.emit(rows, [None if None in values else function(*values) for values in arguments])

    def emit(self, sources: pa.RecordBatch, *columns: Any) -> None:
        """Each row of the columns gets the ids of that row of `sources`."""
        if sources.num_rows:
            self._emitted.append(
                pa.record_batch([*sources.columns[:ARGUMENT], *columns], schema=self._output_fields)
            )
            self._emitted_ends_group = False

    def peek(self) -> Batch | None:
        """The next piece of input. The DB gets the output so far before we wait for one."""
        if not self._pieces and self._emitted:
            self.call.send(Batch(pa.concat_batches(self._emitted), self._emitted_ends_group))
            self._emitted.clear()
        while not self._pieces and (batch := self.call.receive()):
            self._pieces.extend(self._split(batch))
        return self._pieces[0] if self._pieces else None

    def take(self) -> Batch:
        if not self.peek():
            raise violation("the input ends before a row that was sought")
        return self._pieces.popleft()

    def seek(self, row_id: int) -> None:
        self._pieces.clear()
        self.call.seek(row_id)

    def _split(self, batch: Batch) -> Iterator[Batch]:
        ids = [_plain_ids(self._input_fields.field(index), batch.rows[index]) for index in (GROUP_ID, ROW_ID)]
        rows = pa.record_batch([*ids, *batch.rows.columns[ARGUMENT:]], names=self._input_fields.names)
        groups: Any = pc.run_end_encode(ids[GROUP_ID])
        for start, end in pairwise([0, *groups.run_ends.to_pylist()]):
            yield Batch(rows[start:end], ends_group=end < rows.num_rows or batch.ends_group)


class Group:
    """Gives its rows as often as it is iterated. It seeks for that, unless one batch has them all."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._first_piece = run.take()
        self._is_past_first_piece = False
        self.first_row = self._first_piece.rows[:1]

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        piece = self._first_piece
        if self._is_past_first_piece:
            self._run.seek(self.first_row[ROW_ID][0].as_py())
            piece = self._run.take()
        yield piece.rows
        while not piece.ends_group and self._goes_on():
            piece, self._is_past_first_piece = self._run.take(), True
            yield piece.rows

    def _goes_on(self) -> bool:
        piece = self._run.peek()
        return piece is not None and piece.rows[GROUP_ID][0] == self.first_row[GROUP_ID][0]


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
