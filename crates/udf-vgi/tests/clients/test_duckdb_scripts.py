"""Scripts of each shape, called from DuckDB."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import haybarn
import pytest


@pytest.fixture
def sql(duckdb):
    duckdb.execute("ATTACH 'udf' AS u (TYPE vgi, LOCATION 'udf serve --vgi')")
    duckdb.execute("ATTACH 'udf' AS t (TYPE vgi, LOCATION 'script_worker --vgi')")
    return lambda query: duckdb.execute(query).fetchall()


def sql_blocks(page):
    return [
        block
        for block in re.findall(r"```sql\n(.*?)```", page.read_text(), re.DOTALL)
        if "TYPE vgi" in block or "u.main." in block
    ]


@pytest.mark.parametrize("page", ["README.md", "docs/duckdb.md"])
def test_the_documented_sql_gives_the_rows_in_its_comments(duckdb, root, page):
    checked = 0
    for statement, shown in re.findall(
        r"(.*?);(?: *-- (.*?))?\n", "".join(sql_blocks(root / page)), re.DOTALL
    ):
        rows = duckdb.execute(statement).fetchall()
        if shown:
            assert "; ".join(", ".join(map(str, row)) for row in rows) == shown, statement
            checked += 1
    assert checked >= 3


def test_scalar_function(sql):
    assert sql("SELECT u.main.add(1, 2), u.main.add(NULL, 2)") == [(3.0, None)]
    assert sql("SELECT count(*) FROM range(300000) r(i) WHERE u.main.add(i, 0.5) = i + 0.5") == [(300000,)]


def test_a_script_sees_null_and_empty_text_as_null(sql):
    assert sql("SELECT t.main.or_default(NULL), t.main.or_default(''), t.main.or_default('a')") == [
        ("default", "default", "a")
    ]


def test_a_script_without_arguments_answers_each_row(sql):
    assert sql("SELECT count(t.main.process_id()) FROM range(5000)") == [(5000,)]


def test_scalar_scripts_run_in_parallel(sql):
    sql("CREATE TABLE n AS FROM range(500000)")
    assert sql("SELECT count(DISTINCT t.main.process_id()) > 1 FROM n") == [(True,)]
    assert sql("SELECT count(DISTINCT id) > 1 FROM t.main.process_ids((FROM n))") == [(True,)]


def test_an_async_script_has_tokio(sql):
    assert sql("SELECT t.main.after_timer(7)") == [(7,)]


def test_table_in_out_function(sql):
    sql("CREATE TABLE docs AS FROM (VALUES (1, 'a b'), (2, NULL), (3, 'c')) v(id, text)")
    assert sql("SELECT * FROM u.main.split_words((SELECT text FROM docs))") == [("a",), ("b",), ("c",)]
    assert sql("FROM u.main.split_words((FROM docs), keep := 'ID')") == [(1, "a"), (1, "b"), (3, "c")]
    assert sql("FROM u.main.split_words((SELECT text FROM docs WHERE id > 5))") == []


def test_one_row_may_emit_many_batches(sql):
    assert sql("SELECT count(*), sum(n) FROM u.main.series((SELECT 200000))") == [(200000, 20000100000)]


def test_kept_columns_may_have_any_type(sql):
    rows = sql("FROM u.main.series((SELECT [1, 2] l, 2, 'b'::ENUM('a', 'b') e, '' s), keep := 's, e, l')")
    assert rows == [("", "b", [1, 2], 1), ("", "b", [1, 2], 2)]


def test_dynamic_columns(sql):
    row = "SELECT 1 a, 'x' b, 1.25 c, DATE '2024-02-29' d, true e"
    assert sql(f"FROM u.main.echo(({row}))") == sql(row)
    assert sql("SELECT x FROM u.main.echo((SELECT 7), emits := 'x DOUBLE')") == [(7.0,)]
    assert sql("SELECT n FROM t.main.lengths((SELECT 'abc'), emits := 'n INT')") == [(3,)]


def test_timestamps_keep_their_precision(sql):
    row = (
        "SELECT TIMESTAMP_S '2020-01-01 00:00:01', TIMESTAMP_MS '2020-01-01 00:00:00.001', "
        "TIMESTAMP_NS '2020-01-01 00:00:00.000000001'"
    )
    assert sql(f"SELECT COLUMNS(*)::TEXT FROM u.main.echo(({row}))") == sql(
        f"SELECT COLUMNS(*)::TEXT FROM ({row})"
    )


def test_an_instant_is_read_in_the_time_zone_of_the_session(sql):
    sql("SET TimeZone = 'Asia/Tokyo'")
    instant = "TIMESTAMPTZ '2024-01-01 00:00:00+00'"
    others = "1, INTERVAL 1 DAY, true, 1, 'ab'::BLOB, 'POINT(1 2)'::GEOMETRY"
    query = f"SELECT time::TEXT FROM t.main.families((SELECT today(), {instant}, {instant}, {others}))"
    assert sql(query) == [("2024-01-01 09:00:01",)]


def test_lateral_join(sql):
    query = "FROM (VALUES ('a b'), ('c')) d(t), LATERAL u.main.split_words((SELECT t)) ORDER BY ALL"
    assert sql(query) == [("a b", "a"), ("a b", "b"), ("c", "c")]


def test_buffering_function_rewinds_over_many_batches(sql):
    assert sql("FROM u.main.share((FROM (VALUES (1), (NULL), (3))))") == [(1, 0.25), (None, None), (3, 0.75)]
    sql("CREATE TABLE n AS FROM range(300000) r(x)")
    query = "SELECT count(*) FROM t.main.numbered((FROM n ORDER BY x DESC)) WHERE x + position = size"
    assert sql(query) == [(300000,)]


def test_buffering_function_by_groups(sql):
    sql(
        "CREATE TABLE n AS SELECT x, CASE WHEN x % 2 = 0 THEN NULL ELSE x % 1001 END k FROM range(50000) r(x)"
    )
    expected = sql(
        "SELECT k, x, row_number() OVER (PARTITION BY k ORDER BY x), "
        "count(*) OVER (PARTITION BY k) FROM n ORDER BY x"
    )
    assert sql("FROM t.main.numbered((FROM n), group_by := 'k') ORDER BY x") == expected


def test_both_zeros_are_one_group(sql):
    rows = "FROM (VALUES (0.0::DOUBLE, 1), (-(0.0::DOUBLE), 1)) v(k, x)"
    assert sql(f"SELECT share FROM u.main.share(({rows}), group_by := 'k')") == [(0.5,), (0.5,)]


def test_a_buffering_function_without_input_gives_no_rows(sql):
    assert sql("FROM u.main.share((SELECT i FROM range(9) r(i) WHERE i * i = 2))") == []
    assert sql("FROM u.main.share((SELECT i, i k FROM range(9) r(i) WHERE i * i = 2), group_by := 'k')") == []


def test_declared_order_by(sql):
    sql(
        "CREATE TABLE w AS "
        "FROM (VALUES (1, 'e', NULL), (1, 'c', 1), (2, 'z', 0), (1, 'a', 3), (1, 'b', 1)) v(k, word, rank)"
    )
    expected = [(1, "abce"), (2, "z")]
    assert sql("SELECT k, t.main.ranked(word, rank) FROM w GROUP BY k ORDER BY k") == expected
    assert sql("FROM t.main.podium((FROM w), group_by := 'k')") == expected
    assert sql("FROM t.main.podium((SELECT word, rank FROM w))") == [("abcze",)]


@pytest.mark.parametrize("lossless", [False, True])
def test_each_type_there_and_back(sql, lossless):
    sql(f"SET TimeZone = 'Europe/Berlin'; SET arrow_lossless_conversion = {lossless}")
    arguments = """DATE '2024-02-28', TIMESTAMP '2024-01-01 10:00:00.123', TIMESTAMPTZ '2024-01-01 10:00:00',
        INTERVAL 14 MONTH, INTERVAL 25 HOUR, true, 7::HUGEINT, '\\x01\\x02'::BLOB, 'POINT(1 2)'::GEOMETRY"""
    assert sql(
        "SELECT * REPLACE (months::TEXT AS months, shape::TEXT AS shape) "
        f"FROM t.main.families((SELECT {arguments}))"
    ) == [
        (
            date(2024, 2, 29),
            datetime(2024, 1, 1, 10, 0, 1, 123000),
            datetime(2024, 1, 1, 9, 0, 1, tzinfo=UTC),
            "1 year 3 months",
            timedelta(hours=25, seconds=1),
            False,
            Decimal("8.00"),
            b"\x02\x01",
            "POINT (1 2)",
        )
    ]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT u.main.total(1.5)", r'total: column "x" \(DECIMAL\(18,0\)\): 1.5'),
        ("SELECT u.main.total(1000000000000000000)", "out of range"),
        ("SELECT u.main.add(9007199254740993, 0)", r'add: column "a" \(DOUBLE'),
        ("SELECT u.main.add('inf'::DOUBLE, 0)", "not a finite number"),
        ("SELECT u.main.add([1], 0)", "no Exasol type can hold"),
        ("SELECT u.main.add(1::BIGNUM, 0)", "bignum, which needs a cast"),
        ("SELECT t.main.nanos_after_epoch(1)", "nanos_after_epoch: column"),
        ("SELECT u.main.checked_sqrt(-1)", "checked_sqrt: cannot take the square root"),
        ("SELECT u.main.panic(1)", "asked to panic at 1"),
        ("SELECT u.main.script_source('a')", 'no source of the script "a"'),
        ("FROM u.main.split_words((SELECT 'a', 'b'))", "but the call has 2 columns"),
        ("FROM u.main.split_words((SELECT 'a'), keep := 'id')", 'there is no column "id"'),
        ("FROM u.main.share((SELECT 1, [1] k), group_by := 'k')", "no intervals or nested values"),
        ("FROM u.main.series((SELECT 300000, repeat('a', 1000) s), keep := 's')", "over 256 MiB"),
        ("FROM t.main.lengths((SELECT 'a'))", "name the output columns"),
        ("FROM t.main.lengths((SELECT 'a'), emits := 'd DATE')", 'column "d"'),
        (
            "FROM t.main.families((SELECT NULL, NULL, DATE '2024-01-01', 1, 1, 1, 1, 1, 1))",
            "cast the argument to TIMESTAMPTZ",
        ),
    ],
)
def test_a_fault_is_named_and_the_worker_goes_on(sql, query, message):
    with pytest.raises(haybarn.Error, match=message):
        sql(query)
    assert sql("SELECT u.main.add(1, 2), epoch_us(t.main.nanos_after_epoch(3000))") == [(3, 3)]


def test_descriptions_reach_duckdb_functions(sql):
    listed = (
        "SELECT function_name, function_type, description FROM duckdb_functions() WHERE database_name = 'u'"
    )
    assert set(sql(listed)) >= {
        ("add", "scalar", "Adds two numbers."),
        ("split_words", "table", "Splits text at white space."),
        ("total", "aggregate", "The exact sum."),
    }
    assert sql(listed + " AND function_name = 'share'")[0][2].startswith("Each value, and its share")


def test_logs_reach_duckdb_logs(sql):
    sql("CALL enable_logging()")
    assert sql("SELECT t.main.chatty(42)") == [(42,)]
    assert sql("SELECT count(*) FROM duckdb_logs WHERE contains(message, '[chatty] saw 42')") == [(1,)]


def test_another_catalog_name_is_refused(duckdb):
    with pytest.raises(haybarn.Error, match="has the catalog 'udf', not 'other'"):
        duckdb.execute("ATTACH 'other' (TYPE vgi, LOCATION 'udf serve --vgi')")


def test_scripts_read_only_the_secrets_that_attach_names(sql, scratch):
    sql("ATTACH 'udf' AS g (TYPE vgi, LOCATION 'udf serve --vgi', connections 'shop, Mail')")
    for name in ["shop", "mail", "bank"]:
        sql(f"CREATE SECRET {name} (TYPE udf_connection, address 'a', user '{name} user', password 'sesame')")
    assert sql("SELECT g.main.connection_user(n) FROM (VALUES ('SHOP'), ('mail')) v(n)") == [
        ("shop user",),
        ("mail user",),
    ]
    for call in ["g.main.connection_user('bank')", "u.main.connection_user('shop')"]:
        with pytest.raises(haybarn.Error, match="there is no connection"):
            sql(f"SELECT {call}")
    assert sql("SELECT count(*) FROM duckdb_secrets() WHERE contains(secret_string, 'sesame')") == [(0,)]


@pytest.mark.parametrize("setting", ["arrow_large_buffer_size", "produce_arrow_string_view"])
def test_options_and_secrets_may_come_in_any_layout_of_text(sql, setting):
    sql(f"SET arrow_output_version = '1.5'; SET {setting} = true")
    sql("ATTACH 'udf' AS g (TYPE vgi, LOCATION 'udf serve --vgi', connections 'shop')")
    sql("CREATE SECRET shop (TYPE udf_connection, user 'ada')")
    assert sql("SELECT g.main.connection_user('shop')") == [("ada",)]
    assert sql("FROM g.main.split_words((SELECT 1 id, 'a b'), keep := 'id')") == [(1, "a"), (1, "b")]


def test_python_scripts_of_each_shape(duckdb, root):
    scripts = root / "crates/udf-vgi/tests/clients/scripts.sql"
    duckdb.execute(f"ATTACH 'udf' AS p (TYPE vgi, LOCATION 'udf-python --vgi {scripts}', connections 'shop')")
    duckdb.execute("CREATE SECRET shop (TYPE udf_connection, user 'ada')")
    duckdb.execute("CREATE TABLE n AS SELECT i % 3 k, i x FROM range(150000) r(i)")

    def sql(query):
        return duckdb.execute(query).fetchall()

    assert sql("SELECT p.main.greet('shop')") == [("Hello, ada",)]
    assert sql("FROM p.main.letters((SELECT 7 id, 'ab'), keep := 'id')") == [(7, "a"), (7, "b")]
    by_k = "SELECT k, {} FROM n GROUP BY k ORDER BY k"
    assert sql(by_k.format("p.main.middle(x)")) == sql(by_k.format("quantile_disc(x, 0.5)"))
    framed = "SELECT {} OVER (ORDER BY x ROWS 40 PRECEDING) FROM n WHERE x < 500 ORDER BY x"
    assert sql(framed.format("p.main.middle(x)")) == sql(framed.format("quantile_disc(x, 0.5)"))
    assert sql("FROM p.main.above_mean((FROM n WHERE x < 9), group_by := 'k')") == [(0, 6), (1, 7), (2, 8)]
