"""Arrow's integration streams cross between the Rust side and the Python runner.

An echo alone would hide a mistake that an encoder and its decoder share. So each direction is also
compared by itself with pyarrow's reading of the file.
"""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from programs import ECHO_FILE, PATIENCE_SECONDS, execute

from udf_runner.call import Batch, DataSchema
from udf_runner.connection import Connection

STREAMS = sorted((Path(os.environ["UDF_TEST_DATA"]) / "arrow").iterdir())
assert STREAMS, "there are no Arrow streams"

pytestmark = [
    pytest.mark.parametrize("stream", STREAMS, ids=lambda path: path.stem),
    # A small window makes both ends cut their batches, at rows that are not on a byte of the bitmaps.
    pytest.mark.parametrize("window", ["1", "300", "1000000"]),
]


def unpack_field(field):
    """The field as the wire has it: no dictionaries, and extension types as metadata."""
    type_, metadata = field.type, field.metadata or {}
    if isinstance(type_, pa.BaseExtensionType):
        metadata |= {b"ARROW:extension:name": type_.extension_name, b"ARROW:extension:metadata": b""}
        type_ = type_.storage_type
    if pa.types.is_dictionary(type_):
        type_ = type_.value_type
    if pa.types.is_list(type_):
        type_ = pa.list_(unpack_field(type_.value_field))
    if pa.types.is_struct(type_):
        type_ = pa.struct([unpack_field(child) for child in type_])
    return pa.field(field.name, type_, field.nullable, metadata)


def unpack_column(column, type_):
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    return pa.array(column.to_pylist(), type_) if pa.types.is_dictionary(column.type) else column


def read(data):
    reader = pa.ipc.open_stream(data)
    schema = pa.schema([unpack_field(field) for field in reader.schema])
    batches = [
        pa.record_batch(list(map(unpack_column, each.columns, schema.types)), schema) for each in reader
    ]
    return pa.Table.from_batches(batches, schema)


def assert_same(actual, expected):
    actual.validate(full=True)
    assert actual.schema.equals(expected.schema, check_metadata=True)
    assert actual.equals(expected)


def exchange(handler, stream, window, folder):
    """Has the Rust side send the stream to `handler`, and gives what it decodes of the answer."""
    path = folder / "socket"
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener, ThreadPoolExecutor() as threads:
        listener.settimeout(PATIENCE_SECONDS)
        serving = threads.submit(lambda: Connection(listener.accept()[0], {"echo_stream": handler}).serve())
        output = execute(ECHO_FILE, path, window, stdin=stream.read_bytes()).stdout
        serving.result()
    return read(output)


def receive_table(call):
    schema = call.start_input().fields
    return pa.Table.from_batches([batch.rows for batch in iter(call.receive, None)], schema)


def test_python_decodes_what_rust_encodes(stream, window, tmp_path):
    received = []

    def keep(call):
        received.append(receive_table(call))
        call.start_output(DataSchema(pa.schema([("unused", pa.null())])))

    exchange(keep, stream, window, tmp_path)
    assert_same(received[0], read(stream.read_bytes()))


def test_rust_decodes_what_python_encodes(stream, window, tmp_path):
    table = read(stream.read_bytes())

    def send_the_file(call):
        receive_table(call)
        call.start_output(DataSchema(table.schema))
        for rows in table.to_batches():
            call.send(Batch(rows))

    assert_same(exchange(send_the_file, stream, window, tmp_path), table)


def test_the_runner_process_echoes(stream, window, socket_path):
    data = stream.read_bytes()
    assert_same(read(execute(ECHO_FILE, socket_path, window, stdin=data).stdout), read(data))
