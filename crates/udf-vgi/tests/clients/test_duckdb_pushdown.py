"""Each pushed-down query must give what DuckDB gives on its own copy of the same rows."""

import itertools
import random
import uuid
from decimal import Decimal

import haybarn
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NAN, INF = float("nan"), float("inf")
FLOATS = [0.0, -0.0, 0.5, 1.5, 2.5, -2.5, 1.1, 1.005, 16777217.0, 1e30, NAN, -NAN, INF, -INF]
TEXTS = [
    "",
    "a",
    "A",
    "ab",
    "b",
    "a\0b",
    "é",
    "z",
    "\U0001f600",
    "a long text, past a view's twelve bytes",
    "%",
]
INSTANTS = [0, 1, -1, 999, 1000, -999, -1000, 1001, 86_400_000, 1_700_000_000]
DECIMALS = ["0", "0.5", "-0.5", "1.25", "1.35", "2.5", "-2.5", "167772.17", "9999999.99"]
UUIDS = [uuid.UUID(int=n).bytes for n in (0, 1, 2**127 - 1, 2**127, 2**128 - 1)]

# Each column's type, values, and literals to compare it with.
NUMBERS = [
    "0",
    "1",
    "-1",
    "3",
    "200",
    "1.5",
    "2.5::DOUBLE",
    "1.1::FLOAT",
    "9007199254740993",
    "(10::HUGEINT ** 20)::HUGEINT",
]
FLOAT_LITERALS = [*NUMBERS, "'nan'", "'-nan'", "'inf'", "'-inf'", "'-0.0'", "1.1"]
TEXT_LITERALS = [
    "''",
    "'a'",
    "'A'",
    "'b'",
    "'é'",
    "'a' || chr(0) || 'b'",
    "'a long text, past a view''s twelve bytes'",
]
TIMES = [
    "'1970-01-01'",
    "'1970-01-01 00:00:00.000001'",
    "'1969-12-31 23:59:59.999999'",
    "'1970-01-01 00:00:01'",
    "'infinity'",
]
ZONED = [
    *TIMES,
    "'1970-01-01 00:00:00+00'",
    "'1970-01-01 00:00:00.000001+00'",
    "'1969-12-31 23:59:59.999999+00'",
    "DATE '1970-01-02'",
]
COLUMNS = {
    "i8": (pa.int8(), [-128, -1, 0, 1, 2, 3, 127], NUMBERS),
    "i64": (pa.int64(), [-(2**63), -1, 0, 1, 3, 2**53, 2**53 + 1, 16777217, 2**63 - 1], NUMBERS),
    "u8": (pa.uint8(), [0, 1, 3, 200, 255], NUMBERS),
    "u64": (pa.uint64(), [0, 1, 2**63, 2**64 - 1], [*NUMBERS, "18446744073709551615"]),
    "f32": (pa.float32(), FLOATS, FLOAT_LITERALS),
    "f64": (pa.float64(), FLOATS, FLOAT_LITERALS),
    "small": (pa.float64(), [0.5, 1.5, 2.5, -2.5, 1.005, 0.285, 99.995, -0.0], ["2"]),
    "d9": (
        pa.decimal128(9, 2),
        list(map(Decimal, DECIMALS)),
        [*NUMBERS, "1.25", "1.251", "1.35::DOUBLE", "167772.17::FLOAT"],
    ),
    "d30": (
        pa.decimal128(30, 10),
        list(map(Decimal, [*DECIMALS, "123456789012345678.0123456789", "-98765432109.87654321"])),
        [*NUMBERS, "-98765432109.87654321::DOUBLE", "123456789012345678.0123456789::DOUBLE"],
    ),
    "flag": (pa.bool_(), [True, False], ["true", "false"]),
    "text": (pa.string(), TEXTS, TEXT_LITERALS),
    "large": (pa.large_string(), TEXTS, TEXT_LITERALS[:3]),
    "viewed": (pa.string_view(), TEXTS, TEXT_LITERALS[4:]),
    "coded": (pa.dictionary(pa.int32(), pa.string()), TEXTS, TEXT_LITERALS[:3]),
    "bytes": (pa.binary(), [b"", b"a", b"\xff", b"\x00"], ["'a'::BLOB", r"'\xFF'::BLOB"]),
    "fixed": (pa.binary(2), [b"aa", b"\xff\x00"], ["'aa'::BLOB", "'a'::BLOB"]),
    "id": (pa.uuid(), UUIDS, [f"'{uuid.UUID(bytes=value)}'" for value in UUIDS[1:4]]),
    "day": (
        pa.date32(),
        [0, -1, 1, 20_000],
        ["'1970-01-01'", "'infinity'", "TIMESTAMP '1970-01-01 12:00:00'"],
    ),
    "day64": (pa.date64(), [0, -86_400_000, 86_400_000], ["'1970-01-01'"]),
    "time": (pa.time32("ms"), [0, 1, 1000, 86_399_999], ["'00:00:01'", "'00:00:00.0005'"]),
    "time_ns": (pa.time64("ns"), [0, 1, 999, 1000, 1001], ["'00:00:00.000001'"]),
    **{f"at_{unit}": (pa.timestamp(unit), INSTANTS, TIMES[:4]) for unit in ("s", "ms", "us", "ns")},
    **{
        f"zoned_{unit}": (pa.timestamp(unit, "Europe/Berlin"), INSTANTS, ZONED) for unit in ("ms", "us", "ns")
    },
    "span": (pa.month_day_nano_interval(), [(1, 0, 0), (0, 30, 0), (0, 31, 0)], ["INTERVAL 30 DAY"]),
    "list": (
        pa.list_(pa.float64()),
        [[], [1.0], [1.0, None], [1.0, 2.0], [None], [NAN], [-0.0]],
        ["[]", "[1]", "[1, NULL]", "[1, 2]", "[0]", "['nan'::DOUBLE]"],
    ),
    "record": (
        pa.struct([("a", pa.int32()), ("b", pa.string())]),
        [{"a": 1, "b": "x"}, {"a": 1, "b": None}, {"a": None, "b": "x"}, {"a": 2, "b": ""}],
        ["{a: 1, b: 'x'}", "{a: 1, b: NULL}"],
    ),
    "map": (pa.map_(pa.string(), pa.int32()), [[], [("a", 1)], [("a", None)], [("b", 1)]], ["MAP {'a': 1}"]),
}
OPERATORS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
LOGIC = [
    *(
        f"{function}({name}, {part})"
        for function in ("starts_with", "ends_with", "contains", "NOT contains")
        for name in ("text", "viewed", "coded")
        for part in ("''", "'a'", "'é'", "'twelve'")
    ),
    *(
        f"text {test}"
        for test in (
            "LIKE 'a%'",
            "LIKE '%b'",
            "ILIKE 'a%'",
            "COLLATE nocase = 'a'",
            "COLLATE nocase > 'a'",
            "BETWEEN 'a' AND 'b'",
        )
    ),
    *(
        f"{no} list_contains({arguments})"
        for no in ("", "NOT")
        for arguments in (
            "list, 1",
            "list, 0",
            "list, 'nan'",
            "[1, NULL], i8",
            "[0, 'nan'::DOUBLE], f64",
            "[]::INT[], i8",
        )
    ),
    "flag",
    "NOT flag",
    "flag IS TRUE",
    "flag IS NOT FALSE",
    "(i8 > 0) IS NULL",
    "(i8 > 0) = (i8 < 3)",
    "record.a = 1",
    "record.a IS NULL",
    "record.b IS NOT NULL",
    "record.a > 1 OR record.b = 'x'",
    "NOT (record.a = 1 AND record.b = 'x')",
    "NOT (record.a = 2 OR record.b = 'y')",
    "i8 NOT BETWEEN 0 AND 2",
    "i8 BETWEEN 0 AND 2 OR i8 IS NULL",
    "i8 = 1 OR i8 > 100",
    "i8 = i8",
    "f64 = f64",
    "i8 > 0 AND text <> 'a' AND f64 < 2",
    "i8 > 0 OR text = 'a'",
    "i64 BETWEEN -5 AND 5 AND i64::TINYINT % 2 = 1",
    "f64 BETWEEN -9 AND 9 AND f64::TINYINT = 2",
    "i8 NOT BETWEEN -200 AND 200",
    "row > 900 OR row % 2 = 0",
    "NOT (row < 900 AND row <> 5)",
    "row NOT IN (900, 5)",
    "zoned_us::DATE = '1969-12-31'",
    f"row NOT IN ({', '.join(map(str, range(0, 9000, 3)))})",
    "i64 IN (SELECT i8 FROM own)",
    "text IN (SELECT upper(text) FROM own)",
    "f64 IN (SELECT -f64 FROM own)",
    "id IN (SELECT id FROM own WHERE row < 9)",
    "zoned_ns IN (SELECT zoned_us FROM own)",
]
# Parquet cannot hold these as they are.
NOT_IN_PARQUET = ["span", "at_s", "day64"]


def sample_table(nulls=(None,)):
    """In the first rows each column is sorted, so that statistics rule out row groups."""
    shuffled = random.Random(1)

    def column(kind, values):
        cells = [value for value in [*values, *nulls] for _ in range(4)]
        cells += shuffled.choices([*values, *nulls], k=100 - len(cells))
        return pa.array(cells, kind)

    return pa.table(
        {"row": range(100), **{name: column(kind, values) for name, (kind, values, _) in COLUMNS.items()}}
    )


class Pair:
    """A source behind the worker, and DuckDB's own copy of it."""

    def __init__(self, duckdb, source):
        self.duckdb, self.source = duckdb, source
        duckdb.execute(f"SET TimeZone = 'America/New_York'; CREATE TABLE own AS FROM {source}")

    def own(self, query):
        return self.outcome(query.replace("$t", "own"))

    def pushed(self, query):
        return self.outcome(query.replace("$t", self.source))

    def outcome(self, query):
        try:
            return self.duckdb.execute(query).fetchall()
        except haybarn.Error as error:
            return error

    def assert_alike(self, queries):
        """Where DuckDB's own query fails, as a cast may, there is no answer to compare with."""
        answered = [(query, expected) for query in queries if isinstance(expected := self.own(query), list)]
        differences = [
            f"{query}\n  expected {expected!s:.200}\n  got      {got!s:.200}"
            for query, expected in answered
            if (got := self.pushed(query)) != expected
        ]
        assert not differences, f"{len(differences)} differences:\n" + "\n".join(differences[:12])
        assert len(answered) > len(queries) * 0.8

    def assert_same_rows(self, conditions):
        self.assert_alike(
            [f"SELECT list(row ORDER BY row) FROM $t WHERE {condition}" for condition in conditions]
        )


@pytest.fixture
def pair(duckdb, tmp_path):
    table, path = sample_table(), tmp_path / "rows.arrows"
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write(table)
    duckdb.execute("ATTACH 'fixture' AS w (TYPE vgi, LOCATION 'catalog_worker')")
    return Pair(duckdb, f"w.load('{path}')")


def comparisons(name, operators):
    literals = COLUMNS[name][2]
    yield from (
        f'"{name}" {operator} {literal}' for operator, literal in itertools.product(operators, literals)
    )
    some = ", ".join(literals[::2])
    yield from (
        f'"{name}" {test} ({members})' for test in ("IN", "NOT IN") for members in (some, f"{some}, NULL")
    )
    yield from (f'"{name}" {test}' for test in ("IS NULL", "IS NOT NULL"))


def test_comparisons_of_every_type(pair):
    pair.assert_same_rows([condition for name in COLUMNS for condition in comparisons(name, OPERATORS)])


@pytest.mark.parametrize("nulls", [[None], []])
def test_statistics_and_row_groups_never_hide_a_row(duckdb, tmp_path, nulls):
    names = [name for name in COLUMNS if name not in NOT_IN_PARQUET]
    conditions = [
        condition for name in names for condition in comparisons(name, ["=", "<"] if nulls else ["<>", ">="])
    ]
    pq.write_table(
        sample_table(nulls).drop_columns(NOT_IN_PARQUET), tmp_path / "rows.parquet", row_group_size=25
    )
    duckdb.execute(f"ATTACH 'folder' AS w (TYPE vgi, LOCATION 'parquet-catalog {tmp_path}')")
    Pair(duckdb, "w.rows").assert_same_rows(conditions + LOGIC)


def test_casts_round_as_duckdb_does(pair):
    """Each value that DuckDB's cast gives must find its rows again."""
    targets = ["TINYINT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(4,1)", "DECIMAL(18,2)", "DECIMAL(30,3)"]
    conditions = []
    for name, target in itertools.product(["i64", "u64", "f32", "f64", "small", "d9", "d30"], targets):
        values = pair.outcome(f"SELECT DISTINCT {name}::{target}::TEXT FROM own WHERE {name} IS NOT NULL")
        if isinstance(values, list):
            conditions += [f"{name}::{target} = '{value}'::{target}" for (value,) in values]
            plan = pair.pushed(f"EXPLAIN SELECT row FROM $t WHERE {conditions[-1]}")[0][1]
            assert "Filters" in plan
            assert "FILTER" not in plan
    assert len(conditions) > 200
    pair.assert_same_rows(conditions)


def test_logic_functions_and_fields(pair):
    pair.assert_same_rows(LOGIC)
    pair.duckdb.execute("SET default_collation = 'nocase'")
    pair.assert_same_rows(
        ["text = 'a'", "text > 'a'", "text IN ('a', 'z')", "contains(text, 'A')", "record.b = 'X'"]
    )


def test_literals_in_lossless_conversion(pair):
    pair.duckdb.execute("SET arrow_lossless_conversion = true")
    pair.assert_same_rows(
        [condition for name in ("flag", "id", "i64", "u64") for condition in comparisons(name, ["=", ">"])]
    )


@pytest.mark.parametrize("setting", ["arrow_large_buffer_size", "produce_arrow_string_view"])
def test_filters_that_the_extension_damages_are_an_error_that_names_the_cause(pair, setting):
    pair.duckdb.execute(f"SET arrow_output_version = '1.5'; SET {setting} = true")
    assert setting in str(pair.pushed("SELECT row FROM $t WHERE i8 = 3"))


def test_a_cast_that_cannot_be_exact_is_an_error(pair):
    assert "cannot be cast exactly" in str(pair.pushed("SELECT row FROM $t WHERE small::HUGEINT = 2"))


def test_order_and_limit(pair):
    orders = ["", "DESC", "NULLS FIRST", "DESC NULLS FIRST"]
    queries = [
        f'SELECT row FROM $t ORDER BY "{name}" {order}, row DESC LIMIT 9'
        for name in COLUMNS
        for order in orders
    ]
    queries += [
        "SELECT row FROM $t ORDER BY row DESC LIMIT 3 OFFSET 20",
        "SELECT row FROM $t WHERE i8 = 3 ORDER BY row LIMIT 2",
        "SELECT row FROM $t WHERE row % 5 = 0 ORDER BY row LIMIT 4",
        "SELECT row FROM $t WHERE row IN (50, 70, 99) ORDER BY row LIMIT 2",
        "SELECT row FROM $t ORDER BY text COLLATE nocase, row LIMIT 12",
        "SELECT count(*) FROM (FROM $t WHERE i8 > 1 LIMIT 10)",
        "SELECT row FROM (FROM $t ORDER BY row LIMIT 5) WHERE i8 = -1 ORDER BY row",
        "SELECT count(*) FROM $t",
    ]
    pair.assert_alike(queries)
