"""`ctx.get_batch` and `ctx.emit_batch`, with pyarrow, Polars, NumPy and DuckDB."""

import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from textwrap import dedent, indent

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from test_frames import COLUMNS, NULLS, VALUES, numbers
from test_frames import script as plain_script
from test_frames_dtypes import BIG, Refused, outcomes

from udf_python import UdfError, run, stream

MANUAL = Path(__file__).parents[3] / "docs" / "python-batches.md"
LIBRARIES = {"pa": "pyarrow", "pc": "pyarrow.compute", "pl": "polars", "np": "numpy", "duckdb": "duckdb"}


def script(head, body):
    """A script whose `run` is `body`, with the libraries that it names."""
    imports = [f"import {name} as {alias}\n" for alias, name in LIBRARIES.items() if f"{alias}." in body]
    return plain_script(head, "".join(imports) + "def run(ctx):\n" + indent(dedent(body), "    "))


@pytest.mark.parametrize("kind", ["SCALAR", "SET"])
@pytest.mark.parametrize(
    "columns",
    [
        "batch",
        "*batch",
        "pa.record_batch(batch)",
        "pa.table(batch)",
        "*map(np.asarray, batch)",
        "*map(list, batch)",
        "batch.to_pandas()",
        "{column.name: pa.array(column) for column in batch}",
        "pl.DataFrame(batch)",
    ],
)
def test_every_type_survives_each_library(kind, columns):
    echo = script(
        f"{kind} ({COLUMNS}) EMITS ({COLUMNS})", f"batch = ctx.get_batch(); ctx.emit_batch({columns})"
    )
    assert run(echo, [VALUES, NULLS, VALUES]) == [VALUES, NULLS, VALUES]


@pytest.mark.parametrize(
    "result",
    [
        "pc.multiply(pa.array(batch.x), 2)",
        "pl.Series(batch['x']) * 2",
        "pl.DataFrame(batch).select(pl.col('x') * 2)",
        "np.multiply(batch[0], 2)",
        "batch.to_pandas().x * 2",
        "[2 * x for x in batch[-1]]",
        "duckdb.from_arrow(pa.table(batch)).select('x * 2')",
    ],
)
def test_a_returned_column_lines_up_with_its_rows(result):
    double = script("SCALAR (x INT) RETURNS INT", f"batch = ctx.get_batch(); return {result}")
    doubled = run(double, pa.table({"x": range(200_000)}), keep="x")
    assert doubled.column(1).to_pylist() == [2 * x for x in range(200_000)]
    assert doubled.column(0).to_pylist() == list(range(200_000))


def test_the_types_that_libraries_see():
    body = """
        batch = ctx.get_batch()
        for column, field in zip(batch, pa.schema(batch)):
            ctx.emit(str(field.type), str(np.asarray(column).dtype))
    """
    types = {
        "DECIMAL(9,0)": (1, "int64", "int64"),
        "DECIMAL(18,0)": (None, "int64", "object"),
        "DECIMAL(9,2)": (1, "decimal128(9, 2)", "object"),
        "DOUBLE": (None, "double", "float64"),
        "BOOLEAN": (True, "bool", "bool"),
        "DATE": (None, "date32[day]", "datetime64[D]"),
        "TIMESTAMP": (None, "timestamp[ms]", "datetime64[ms]"),
        "INTERVAL DAY TO SECOND": (None, "duration[us]", "timedelta64[us]"),
    }
    columns = ", ".join(f"c{position} {sql_type}" for position, sql_type in enumerate(types))
    seen = run(
        script(f"SET ({columns}) EMITS (a CLOB, n CLOB)", body), [[case[0] for case in types.values()]]
    )
    assert seen == [case[1:] for case in types.values()]


def test_libraries_share_one_buffer_which_outlives_its_batch():
    body = """
        batch = ctx.get_batch()
        first = np.asarray(batch.x)
        views = [pa.array(batch.x).to_numpy(), pa.table(batch)['x'].to_numpy(), pl.Series(batch.x).to_numpy()]
        is_shared = all(np.shares_memory(first, view) for view in views)
        del batch, views
        while ctx.get_batch():
            pass
        ctx.emit(is_shared, first.flags.writeable, (first == np.arange(len(first))).all())
    """
    shares = script("SET (x INT) EMITS (shared BOOL, writable BOOL, intact BOOL)", body)
    assert run(shares, numbers(500_000)) == [(True, False, True)]


@pytest.mark.parametrize("column", ["buffer", "pa.array(buffer)"])
def test_a_buffer_may_be_refilled_once_it_is_emitted(column):
    body = f"""
        buffer = np.empty(100_000)
        for value in range(40):
            buffer[:] = value
            ctx.emit_batch({column})
    """
    emitted = run(script("SET (x INT) EMITS (y DOUBLE)", body), pa.table({"x": [1]}))
    assert emitted.column(0).to_numpy().tolist() == [value for value in range(40) for _ in range(100_000)]


@pytest.mark.parametrize(("layout", "offset"), [("string", "int32"), ("large_string", "int64")])
def test_a_buffer_of_text_may_be_refilled_too(layout, offset):
    body = f"""
        text, offsets = bytearray(1), np.array([0, 1], '{offset}')
        array = pa.Array.from_buffers(pa.{layout}(), 1, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
        for text[0] in b'abc':
            ctx.emit_batch(array)
    """
    assert run(script("SET (x INT) EMITS (y CLOB)", body), [(1,)]) == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize(
    "rows",
    ["np.repeat(np.arange(len(batch)), batch.n)", "[2, 1, 2, 2]", "pl.Series([2, 2, 2, 1], dtype=pl.UInt32)"],
)
def test_pass_through_columns_follow_rows(rows):
    body = f"""
        batch = ctx.get_batch()
        rows = {rows}
        ctx.emit_batch(np.asarray(batch.n)[np.asarray(rows)], rows=rows)
    """
    repeat = script("SCALAR (n INT) EMITS (m INT)", body)
    assert run(repeat, [(1, 0), (2, 1), (3, 3)], args=1, keep=0) == [(2, 1), (3, 3), (3, 3), (3, 3)]


def test_rows_count_from_each_small_batch():
    body = """
        batch = ctx.get_batch(3)
        assert ctx.get_batch() is None and 'x' in batch and 'y' not in batch
        ctx.emit_batch([len(batch)], rows=[len(batch) - 1])
    """
    assert run(script("SCALAR (x INT) EMITS (n INT)", body), numbers(7), keep=0) == [(2, 3), (5, 3), (6, 1)]


def test_batches_stay_within_their_groups():
    body = """
        sizes = []
        while batch := ctx.get_batch():
            sizes.append(len(batch))
        ctx.reset()
        ctx.next()
        rest = ctx.get_batch('all')
        ctx.emit(sum(sizes), pc.sum(pa.array(rest.x)).as_py())
    """
    sizes = [2, 300_000, 3]
    table = pa.table({"key": [size for size in sizes for _ in range(size)], "x": [2] * sum(sizes)})
    totals = run(script("SET (x INT) EMITS (n INT, rest INT)", body), table, group_by="key")
    assert totals.to_pylist() == [{"key": size, "n": size, "rest": 2 * size - 2} for size in sorted(sizes)]


def test_a_script_without_arguments_gets_batches_of_its_rows():
    count = script("SCALAR () RETURNS INT", "return range(len(ctx.get_batch()))")
    assert run(count, numbers(3), args=[]) == [(0,), (1,), (2,)]


@pytest.mark.parametrize(
    ("output", "code", "message"),
    [
        ("RETURNS INT", "return [1, 2]", "returned 2 values for a batch of 3 rows"),
        ("RETURNS INT", "return 1", "return a column"),
        ("RETURNS INT", "pass", "return a column"),
        ("RETURNS INT", "return pa.array(['1', '2', '3'])", 'column "f" .* type Utf8'),
        ("RETURNS INT", "return {'a': batch.x, 'b': batch.x}", "gave 2 columns, but its output has 1"),
        ("RETURNS INT", "ctx.emit_batch(batch)", "RETURNS"),
        ("RETURNS INT", "return batch.y", r'no column "y", only \["x"\]'),
        ("RETURNS DATE", "return pa.array([2**31 - 1] * 3, pa.date32())", 'column "f" .*year'),
        ("RETURNS DECIMAL(9,0)", "return np.full(3, 2**31)", 'column "f" .*2147483648'),
        (
            "EMITS (a INT, b INT)",
            "ctx.emit_batch(batch.x, [1])",
            'column "b" has 1 rows, but column "a" has 3',
        ),
        ("EMITS (a INT)", "ctx.emit_batch([1])", "1 rows were emitted for a batch of 3"),
        ("EMITS (a INT)", "ctx.emit(1)", "rows="),
        ("EMITS (a INT)", "ctx.emit_batch([1], rows=[0, 1])", "rows= has 2 items for 1 rows"),
        ("EMITS (a INT)", "ctx.emit_batch(batch); ctx.emit_batch(batch)", "order"),
        *[
            ("EMITS (a INT)", f"ctx.emit_batch([1], rows=[{row}])", "integers from 0 to 2")
            for row in (3, -1, 2**32, 0.5, None, True)
        ],
    ],
)
def test_a_result_that_does_not_fit_is_explained(output, code, message):
    with pytest.raises(UdfError, match=message):
        run(script(f"SCALAR (x INT) {output}", f"batch = ctx.get_batch(); {code}"), numbers(3))


def test_a_set_script_has_no_rows_to_name():
    with pytest.raises(UdfError, match="rows= needs a SCALAR script"):
        run(script("SET (x INT) EMITS (y INT)", "ctx.emit_batch(ctx.get_batch(), rows=[0])"), numbers(1))


@pytest.mark.parametrize(
    ("code", "column"), [("ctx.get_batch()", "blob"), ("ctx.emit_batch(ctx.get_batch(start_col=1))", "copy")]
)
def test_large_values_stay_out_of_batches(code, column):
    large = script("SCALAR (blob CLOB, n INT) EMITS (copy CLOB)", code)
    with pytest.raises(UdfError, match=f'column "{column}" .* row by row'):
        run(large, [(b"x", 1)], large_args=0, large_results=0)


def arrow(values, arrow_type):
    return f"(lambda pa: pa.array({values}, {arrow_type}))(__import__('pyarrow'))"


def polars(arguments):
    return f"(lambda pl: pl.Series({arguments}))(__import__('polars'))"


def raw_strings(offsets, data):
    buffers = f"[None, pa.py_buffer(np.array({offsets}, 'i4')), pa.py_buffer({data!r})]"
    return f"(lambda pa: pa.Array.from_buffers(pa.string(), 2, {buffers}))(__import__('pyarrow'))"


ARROW_CASES = {
    "DECIMAL(18,0)": {
        f"Series([{BIG}, None], dtype='int64[pyarrow]')": [BIG, None],
        "pd.concat([Series([1], dtype='uint8[pyarrow]')] * 2, ignore_index=True)": [1, 1],
        arrow([1, None, 3], "pa.int64()") + "[1:]": [None, 3],
        arrow([1, 1, None], "pa.run_end_encoded(pa.int32(), pa.int64())"): [1, 1, None],
        arrow([None], "pa.null()"): [None],
        polars([None]): [None],
        polars("'v', [1], dtype=pl.Int128"): Refused("outside Arrow's standard"),
        arrow([[1]], "pa.list_(pa.int8())"): Refused("List"),
        arrow([{"a": 1}], "None"): Refused("Struct"),
        arrow("Series(pd.period_range('2024-01', periods=1, freq='M'))", "None"): Refused("pandas.period"),
    },
    "DECIMAL(9,2)": {arrow("[Decimal(1) / 10]", "pa.decimal256(50, 9)"): [Decimal("0.1")]},
    "VARCHAR(20)": {
        "Series(['a', None], dtype='string[pyarrow]')": ["a", None],
        "np.array(['a', None], np.dtypes.StringDType(na_object=None))": ["a", None],
        arrow(["a", None, "a"], "None") + ".dictionary_encode()": ["a", None, "a"],
        polars(["longer than a view", None]): ["longer than a view", None],
        polars("['a', None], dtype=pl.Categorical"): ["a", None],
        raw_strings([0, 1, 2], b"a\xff"): Refused("not valid Arrow"),
        raw_strings([0, 1, 2], "é".encode()): Refused("not valid Arrow"),
        raw_strings([0, 9, 2], b"ab"): Refused("not valid Arrow"),
    },
    "HASHTYPE(8 BYTE)": {polars("'v', [object()], dtype=pl.Object"): Refused("Object")},
    "TIMESTAMP(3)": {"Series([NOON], dtype='timestamp[s][pyarrow]')": [datetime(2024, 2, 29, 12)]},
    "DATE": {"Series([date(2024, 2, 29)], dtype='date32[pyarrow]')": [date(2024, 2, 29)]},
    "INTERVAL DAY TO SECOND": {"Series([timedelta(1)], dtype='duration[ms][pyarrow]')": [timedelta(1)]},
}


@pytest.mark.parametrize("sql_type", ARROW_CASES)
def test_arrow_arrays(sql_type):
    assert outcomes(sql_type, ARROW_CASES[sql_type]) == ARROW_CASES[sql_type]


def test_sliced_tables_null_columns_and_streams_that_can_be_read_once():
    body = """
        ctx.emit(pa.array([{'a': n, 'b': str(n)} for n in range(4)])[2:3])
        ctx.emit(pl.DataFrame({'a': [None], 'b': [None]}))
        capsule = pa.chunked_array([[4], [5]]).__arrow_c_stream__()
        once = type('Once', (), {'__arrow_c_stream__': lambda self, schema=None: capsule})()
        ctx.emit_batch(once, pa.nulls(2))
    """
    emitted = run(script("SET (x INT) EMITS (a INT, b CLOB)", body), numbers(1))
    assert emitted == [(2, "2"), (None, None), (4, None), (5, None)]


def test_a_streams_failure_is_told():
    body = "ctx.emit(pa.RecordBatchReader.from_batches(pa.schema({'a': pa.int8()}), (1 / 0 for _ in 'a')))"
    with pytest.raises(UdfError, match="division by zero"):
        run(script("SET (x INT) EMITS (a INT)", body), numbers(1))


def test_a_consumed_capsule_is_refused():
    body = """
        capsules = pa.array([1]).__arrow_c_array__()
        stale = type('Stale', (), {'__arrow_c_array__': lambda self, schema=None: capsules})()
        pa.array(stale)
        ctx.emit_batch(stale)
    """
    with pytest.raises(UdfError, match="consumed already"):
        run(script("SET (x INT) EMITS (y INT)", body), numbers(1))


def test_an_interval_beyond_a_duration_is_refused():
    echo = script("SCALAR (x INTERVAL DAY(9) TO SECOND(9)) RETURNS INT", "pa.array(ctx.get_batch().x)")
    with pytest.raises(UdfError, match=r'column "x" .* 200000 days do not fit'):
        run(echo, [(timedelta(200_000),)])


@pytest.mark.parametrize(
    "texts",
    [[f"{n:04}" * 1024 for n in range(10_000)], ["x" * length for length in range(100_000, 100_101)]],
    ids=["distinct", "growing"],
)
def test_large_values_keep_their_rows(texts):
    echo = script("SCALAR (text CLOB) RETURNS CLOB", "return pl.Series(ctx.get_batch().text)")
    assert run(echo, list(enumerate(texts)), args=1, keep=0) == list(enumerate(texts))


def test_a_group_of_more_text_than_32_bit_offsets_reach():
    text = pa.record_batch({"text": ["x" * 2_000_000] * 10})
    echo = script("SET (text CLOB) EMITS (text CLOB)", "ctx.emit_batch(pa.array(ctx.get_batch('all').text))")
    with stream(echo, pa.Table.from_batches([text] * 110)) as echoed:
        batches = pa.RecordBatchReader.from_stream(echoed)
        assert sum(pc.sum(pc.binary_length(batch.column(0))).as_py() for batch in batches) == 2_200_000_000


def test_an_emitted_stream_is_read_as_its_rows_leave():
    body = """
        import resource
        def peak_kib():
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        def ones(batches):
            chunks = (pa.record_batch({'n': np.ones(100_000, 'i8')}) for _ in range(batches))
            return pa.RecordBatchReader.from_batches(pa.schema({'n': pa.int64()}), chunks)
        ctx.emit(ones(10))
        before = peak_kib()
        ctx.emit(ones(490))
        assert peak_kib() - before < 100_000
    """
    with stream(script("SCALAR (x INT) EMITS (n INT)", body), pa.table({"x": [1]})) as emitted:
        assert sum(len(batch) for batch in pa.RecordBatchReader.from_stream(emitted)) == 50_000_000


def test_the_manuals_examples():
    with_vat, words, centred, running_total = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert run(with_vat, [(100.0, 0.25), (None, 0.25)]) == [(125.0,), (None,)]
    assert run(words, [("a b",), (None,), ("c",)], keep=0) == [("a b", "a"), ("a b", "b"), ("c", "c")]
    assert run(centred, [(1.0,), (3.0,)]) == [(1.0, -1.0), (3.0, 1.0)]
    assert run(running_total, [(BIG,), (None,), (2,)]) == [(BIG, BIG), (None, None), (2, BIG + 2)]
