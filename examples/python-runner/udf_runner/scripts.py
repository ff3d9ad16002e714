"""The example scripts."""

import json
import math
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .columns import Column, define
from .run import ARGUMENT, Run

ONE, MANY = "EXACTLY_ONCE", "MULTIPLE"
SCALAR_RETURNS, SCALAR_EMITS, SET_RETURNS, SET_EMITS = (ONE, ONE), (ONE, MANY), (MANY, ONE), (MANY, MANY)
DOUBLE, TEXT = "DOUBLE PRECISION", "VARCHAR(2000000)"
# Unicode's White_Space is Python's `\s` without four separator controls.
WORD = re.compile(r"[\S\x1c-\x1f]+")

Body = Callable[[Run], None]


class Script(NamedTuple):
    body: Body
    shape: tuple[str, str]
    # None stands for `(...)`.
    inputs: list[Column] | None
    outputs: list[Column] | None


SCRIPTS: dict[str, Script] = {}


def script(
    shape: tuple[str, str], inputs: dict[str, str] | None, outputs: dict[str, str] | None
) -> Callable[[Body], None]:
    """Serves a function under its own name."""

    def columns(types: dict[str, str] | None) -> list[Column] | None:
        return [define(name, type_name) for name, type_name in types.items()] if types else None

    def register(body: Body) -> None:
        SCRIPTS[body.__name__] = Script(body, shape, columns(inputs), columns(outputs))

    return register


@script(SCALAR_EMITS, None, None)
def echo(run: Run) -> None:
    """Emits each row as it came."""
    for rows in run.rows():
        run.emit(rows, *rows.columns[ARGUMENT:])


@script(SCALAR_RETURNS, {"a": DOUBLE, "b": DOUBLE}, {"add": DOUBLE})
def add(run: Run) -> None:
    """Adds two numbers."""
    run.map(lambda a, b: a + b)


@script(SCALAR_RETURNS, {"x": DOUBLE}, {"checked_sqrt": DOUBLE})
def checked_sqrt(run: Run) -> None:
    """Takes the square root, and fails below zero."""

    def root(x: float) -> float:
        if x < 0:
            raise ValueError(f"{x} is negative")
        return math.sqrt(x)

    run.map(root)


@script(SCALAR_EMITS, {"text": TEXT}, {"word": TEXT})
def split_words(run: Run) -> None:
    """Emits the words of a text."""
    for rows in run.rows():
        words: Any = pa.array(
            [WORD.findall(text or "") for text in rows[ARGUMENT].to_pylist()], pa.list_(pa.string())
        )
        run.emit(rows.select(range(ARGUMENT)).take(words.value_parent_indices()), words.flatten())


@script(SET_RETURNS, {"x": "DECIMAL(18,0)"}, {"total": "DECIMAL(36,0)"})
def total(run: Run) -> None:
    """Sums a group exactly."""
    for group in run.groups():
        result = None
        for rows in group:
            for x in rows[ARGUMENT].drop_null().to_pylist():
                result = (result or 0) + int(x)
        run.emit(group.first_row, [result])


@script(SET_EMITS, {"x": DOUBLE}, {"x": DOUBLE, "share": DOUBLE})
def share(run: Run) -> None:
    """Emits each value and its part of the group's sum, by reading the group twice."""
    for group in run.groups():
        whole = sum(rows[ARGUMENT].sum(min_count=0).as_py() for rows in group)
        for rows in group:
            run.emit(rows, rows[ARGUMENT], pc.divide(rows[ARGUMENT], pa.scalar(whole or None, pa.float64())))


@script(SCALAR_RETURNS, {"name": TEXT}, {"connection_user": TEXT})
def connection_user(run: Run) -> None:
    """Asks the DB for the user of a connection."""

    def user(name: str) -> Any:
        reply = run.call.ask("get_connection", {"connection_name": name}, "connection_information")
        return json.loads(reply)["user"]

    run.map(user)


@script(SCALAR_RETURNS, {"name": TEXT}, {"script_source": TEXT})
def script_source(run: Run) -> None:
    """Asks the DB for the source of a script."""
    run.map(lambda name: run.call.ask("get_script", {"script_name": name}, "script"))


@script(SCALAR_RETURNS, {"seconds": DOUBLE}, {"sleep": DOUBLE})
def sleep(run: Run) -> None:
    """Blocks for so many seconds, and returns them."""

    def block(seconds: float) -> float:
        time.sleep(seconds)
        return seconds

    run.map(block)


@script(SCALAR_RETURNS, {"x": DOUBLE}, {"panic": DOUBLE})
def panic(run: Run) -> None:
    """Crashes on its first number."""
    run.map(lambda x: x / 0)
