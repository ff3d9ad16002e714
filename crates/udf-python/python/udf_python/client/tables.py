"""The tables that are not Arrow, which the extension module reads a few rows at a time."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from itertools import chain, islice, tee
from operator import itemgetter
from typing import Any, Protocol, runtime_checkable

from udf_python.client.errors import DataError, UsageError

# An iterator's columns take their types from this many rows. A list's take them from all.
_SAMPLE_ROWS = 1024


@runtime_checkable
class ArrowTable(Protocol):
    """Anything with an Arrow stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Frame:
    """A pandas frame. Its own Arrow stream would need pyarrow, and guess at the types of objects."""

    def __init__(self, frame: Any) -> None:
        from udf_python._frames import split

        self.frame = frame
        # Arrays, since making a Series takes longer than converting thousands of values.
        self._length, columns = split(frame)
        self.names = [name for name, _ in columns]
        self._arrays = [array for _, array in columns]
        self._taken = 0

    def sample(self, position: int) -> Any:
        return self._arrays[position]

    def take(self, count: int, positions: list[int]) -> tuple[int, list[Any]]:
        start, self._taken = self._taken, min(self._taken + count, self._length)
        return self._taken - start, [self._arrays[position][start : self._taken] for position in positions]

    def objects(self, column: Any) -> Iterable[object]:
        missing = sys.modules["pandas"].isna(column)
        return (None if is_null else value for value, is_null in zip(column, missing, strict=True))


class Rows:
    """Sequences or mappings, one for each row."""

    def __init__(self, source: Iterable[Any], columns: Sequence[str] | None) -> None:
        rows = iter(source)
        head = list(islice(rows, 1))
        if columns is None and (description := getattr(source, "description", None)):
            columns = [column[0] for column in description]  # A DB-API cursor.
        self.is_shapeless = columns is None and not head
        self.are_mappings = bool(head) and isinstance(head[0], Mapping)
        self._takes_every_key = columns is None
        if columns is None:
            columns = _columns_of(head[0]) if head else []
        self._keys = list(columns)
        self.names = list(map(str, columns))
        check = self._values_of_mappings if self.are_mappings else self._checked
        rows = check(chain(head, rows))
        self._head = list(islice(rows, None if isinstance(source, Sequence) else _SAMPLE_ROWS))
        self._rows: Iterator[Sequence[Any]] = chain(self._head, rows)

    def sample(self, position: int) -> list[Any]:
        return list(map(itemgetter(position), self._head))

    def take(self, count: int, positions: list[int]) -> tuple[int, list[Any]]:
        rows = list(islice(self._rows, count))
        return len(rows), [list(map(itemgetter(position), rows)) for position in positions]

    def objects(self, column: list[Any]) -> Iterable[object]:
        return column

    def copy(self) -> Iterator[Sequence[Any]]:
        """The same rows again. Each is held from when it is taken until the copy has passed it."""
        self._rows, copy = tee(self._rows)
        return copy

    def _checked(self, rows: Iterable[Any]) -> Iterator[Sequence[Any]]:
        width = len(self._keys)
        for number, row in enumerate(rows, 1):
            if type(row) is tuple and len(row) == width:
                yield row
            elif type(row) is not list and not _is_row(row):
                raise DataError(f"row {number} is {_not_a_row(row)}", "invalid_data")
            elif len(row) != width:
                raise DataError(f"row {number} has {len(row)} values, not {width}", "invalid_data")
            else:
                # A generator may fill the same list again.
                yield tuple(row)

    def _values_of_mappings(self, rows: Iterable[Any]) -> Iterator[Sequence[Any]]:
        keys, width = self._keys, len(self._keys)
        # It gives a tuple only for several keys.
        pick = itemgetter(*keys) if width > 1 else lambda row: (row[keys[0]],) if keys else ()
        for number, row in enumerate(rows, 1):
            if type(row) is not dict and not isinstance(row, Mapping):
                raise DataError(f"row {number} is no mapping, as the first is", "invalid_data")
            try:
                values = pick(row)
            except KeyError as missing:
                raise DataError(f"row {number} lacks the key {missing}", "invalid_data") from None
            if len(row) > width and self._takes_every_key:
                extra = next(key for key in row if key not in keys)
                raise DataError(f"row {number} has the key {extra!r}, which the first lacks", "invalid_data")
            yield values


def _is_row(row: object) -> bool:
    return isinstance(row, Sequence) and not isinstance(row, str | bytes | bytearray)


def _not_a_row(row: object) -> str:
    return f"of the type {type(row).__name__}; a row is a tuple, a list or a dict, as in [(1,), (2,)]"


def _columns_of(row: Any) -> Sequence[Any]:
    if isinstance(row, Mapping):
        return list(row)
    return getattr(row, "_fields", range(len(row) if _is_row(row) else 0))


def is_instance(value: object, library: str, name: str) -> bool:
    """It imports nothing: without the library, there is no such value."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def table_of(data: Any, columns: Sequence[str] | None = None) -> Frame | Rows | ArrowTable:
    if isinstance(columns, str):
        columns = [columns]
    is_pandas = is_instance(data, "pandas", "DataFrame")
    if not is_pandas and not isinstance(data, ArrowTable | Mapping):
        if isinstance(data, str | bytes) or not isinstance(data, Iterable):
            raise TypeError(f"expected rows or a table with an Arrow stream, not {type(data).__name__}")
        return Rows(data, columns)
    if columns is not None:
        raise UsageError("columns= names the columns of plain rows, and this table has names")
    if isinstance(data, Mapping):
        for name, column in data.items():
            # These would give their characters, their keys, or their values in any order.
            if isinstance(column, str | bytes | bytearray | Mapping | Set) or not isinstance(column, Sized):
                kind = type(column).__name__
                raise DataError(f"column {name!r} is of the type {kind}; a column is a list", "invalid_data")
        if len({len(column) for column in data.values()}) > 1:
            raise DataError("a dict as a table holds columns of the same length", "invalid_data")
        return Rows(list(zip(*data.values(), strict=True)), list(data))
    return Frame(data) if is_pandas else data


def query_result(result: object) -> Frame | Rows | ArrowTable | None:
    """None for a statement without a table."""
    table = None if result is None else table_of(result)
    return None if isinstance(table, Rows) and table.is_shapeless else table
