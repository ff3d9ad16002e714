"""Each kind of table goes in, and the same kind comes out."""

import sqlite3
from collections import namedtuple
from datetime import date, datetime, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from udf_python import DataError, Stream, UsageError

DOUBLE = "CREATE PYTHON3 SCALAR SCRIPT twice(x INT) RETURNS INT AS\ndef run(ctx): return ctx.x and 2 * ctx.x"
REPEAT = """CREATE PYTHON3 SCALAR SCRIPT copies(n INT) EMITS (i INT) AS
def run(ctx):
    for i in range(ctx.n): ctx.emit(i)"""
BEYOND_FLOATS = 2**53 + 1


def test_tuples_lists_and_generators_give_tuples(runner):
    for rows in ([(1,), (None,)], [[1], [None]], iter([(1,), (None,)])):
        assert runner.run(DOUBLE, rows) == [(2,), (None,)]


def test_dicts_give_dicts_whatever_the_order_of_their_keys(runner):
    rows = [{"id": "a", "x": 1}, {"x": 2, "id": "b"}]
    assert runner.run(DOUBLE, rows, args="x", keep="id") == [{"id": "a", "twice": 2}, {"id": "b", "twice": 4}]


def test_a_dict_of_columns_gives_one(runner):
    assert runner.run(DOUBLE, {"x": [1, 2]}, keep="x") == {"x": [1, 2], "twice": [2, 4]}


def test_named_tuples_and_cursors_name_their_columns(runner):
    row = namedtuple("row", "other x")
    assert runner.run(DOUBLE, [row(0, 4)], args="x") == [(8,)]
    cursor = sqlite3.connect(":memory:").execute("SELECT 0 AS other, 4 AS x")
    assert runner.run(DOUBLE, cursor, args="X") == [(8,)]


def test_a_generator_may_refill_one_list(runner):
    def rows():
        row = [0]
        for row[0] in range(2000):
            yield row

    assert runner.run(DOUBLE, rows()) == [(2 * x,) for x in range(2000)]


def test_kept_objects_are_the_same_objects_beside_their_own_results(runner):
    rows = [(object(), "", n % 3) for n in range(100_000)]
    expected = [(kept, "", i) for kept, _, n in rows for i in range(n)]
    assert runner.run(REPEAT, iter(rows), args=2, keep=[0, 1]) == expected


def test_pyarrow_keeps_any_column_as_it_is(runner):
    table = pa.table({"tags": [["a"], None, []], "id": pa.array([1, 2, 3], pa.int8()), "n": [0, 1, 3]})
    expected = table.select(["tags", "id"]).take([1, 2, 2, 2]).append_column("i", [[0, 0, 1, 2]])
    assert runner.run(REPEAT, table, args="n", keep=["tags", "id"]) == expected
    batch = runner.run(REPEAT, table.to_batches()[0], args="n", keep=["tags", "id"])
    assert batch == expected.combine_chunks().to_batches()[0]


def test_a_reader_gives_a_reader_that_reads_as_it_is_read(runner):
    schema, taken = pa.schema({"x": pa.int64()}), []
    batches = (taken.append(x) or pa.record_batch([[x]], schema) for x in range(3))
    output = runner.run(DOUBLE, pa.RecordBatchReader.from_batches(schema, batches))
    assert (type(output), taken) == (pa.RecordBatchReader, [])
    assert output.read_all().to_pydict() == {"twice": [0, 2, 4]}


def test_pandas_stays_exact_and_keeps_its_dtypes(runner):
    frame = pd.DataFrame(
        {"x": pd.array([BEYOND_FLOATS, None], "Int64"), "kind": pd.Categorical(["", "b"]), "any": [{}, 1j]},
        index=[7, 7],
    )
    expected = frame[["kind", "any"]].reset_index(drop=True)
    expected["twice"] = pd.array([2 * BEYOND_FLOATS, None], "Int64")
    pd.testing.assert_frame_equal(runner.run(DOUBLE, frame, args="x", keep=["kind", "any"]), expected)


def test_a_long_pandas_frame_is_read_whole(runner):
    frame = pd.DataFrame({"x": range(100_000)})
    output = runner.run(DOUBLE, frame, keep="x")
    assert (output.x.tolist(), output.twice.tolist()) == (list(range(100_000)), list(range(0, 200_000, 2)))


def test_polars(runner):
    frame = pl.DataFrame({"name": ["a", "b"], "x": [BEYOND_FLOATS, None]})
    output = runner.run(DOUBLE, frame, args="x", keep="name")
    assert output.equals(pl.DataFrame({"name": ["a", "b"], "twice": [2 * BEYOND_FLOATS, None]}))


def test_polars_keeps_long_text_lists_and_categories(runner):
    text = pl.format("a text too long for a view {}", "x")
    frame = pl.DataFrame({"x": range(100_000)}).with_columns(
        text=text,
        texts=pl.concat_list(text),
        record=pl.struct(text),
        kind=(pl.col("x") % 3).cast(str).cast(pl.Categorical),
    )
    assert runner.run(DOUBLE, frame, args="x", keep=frame.columns).drop("twice").equals(frame)


def test_a_duckdb_relation_gives_one_of_the_same_connection(runner):
    relation = duckdb.connect().sql("SELECT range AS x FROM range(100000)")
    output = runner.run(DOUBLE, relation, keep="x")
    assert output.max("twice").fetchall() == [(199_998,)]
    assert output.join(relation, "x").count("*").fetchall() == [(100_000,)]
    other = runner.run(DOUBLE, relation.project("-x"))
    assert output.project("twice").union(other).aggregate("min(twice), max(twice)").fetchall() == [
        (-199_998, 199_998)
    ]


def test_streams_feed_each_other_and_any_library(runner):
    def quadrupled():
        return runner.run(DOUBLE, runner.stream(DOUBLE, [(x,) for x in range(1000)]))

    expected = list(range(0, 4000, 4))
    assert isinstance(quadrupled(), Stream)
    assert [x for (x,) in quadrupled()] == expected
    assert pa.table(quadrupled())["twice"].to_pylist() == expected
    assert pl.DataFrame(quadrupled())["twice"].to_list() == expected
    assert duckdb.from_arrow(quadrupled()).sum("twice").fetchall() == [(sum(expected),)]


def test_a_stream_refuses_a_second_reader(runner):
    output = runner.stream(DOUBLE, [(1,)])
    assert list(output) == [(2,)]
    for read in (list, pa.table):
        with pytest.raises(UsageError, match="only once"):
            read(output)


def test_a_repeated_name_is_numbered(examples):
    assert examples.run("echo", [{"a": 1}], keep="a") == [{"a": 1, "a_2": 1}]
    assert examples.run("echo", pa.table({"a": [1]}), keep="a").column_names == ["a", "a_2"]


def test_dynamic_input_takes_its_types_from_the_values(examples):
    moment = datetime(2024, 2, 29, 1, 2, 3, 456789)
    row = (
        True,
        10**30,
        0.5,
        Decimal("1.25"),
        "é",
        date(1, 1, 1),
        moment,
        moment.replace(tzinfo=timezone.utc),
    )
    assert examples.run("echo", [(None,) * len(row)] * 2000 + [row])[-1] == row


def test_an_iterator_whose_first_rows_mislead_fails_until_its_type_is_given(examples):
    rows = [(None,)] * 2000 + [(5,)]
    with pytest.raises(DataError, match='column "0"'):
        examples.run("echo", iter(rows))
    assert examples.run("echo", iter(rows), columns=["n"], types="n INT") == rows


def test_a_column_of_more_than_two_gibibytes_is_cut_up(runner):
    lengths = "CREATE PYTHON3 SET SCRIPT f(s VARCHAR(2000000)) RETURNS INT AS\n" + (
        "def run(ctx): return sum(len(ctx.s) for _ in iter(ctx.next, False)) + 2_000_000"
    )
    views = pa.array(["x" * 2_000_000], pa.string_view())
    table = pa.table({"s": pa.concat_arrays([views] * 1100)})
    assert runner.run(lengths, table).to_pylist() == [{"f": 2_200_000_000}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2], r"row 1 is of the type int; a row is a tuple"),
        (["a"], r"row 1 is of the type str"),
        ([(1,), (1, 2)], r"row 2 has 2 values, not 1"),
        ([{"x": 1}, {"y": 1}], r"row 2 lacks the key 'x'"),
        ([{"x": 1}, {"x": 1, "y": 1}], r"row 2 has the key 'y'"),
        ([{"x": 1}, (1,)], r"row 2 is no mapping"),
        ({"x": [1], "y": []}, r"same length"),
        (pd.DataFrame({"x": [7, 8]}).to_dict(), r"column 'x' is of the type dict"),
        ({"x": {7, 8}}, r"column 'x' is of the type set"),
        ({"x": 7}, r"column 'x' is of the type int"),
        ([{"x": "one"}], r'column "x"'),
        ([{"x": 10**18}], r'column "x".*out of range'),
        (pa.table({"x": [0.0] * 40_000 + [0.5]}), r'row 40001: column "x"'),
        (pa.table({"x": [[1]]}), r'column "x"'),
        (pd.DataFrame({"x": [1j]}), r'column "x"'),
    ],
)
def test_bad_data_is_refused_by_its_place(runner, data, message):
    with pytest.raises(DataError, match=message):
        runner.run(DOUBLE, data)


@pytest.mark.parametrize("data", ["sales.csv", 7, pa.chunked_array([[1]]), pl.Series([1])])
def test_what_is_no_table_is_refused(runner, data):
    with pytest.raises(TypeError, match="table"):
        runner.run(DOUBLE, data)
