"""The example scripts."""

import json
import math
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from .columns import Column, define
from .run import Run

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
    for batch in run.batches():
        run.call.send(batch)


@script(SCALAR_RETURNS, {"a": DOUBLE, "b": DOUBLE}, {"add": DOUBLE})
def add(run: Run) -> None:
    """Adds two numbers."""
    for row in run.rows():
        a, b = row.values
        run.emit(row, None if a is None or b is None else a + b)


@script(SCALAR_RETURNS, {"x": DOUBLE}, {"checked_sqrt": DOUBLE})
def checked_sqrt(run: Run) -> None:
    """Takes the square root, and fails below zero."""
    for row in run.rows():
        (x,) = row.values
        if x is not None and x < 0:
            raise ValueError(f"{x} is negative")
        run.emit(row, None if x is None else math.sqrt(x))


@script(SCALAR_EMITS, {"text": TEXT}, {"word": TEXT})
def split_words(run: Run) -> None:
    """Emits the words of a text."""
    for row in run.rows():
        for word in WORD.findall(row.values[0] or ""):
            run.emit(row, word)


@script(SET_RETURNS, {"x": "DECIMAL(18,0)"}, {"total": "DECIMAL(36,0)"})
def total(run: Run) -> None:
    """Sums a group exactly."""
    for group in run.groups():
        result = None
        for _, _, (x,) in group:
            if x is not None:
                result = (result or 0) + int(x)
        run.emit(group.first_row, result)


@script(SET_EMITS, {"x": DOUBLE}, {"x": DOUBLE, "share": DOUBLE})
def share(run: Run) -> None:
    """Emits each value and its part of the group's sum, by reading the group twice."""
    for group in run.groups():
        whole = sum(x for _, _, (x,) in group if x is not None)
        for row in group:
            (x,) = row.values
            run.emit(row, x, None if x is None or whole == 0 else x / whole)


@script(SCALAR_RETURNS, {"name": TEXT}, {"connection_user": TEXT})
def connection_user(run: Run) -> None:
    """Asks the DB for the user of a connection."""
    for row in run.rows():
        (name,) = row.values
        reply = name and run.call.ask("get_connection", {"connection_name": name}, "connection_information")
        run.emit(row, json.loads(reply)["user"] if name else None)


@script(SCALAR_RETURNS, {"name": TEXT}, {"script_source": TEXT})
def script_source(run: Run) -> None:
    """Asks the DB for the source of a script."""
    for row in run.rows():
        (name,) = row.values
        run.emit(row, run.call.ask("get_script", {"script_name": name}, "script") if name else None)


@script(SCALAR_RETURNS, {"seconds": DOUBLE}, {"sleep": DOUBLE})
def sleep(run: Run) -> None:
    """Blocks for so many seconds, and returns them."""
    for row in run.rows():
        (seconds,) = row.values
        time.sleep(seconds or 0)
        run.emit(row, seconds)


@script(SCALAR_RETURNS, {"x": DOUBLE}, {"panic": DOUBLE})
def panic(run: Run) -> None:
    """Crashes on its first number."""
    for row in run.rows():
        if row.values[0] is not None:
            raise RuntimeError("this script crashes on purpose")
        run.emit(row, None)
