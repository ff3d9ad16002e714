"""The calls that the DB may open."""

import json
from typing import Any

import pyarrow as pa

from .call import Call
from .columns import Column, arrow_type, declaration
from .connection import Handler
from .errors import UdfError, failing_as
from .run import Run, check_input
from .scripts import SCRIPTS, Script


def run(call: Call) -> None:
    script = _find_script(call)
    with failing_as("invalid_payload", "call_metadata"):
        session = json.loads(_metadata(call, "call_metadata"))
        if (session["input_iter_type"], session["output_iter_type"]) != script.shape:
            raise ValueError(f"the script's iteration types are {script.shape}")
    with failing_as("invalid_payload", "column_metadata"):
        columns = json.loads(_metadata(call, "column_metadata"))
        inputs, outputs = _types(columns["input_columns"]), _types(columns["output_columns"])
        if inputs != _types(script.inputs or columns["input_columns"]):
            raise ValueError("the input columns are not the script's")
        if outputs != _types(script.outputs or columns["input_columns"]):
            raise ValueError("the output columns are not the script's")

    schema = call.start_input()
    if schema is None:
        return
    check_input(schema, inputs)
    fields = [pa.field(each["name"], arrow_type(each)) for each in script.outputs or []]
    with failing_as("script_error", script.body.__name__):
        script.body(Run(call, schema, fields or list(schema.fields)[2:]))


def default_output_columns(call: Call) -> dict[str, str]:
    script = _find_script(call)
    with failing_as("invalid_payload", "column_metadata"):
        columns = script.outputs or json.loads(_metadata(call, "column_metadata"))["input_columns"]
        return {"default_output_columns_result": ", ".join(map(declaration, columns))}


def describe(_: Call) -> dict[str, str]:
    scripts: list[dict[str, Any]] = [
        {
            "name": name,
            "description": script.body.__doc__,
            "input_iter_type": script.shape[0],
            "output_iter_type": script.shape[1],
            "input_columns": script.inputs,
            "output_columns": script.outputs,
        }
        for name, script in SCRIPTS.items()
    ]
    return {"script_list": json.dumps({"scripts": scripts})}


def echo_stream(call: Call) -> None:
    if schema := call.start_input():
        call.start_output(schema)
        while batch := call.receive():
            call.send(batch)


HANDLERS: dict[str, Handler] = {
    "Run": run,
    "default_output_columns": default_output_columns,
    "describe": describe,
    "echo_stream": echo_stream,
}


def _metadata(call: Call, name: str) -> str:
    value = call.metadata.get(name)
    if value is None:
        raise UdfError("invalid_payload", f"{name} is missing, or is not a string")
    return value


def _find_script(call: Call) -> Script:
    name = _metadata(call, "script_name")
    if name.lower() not in SCRIPTS:
        raise UdfError("unknown_script", f"there is no script {name!r}")
    return SCRIPTS[name.lower()]


def _types(columns: list[Column]) -> list[pa.DataType]:
    return [arrow_type(column) for column in columns]
