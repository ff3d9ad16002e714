"""Options in the form that the extension module reads, by attribute."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from udf_python import _bootstrap, _native
from udf_python.client import tables
from udf_python.client.errors import UsageError
from udf_python.client.options import (
    CallOptions,
    Connection,
    Meta,
    Path,
    RunnerOptions,
    Script,
    Tls,
    as_list,
    check_names,
)

OWN_RUNNER = [sys.executable, *_bootstrap.ARGUMENTS]
_STATEMENT = re.compile(r"\n|\bcreate\s.*\bscript\s", re.IGNORECASE)
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@dataclass(repr=False)
class Grants:
    connections: list[tuple[str, Connection]]
    scripts: list[tuple[str, str]]
    query: Callable[[str, tuple[Any, ...]], object] | None
    on_print: Callable[[str, str], object]


@dataclass(repr=False)
class Settings:
    command: list[str]
    env: list[tuple[str, str]]
    memory_limit: int | None
    address: str | None
    tls: Tls | None
    liveness_timeout: timedelta | None
    large_value_limit: int
    grants: Grants

    @classmethod
    def of(cls, options: RunnerOptions) -> Settings:
        check_names(options, RunnerOptions)
        address, command = options.get("address"), options.get("command")
        if address is not None and any(map(options.get, ["command", "env", "memory_limit"])):
            raise UsageError("command=, env= and memory_limit= are for a runner to start, not for address=")
        if address is None and options.get("tls"):
            raise UsageError("tls= is for address=")
        query = options.get("query")
        return cls(
            command=OWN_RUNNER if command is None else _words(command),
            env=list(options.get("env", {}).items()),
            memory_limit=options.get("memory_limit"),
            address=address,
            tls=options.get("tls"),
            liveness_timeout=_duration("liveness_timeout", options.get("liveness_timeout")),
            large_value_limit=options.get("large_value_limit", 4 << 30),
            grants=Grants(
                connections=list(options.get("connections", {}).items()),
                scripts=list(sources_by_name(options.get("scripts", {})).items()),
                query=query and (lambda sql, parameters: tables.query_result(query(sql, parameters))),
                on_print=options.get("on_print") or _show,
            ),
        )

    @property
    def is_own_runner(self) -> bool:
        return self.address is None and self.command is OWN_RUNNER


@dataclass(repr=False)
class Target:
    script: str
    origin: str | None
    needs_python: bool
    meta: str
    timeout: timedelta | None

    @classmethod
    def of(cls, script: Script, settings: Settings, meta: Meta, timeout: float | None) -> Target:
        check_names(meta, Meta)
        fields: dict[str, object] = dict(meta)
        # These have 64 bits, which JSON holds only as text.
        wide = {"session_id": "session_id", "vm_id": "vm_id", "memory_limit": "maximal_memory_limit"}
        fields |= {key: str(fields.pop(name)) for name, key in wide.items() if name in fields}
        return cls(
            *resolve(script), settings.is_own_runner, json.dumps(fields), _duration("timeout", timeout)
        )


@dataclass
class Job:
    table: object
    args: list[str | int] | None = None
    keep: Sequence[str | int] = ()
    group_by: Sequence[str | int] = ()
    order_by: list[str | int] | None = None
    types: str | None = None
    emits: str | None = None
    large_args: Sequence[str | int] = ()
    large_results: Sequence[str | int] = ()
    keeps_objects: bool = False
    is_shapeless: bool = False
    sort_memory: int = 192 << 20

    @classmethod
    def of(cls, table: object, options: CallOptions, *, keeps_objects: bool) -> Job:
        job = cls(
            table,
            keep=as_list(options.get("keep", ())),
            group_by=as_list(options.get("group_by", ())),
            emits=options.get("emits"),
            large_results=as_list(options.get("large_results", ())),
            keeps_objects=keeps_objects,
            sort_memory=options.get("sort_memory", cls.sort_memory),
        )
        if isinstance(table, tables.Rows) and table.is_shapeless:
            job.is_shapeless = True
            job.keep, job.group_by = list(map(str, job.keep)), list(map(str, job.group_by))
            table.names = list(dict.fromkeys(map(str, [*job.keep, *job.group_by])))
            return job
        args, order_by = options.get("args"), options.get("order_by")
        job.args = None if args is None else as_list(args)
        job.order_by = None if order_by is None else as_list(order_by)
        job.types = options.get("types")
        job.large_args = as_list(options.get("large_args", ()))
        return job


@dataclass
class OutputColumns:
    types: str | None


@dataclass
class Adapter:
    request: str


@dataclass
class Transfer:
    parameters: list[tuple[str, str]] = field(repr=False)
    connection_name: str | None
    connection: Connection | None

    @classmethod
    def of(cls, parameters: Mapping[str, str] | None, at: str | Connection | None) -> Transfer:
        pairs = list((parameters or {}).items())
        return cls(pairs, at, None) if isinstance(at, str) else cls(pairs, None, at)


@dataclass
class Import:
    subselect: str | None
    transfer: Transfer


@dataclass
class Export:
    columns: Sequence[str]
    truncate: bool
    replace: bool
    created_by: str | None
    transfer: Transfer


Hook = OutputColumns | Adapter | Import | Export


def resolve(script: Script) -> tuple[str, str | None]:
    """The text of a statement and where it is from, or else a name and None."""
    if isinstance(script, str) and _STATEMENT.search(script):
        return script, "the script's text"
    if isinstance(script, str) and not script.lower().endswith(".sql"):
        return script, None
    return _native.read_sql(script), os.fspath(script)


def sources_by_name(scripts: Mapping[str, str] | Iterable[Script]) -> dict[str, str]:
    """A script with a schema goes by both of its names, unless another has the same short one."""
    if isinstance(scripts, Mapping):
        return dict(scripts)
    sources: dict[str, str] = {}
    short: dict[str, list[str]] = {}
    for script in [scripts] if isinstance(scripts, str | os.PathLike) else scripts:
        text, origin = resolve(script)
        if origin is None:
            raise UsageError(f"scripts=: {text!r} is no CREATE SCRIPT statement and no .sql file")
        for schema, name, body in _native.parse_scripts(text, origin):
            full_name = f"{schema}.{name}" if schema else name
            if full_name in sources:
                raise UsageError(f"scripts= defines {full_name!r} more than once")
            sources[full_name] = body
            short.setdefault(name, []).append(body)
    return {name: bodies[0] for name, bodies in short.items() if len(bodies) == 1} | sources


def _words(command: Path | Sequence[Path]) -> list[str]:
    if isinstance(command, str):
        return shlex.split(command)
    return [os.fspath(word) for word in ([command] if isinstance(command, os.PathLike) else command)]


def _duration(option: str, seconds: float | None) -> timedelta | None:
    if seconds is not None and not seconds > 0:
        raise UsageError(f"{option}= needs to be more than 0 seconds")
    return None if seconds is None else timedelta(seconds=min(seconds, 1e9))


def _show(script: str, text: str) -> None:
    """Writes what a script printed, so that nothing in it can steer a terminal."""
    lines = (f"[{script}] {line}" for line in text.removesuffix("\n").split("\n"))
    inert = (_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line) for line in lines)
    print("\n".join(inert), file=sys.stderr)
