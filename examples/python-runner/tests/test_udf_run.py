"""The `udf` command plays the DB for the runner."""

import csv
import io
import json
import shlex
import stat

import pyarrow as pa
import pytest
from programs import RUNNER, UDF, execute


@pytest.fixture
def connect(socket_path):
    return ["--connect", f"unix:{socket_path}"]


@pytest.fixture(params=["--connect", "--runner"])
def runner(request, connect):
    return connect if request.param == "--connect" else ["--runner", shlex.join(RUNNER)]


def run(runner, arguments, text):
    """The rows of output, without the header."""
    output = execute(UDF, "run", *shlex.split(arguments), *runner, stdin=text.encode()).stdout
    return list(csv.reader(io.StringIO(output.decode())))[1:]


@pytest.mark.parametrize(
    ("arguments", "text", "expected"),
    [
        ("add", "a,b\n1,2.5\n,4\n", [["3.5"], [""]]),
        (
            "split_words --args t --keep k",
            "k,t\na,one  two\nb,\nc,drei\u2003vier\n",
            [["a", "one"], ["a", "two"], ["c", "drei"], ["c", "vier"]],
        ),
        (
            "total --group-by g",
            "g,x\na,999999999999999999\nb,\na,999999999999999999\na,\n",
            [["a", "1999999999999999998"], ["b", ""]],
        ),
        (
            "share --group-by g",
            "g,x\na,1\nb,0\na,\na,3\n",
            [["a", "1.0", "0.25"], ["a", "", ""], ["a", "3.0", "0.75"], ["b", "0.0", ""]],
        ),
    ],
    ids=["scalar returns", "scalar emits", "set returns", "set emits"],
)
def test_each_shape(runner, arguments, text, expected):
    assert run(runner, arguments, text) == expected


def test_scripts_of_one_number(connect):
    assert run(connect, "checked_sqrt", 'x\n6.25\n""\n') == [["2.5"], [""]]
    assert run(connect, "sleep", 'x\n0.01\n""\n') == [["0.01"], [""]]


def test_empty_input(connect):
    assert run(connect, "add", "a,b\n") == []


@pytest.mark.parametrize(
    ("script", "cause"), [("checked_sqrt", b"-4.0 is negative"), ("panic", b"ZeroDivisionError")]
)
def test_a_failing_script_names_its_cause(connect, script, cause):
    message = execute(UDF, "run", script, *connect, stdin=b"x\n-4\n", status=1).stderr
    assert cause in message
    assert b"script_error" in message


def test_share_seeks_in_groups_that_span_batches(connect):
    sizes = {"a": 2**18, "b": 2, "c": 2**18}
    text = "g,x\n" + "".join(f"{group},3\n" * size for group, size in sizes.items())
    rows = run(connect, "share --group-by g", text)
    expected = [(group, 1 / size) for group, size in sizes.items() for _ in range(size)]
    assert [(group, float(share)) for group, _, share in rows] == expected


def test_input_and_output_outgrow_their_windows(connect):
    rows = [[str(number), f"{number:01000}"] for number in range(40_000)]
    assert run(connect, "echo", "n,text\n" + "".join(f"{n},{text}\n" for n, text in rows)) == rows


def test_echo_of_each_type_is_that_of_the_rust_runner(connect):
    values = {
        "BOOLEAN": "true",
        "DECIMAL(9,2)": "-1.25",
        "DECIMAL(18,0)": "7",
        "DECIMAL(36,10)": "12345678901234567890.5",
        "DOUBLE": "1e23",
        "CHAR(4) ASCII": "ab",
        "VARCHAR(9)": "Grüße",
        "DATE": "0001-01-01",
        **{f"TIMESTAMP({digits})": "2024-03-25 14:30:00" for digits in (0, 1, 3, 4, 6, 7, 9)},
        "TIMESTAMP WITH LOCAL TIME ZONE": "2024-03-25 14:30:00.125",
        "INTERVAL YEAR TO MONTH": "2-6",
        "INTERVAL YEAR(9) TO MONTH": "999999999-11",
        "INTERVAL DAY TO SECOND": "1 02:30:00",
        "HASHTYPE(16 BIT)": "beef",
        "GEOMETRY(4326)": "POINT (1 2)",
    }
    names = [f"c{index}" for index in range(len(values))]
    text = "\n".join(",".join(row) for row in (names, values.values(), ["NULL"] * len(names)))
    types = ", ".join(f"{name} {type_}" for name, type_ in zip(names, values, strict=True))
    command = [UDF, "run", "echo", "--types", types, "--format", "arrows"]
    python, rust = (
        pa.ipc.open_stream(execute(*command, *options, stdin=text.encode()).stdout).read_all()
        for options in (connect, [])
    )
    assert python.shape == (2, len(values))
    assert python.equals(rust, check_metadata=True)


def test_callbacks(connect, tmp_path):
    connections, scripts = tmp_path / "connections.json", tmp_path / "scripts.sql"
    connections.write_text(json.dumps({"ftp": {"address": "ftp://files.example.com", "user": "loader"}}))
    scripts.write_text("CREATE PYTHON3 SCALAR SCRIPT one() RETURNS INT AS\nreturn 1\n/\n")

    granted = [*connect, "--connections", connections, "--allow-connection", "ftp"]
    assert run(granted, "connection_user", "name\nftp\nftp\n") == [["loader"], ["loader"]]
    granted = [*connect, "--scripts", scripts, "--allow-script", "one"]
    assert run(granted, "script_source", "name\none\n") == [["return 1\n"]]

    denial = execute(UDF, "run", "connection_user", *connect, stdin=b"name\nftp\n", status=1)
    assert b"permission_denied" in denial.stderr


def test_the_signatures_are_those_of_the_rust_runner(connect):
    def signatures(*options):
        lines = execute(UDF, "list", "--sql", *options).stdout.splitlines()
        return {line for line in lines if line.startswith(b"CREATE")}

    python = signatures(*connect)
    assert len(python) == 10
    assert python <= signatures()


def test_the_socket_is_private(socket_path):
    assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600


def test_a_path_in_use_is_left_alone(socket_path):
    assert b"cannot listen" in execute(*RUNNER, "--listen", f"unix:{socket_path}", status=1).stderr
    assert socket_path.is_socket()
