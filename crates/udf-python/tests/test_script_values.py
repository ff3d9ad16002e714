"""Each of Exasol's types, into a script and out of it."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from udf_python import DataError

UTC = timezone.utc
VALUES = {
    "BOOLEAN": [True, False],
    "DECIMAL(9,0)": [999_999_999, -999_999_999],
    "DECIMAL(18,0)": [9_007_199_254_740_993, 1 - 10**18],
    "DECIMAL(36,0)": [10**36 - 1, 1 - 10**36, 2**63, 0],
    "DECIMAL(4,4)": [Decimal("-0.0001"), Decimal("0.9999")],
    "DECIMAL(18,9)": [Decimal("1E-9"), Decimal("0E-9"), Decimal("-999999999.999999999")],
    "DECIMAL(36,18)": [Decimal("9" * 18 + "." + "9" * 18)],
    "DOUBLE": [1.5, 5e-324, -1.7976931348623157e308],
    "CHAR(3) ASCII": ["abc"],
    "VARCHAR(300)": ["a\0b", "\N{SNOWMAN}\N{PILE OF POO}" * 150],
    "DATE": [date.min, date.max, date(1969, 12, 31)],
    "TIMESTAMP(0)": [datetime.min, datetime(9999, 12, 31, 23, 59, 59)],
    "TIMESTAMP": [datetime(1969, 12, 31, 23, 59, 59, 999_000)],
    "TIMESTAMP(6)": [datetime.min, datetime.max],
    "TIMESTAMP(9)": [datetime(1900, 2, 3, 4, 5, 6, 7)],
    "TIMESTAMP(6) WITH LOCAL TIME ZONE": [datetime.max.replace(tzinfo=UTC), datetime(1960, 1, 1, tzinfo=UTC)],
    "INTERVAL YEAR(2) TO MONTH": [1199, -1],
    "INTERVAL YEAR(9) TO MONTH": [11_999_999_999],
    "INTERVAL DAY(9) TO SECOND(6)": [timedelta.max, timedelta.min, timedelta(microseconds=-1)],
    "INTERVAL DAY TO SECOND": [timedelta(days=100, milliseconds=-1), timedelta(days=-99, hours=-23)],
    "HASHTYPE(3 BYTE)": [b"\0\xff\x10"],
    "GEOMETRY(4326)": ["POINT (1 2.5)", "LINESTRING (0 0, 1 1)"],
}


def giving(sql_type, expression):
    return f"""CREATE PYTHON3 SCALAR SCRIPT given(x INT) EMITS (y {sql_type}) AS
from datetime import *
from decimal import Decimal
import enum
def run(ctx): ctx.emit({expression})"""


@pytest.mark.parametrize("sql_type", VALUES)
def test_a_value_arrives_in_its_class_and_comes_back(runner, sql_type):
    echo = f"""CREATE PYTHON3 SCALAR SCRIPT echo(x {sql_type}) EMITS (x {sql_type}, seen VARCHAR(9999)) AS
def run(ctx):
    assert ctx.x is None or type(ctx.x) is exa.meta.input_columns[0].type
    ctx.emit(ctx.x, repr(ctx.x))"""
    values = [*VALUES[sql_type], None]
    assert runner.run(echo, [(value,) for value in values]) == [(value, repr(value)) for value in values]


@pytest.mark.parametrize(
    ("sql_type", "arrow_type", "attribute"),
    [
        ("TIMESTAMP(9)", pa.timestamp("ns"), "nanosecond"),
        ("INTERVAL DAY(9) TO SECOND(9)", pa.duration("ns"), "nanoseconds"),
    ],
)
def test_nanoseconds_survive_pythons_microseconds(runner, sql_type, arrow_type, attribute):
    echo = f"""CREATE PYTHON3 SCALAR SCRIPT echo(x {sql_type}) EMITS (x {sql_type}, rest INT) AS
def run(ctx): ctx.emit(ctx.x, ctx.x.{attribute})"""
    nanos = [1_234_567_891, -1]
    result = runner.run(echo, pa.table({"x": pa.array(nanos, arrow_type)}))
    assert result["rest"].to_pylist() == [891, 999]
    if sql_type.startswith("TIMESTAMP"):
        assert result["x"].cast(pa.int64()).to_pylist() == nanos
    else:
        assert [getattr(span, "value", None) or span.nanoseconds for span in result["x"].to_pylist()] == nanos


@pytest.mark.parametrize(
    ("sql_type", "expression", "expected"),
    [
        ("DOUBLE", "3", 3.0),
        ("DOUBLE", "Decimal(1) / 3", 1 / 3),
        ("DOUBLE", "float('nan')", None),
        ("INT", "3.0", 3),
        ("INT", "Decimal('1.2E+3')", 1200),
        ("INT", "Decimal('NaN')", None),
        ("INT", "enum.IntEnum('Kind', 'A B').B", 2),
        ("DECIMAL(5,2)", "0.1", Decimal("0.10")),
        ("DECIMAL(5,2)", "7", Decimal("7.00")),
        ("DECIMAL(5,2)", "Decimal('1.50000')", Decimal("1.50")),
        ("VARCHAR(3)", "''", None),
        ("HASHTYPE(2 BYTE)", "'00ff'", b"\0\xff"),
        ("HASHTYPE(2 BYTE)", "bytearray(2)", b"\0\0"),
        ("INTERVAL YEAR TO MONTH", "'1-6'", 18),
        ("GEOMETRY", "b'\\1\\1\\0\\0\\0' + bytes(16)", "POINT (0 0)"),
        (
            "TIMESTAMP WITH LOCAL TIME ZONE",
            "datetime(2020, 1, 1, tzinfo=timezone(timedelta(hours=2)))",
            datetime(2019, 12, 31, 22, tzinfo=UTC),
        ),
    ],
)
def test_a_result_of_another_class_converts_without_loss(runner, sql_type, expression, expected):
    assert runner.run(giving(sql_type, expression), [(0,)]) == [(expected,)]


def test_the_scalars_of_numpy_and_pandas_are_values(runner):
    script = """CREATE PYTHON3 SCALAR SCRIPT scalars(x INT)
EMITS (a BIGINT, b DOUBLE, c BOOLEAN, d TIMESTAMP(9)) AS
import numpy as np, pandas as pd
def run(ctx):
    ctx.emit(np.uint64(2**64 - 1), np.float32(0.5), np.True_, np.datetime64(-1, "ns"))
    ctx.emit(np.int8(-1), np.float64(0.25), np.False_, pd.Timestamp(1001))
    ctx.emit(pd.NA, np.nan, pd.NA, pd.NaT)
    ctx.emit(np.nan, pd.NA, None, np.datetime64("NaT"))"""
    result = runner.run(script, pa.table({"x": [0]}))
    assert [*(result[name].to_pylist() for name in "abc"), result["d"].cast(pa.int64()).to_pylist()] == [
        [2**64 - 1, -1, None, None],
        [0.5, 0.25, None, None],
        [True, False, None, None],
        [-1, 1001, None, None],
    ]


@pytest.mark.parametrize(
    ("sql_type", "expression", "reason"),
    [
        ("DECIMAL(9,0)", "2_147_483_648", "out of range"),
        ("DECIMAL(9,0)", "-10**9", "out of range"),
        ("DECIMAL(19,0)", "10**19", "out of range"),
        ("BIGINT", "10**36", "out of range"),
        ("BIGINT", "10**5000", "out of range"),
        ("DECIMAL(3,2)", "Decimal(10)", "out of range"),
        ("DECIMAL(3,2)", "Decimal('Infinity')", "Infinity"),
        ("DECIMAL(3,2)", "Decimal('0.125')", "more fractional digits"),
        ("INT", "1.5", "more fractional digits"),
        ("INT", "True", "type bool"),
        ("INT", "'1'", "type str"),
        ("DOUBLE", "float('inf')", "finite"),
        ("DOUBLE", "2**53 + 1", "9007199254740993"),
        ("BOOLEAN", "1", "type int"),
        ("VARCHAR(2)", "'abc'", "abc"),
        ("VARCHAR(2) ASCII", "'\\xe9'", "ASCII"),
        ("VARCHAR(2)", "'\\ud800'", "surrogate"),
        ("VARCHAR(2)", "1", "type int"),
        ("DATE", "datetime(2020, 1, 1)", "type datetime.datetime"),
        ("TIMESTAMP", "datetime(2020, 1, 1, tzinfo=timezone.utc)", "time zone"),
        ("TIMESTAMP(9)", "datetime(2300, 1, 1)", "2262"),
        (
            "TIMESTAMP WITH LOCAL TIME ZONE",
            "datetime.min.replace(tzinfo=timezone(timedelta(hours=1)))",
            "0001",
        ),
        ("INTERVAL DAY TO SECOND", "timedelta(days=100)", "out of range"),
        ("INTERVAL DAY TO SECOND", "timedelta(microseconds=1)", "more fractional digits"),
        ("INTERVAL YEAR TO MONTH", "-1200", "out of range"),
        ("HASHTYPE(2 BYTE)", "b'abc'", "3 bytes"),
        ("GEOMETRY", "'POINT (1)'", "POINT"),
    ],
)
def test_a_result_that_does_not_fit_names_its_column_and_line(runner, sql_type, expression, reason):
    with pytest.raises(DataError, match=f'column "y" .*{reason}') as caught:
        runner.run(giving(sql_type, expression), [(0,)])
    assert "line 4, in run" in str(caught.value)


@pytest.mark.parametrize("year", [1, 1969, 2020, 9999])
@pytest.mark.parametrize(("sql_type", "kept"), [("TIMESTAMP", 123_000), ("TIMESTAMP(0)", 0)])
def test_a_datetime_keeps_the_digits_of_its_column(runner, year, sql_type, kept):
    script = giving(sql_type, f"datetime({year}, 12, 31, 23, 59, 59, 123_999)")
    assert runner.run(script, [(1,)]) == [(datetime(year, 12, 31, 23, 59, 59, kept),)]
