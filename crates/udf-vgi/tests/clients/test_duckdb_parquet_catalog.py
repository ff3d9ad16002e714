"""The example that serves a folder of Parquet files, in DuckDB."""

import hmac
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import haybarn
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_duckdb_aggregates import is_listening, wait_for
from test_duckdb_catalog import rows, value


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "data"
    (folder / "eu").mkdir(parents=True)
    numbers = pa.table({"n": range(10_000), "text": [f"t{n % 7}" for n in range(10_000)]})
    pq.write_table(numbers, folder / "numbers.parquet", row_group_size=1000)
    pq.write_table(pa.table({"city": ["Oslo", "Rome"]}), folder / "eu" / "Cities.PARQUET")
    return folder


@pytest.fixture
def db(duckdb, folder):
    duckdb.execute(f"ATTACH 'folder' AS f (TYPE vgi, LOCATION 'parquet-catalog {folder}')")
    return duckdb


def on_disk(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "rolled-back")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def refused(db, statement, cause):
    with pytest.raises(haybarn.Error, match=cause):
        db.execute(statement).fetchall()


def test_reading(db, folder):
    (folder / "big.view.sql").write_bytes(b"\xef\xbb\xbfSELECT n\r\nFROM numbers WHERE n > 9997;\r\n")
    tables = "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'f' ORDER BY ALL"
    assert rows(db, tables) == [("eu", "Cities"), ("main", "numbers")]
    assert rows(db, "SELECT count(*), sum(n) FROM f.numbers") == [(10_000, 49_995_000)]
    assert rows(db, "FROM f.eu.cities") == [("Oslo",), ("Rome",)]
    assert rows(db, "FROM f.big ORDER BY n") == [(9998,), (9999,)]
    assert rows(db, "FROM f.read_file(f.file_of('numbers')) WHERE n = 8") == [(8, "t1")]
    assert value(db, "SELECT count(*) FROM f.preview('numbers.parquet')") == 10
    assert value(db, "SELECT count(*) FROM f.preview('numbers.parquet', n := 3)") == 3
    assert value(db, "SELECT count(*) FROM f.numbers TABLESAMPLE system(0%)") == 0
    assert list((folder / ".transactions").iterdir()) == []


def test_cardinality_statistics_and_diagnostics(db):
    assert "10,000 rows" in rows(db, "EXPLAIN FROM f.numbers")[0][1]
    assert "EMPTY_RESULT" in rows(db, "EXPLAIN FROM f.numbers WHERE n > 9999")[0][1]
    assert "Row Groups: 10" in rows(db, "EXPLAIN ANALYZE FROM f.read_file('numbers.parquet')")[0][1]
    db.execute("BEGIN; INSERT INTO f.numbers VALUES (20_000, NULL)")
    assert rows(db, "FROM f.numbers WHERE n > 9999 AND text IS NULL") == [(20_000, None)]
    db.execute("COMMIT")
    assert rows(db, "FROM f.numbers WHERE n > 9999 AND text IS NULL") == [(20_000, None)]


def test_a_folder_of_files_is_a_table_of_branches(db, folder):
    (folder / "parts.parquet").mkdir()
    pq.write_table(pa.table({"a": [1], "b": ["x"]}), folder / "parts.parquet" / "0.parquet")
    pq.write_table(pa.table({"c": [True], "a": [2]}), folder / "parts.parquet" / "1.parquet")
    (folder / "parts.parquet" / "_SUCCESS").touch()
    assert rows(db, "FROM f.parts ORDER BY a") == [(1, "x", None), (2, None, True)]
    assert rows(db, "SELECT a FROM f.parts WHERE b IS NULL") == [(2,)]
    refused(db, "DROP TABLE f.parts", "_SUCCESS is no table")
    (folder / "parts.parquet" / "_SUCCESS").unlink()
    refused(db, "BEGIN; DROP TABLE f.parts; CREATE TABLE f.parts (a INT); COMMIT", "two transactions")
    assert value(db, "SELECT count(*) FROM f.parts") == 2


def test_a_bad_file_fails_only_its_own_table(db, folder):
    (folder / "bad.parquet").write_text("not Parquet")
    db.execute(f"COPY (SELECT INTERVAL 1 MONTH AS i) TO '{folder}/spans.parquet'")
    db.execute(f"COPY (SELECT uuid() AS id) TO '{folder}/ids.parquet'")
    refused(db, "FROM f.bad", "bad.parquet: Parquet error")
    refused(db, "FROM f.spans", "months would be lost")
    assert value(db, "SELECT typeof(id) FROM f.ids") == "UUID"
    refused(db, "DELETE FROM f.ids", "does not support DELETE")


def test_a_bad_file_is_not_dropped_with_its_schema(db, folder):
    (folder / "s").mkdir()
    (folder / "s" / "bad.parquet").write_text("not Parquet")
    refused(db, "DROP SCHEMA f.s", "not empty")
    assert list(on_disk(folder / "s")) == ["bad.parquet"]


def test_a_write_to_a_read_only_schema_leaves_the_catalog_readable(duckdb, folder):
    (folder / "eu").chmod(0o555)
    within_modes = "setpriv --bounding-set=-dac_override " if os.geteuid() == 0 else ""
    duckdb.execute(f"ATTACH 'folder' AS f (TYPE vgi, LOCATION '{within_modes}parquet-catalog {folder}')")
    refused(duckdb, "INSERT INTO f.eu.cities VALUES ('Bern')", "nothing was committed")
    assert rows(duckdb, "FROM f.eu.cities") == [("Oslo",), ("Rome",)]


def test_a_bad_view_fails_only_itself(db, folder):
    (folder / "it's.view.sql").write_bytes("SELECT 'caf\xe9'".encode("latin-1"))
    db.execute("CREATE VIEW f.good AS SELECT 1; CREATE TABLE f.t (a INT)")
    assert value(db, "FROM f.good") == 1
    refused(db, 'FROM f."it\'s"', "it's.view.sql: .*UTF-8")
    db.execute('DROP VIEW f."it\'s"')


def test_writing_loses_no_type_and_no_note(db, folder):
    db.execute(f"COPY (SELECT 1 AS n, 2::VARIANT AS v) TO '{folder}/variants.parquet'")
    db.execute(f"COPY (SELECT 1 AS n, 'POINT(1 2)'::GEOMETRY AS g) TO '{folder}/places.parquet'")
    db.execute(f"COPY (SELECT 1 AS n) TO '{folder}/noted.parquet' (KV_METADATA {{source: 'survey'}})")
    for table in ("variants", "places"):
        refused(db, f"DELETE FROM f.{table}", "does not support DELETE")
    for change in ("INSERT INTO f.noted VALUES (2)", "COMMENT ON TABLE f.noted IS 'x'"):
        db.execute(change)
        assert pq.read_metadata(folder / "noted.parquet").metadata[b"source"] == b"survey"


@pytest.mark.parametrize("pool", ["", ", pool false"])
def test_writes_agree_with_duckdb(duckdb, folder, pool):
    """Without a pool, each request reaches a new process."""
    duckdb.execute(f"ATTACH 'folder' AS f (TYPE vgi, LOCATION 'parquet-catalog {folder}'{pool})")
    duckdb.execute(f"CREATE TABLE numbers AS FROM '{folder}/numbers.parquet'")
    statements = [
        "INSERT INTO $t SELECT n + 1e4, text FROM $t UNION ALL SELECT n + 2e4, text FROM $t WHERE n < 3000",
        "UPDATE $t SET n = n + 1, text = text || '!' WHERE n % 3 = 0",
        "UPDATE $t AS a SET text = b.text FROM $t AS b WHERE a.n = b.n + 5000 AND b.n % 3 = 2",
        "DELETE FROM $t WHERE n % 5 = 0 OR text = 't1'",
        "DELETE FROM $t USING (VALUES (2), (2), (8)) AS gone(m) WHERE n = m RETURNING n",
        "UPDATE $t SET text = NULL WHERE n = 11 RETURNING *",
        "INSERT INTO $t (n) VALUES (-1) RETURNING *",
        "DELETE FROM $t WHERE n < -5",
    ]
    duckdb.execute("BEGIN")
    outcomes = [sorted(rows(duckdb, statement.replace("$t", "f.numbers"))) for statement in statements]
    uncommitted = rows(duckdb, "FROM f.numbers ORDER BY ALL")
    duckdb.execute("COMMIT")
    assert outcomes == [sorted(rows(duckdb, statement.replace("$t", "numbers"))) for statement in statements]
    expected = rows(duckdb, "FROM numbers ORDER BY ALL")
    assert uncommitted == expected
    assert rows(duckdb, f"FROM '{folder}/numbers.parquet' ORDER BY ALL") == expected


def test_a_statement_does_not_see_its_own_writes(db):
    db.execute("CREATE OR REPLACE TABLE f.numbers AS SELECT n * 2 AS twice FROM f.numbers WHERE n < 5000")
    assert rows(db, "SELECT count(*), max(twice) FROM f.numbers") == [(5000, 9998)]


def test_prepared_statements_follow_the_transaction(db):
    db.execute("PREPARE count AS SELECT count(*) FROM f.numbers")
    db.execute("PREPARE add AS INSERT INTO f.numbers VALUES ($1, 'x')")
    for expected in (10_001, 10_002):
        db.execute("EXECUTE add(1)")
        assert value(db, "EXECUTE count") == expected
    db.execute("BEGIN")
    for expected in (10_003, 10_004):
        db.execute("EXECUTE add(1)")
        assert value(db, "EXECUTE count") == expected


def test_types_survive(db):
    query = """
        SELECT true a, 1::TINYINT b, 18446744073709551615::UBIGINT c, 'nan'::FLOAT d, 1.5::DECIMAL(30,4) e,
            'é' f, 'x'::BLOB g, DATE '2020-02-29' h, TIME '01:02:03' i,
            TIMESTAMP_NS '2020-01-01 00:00:00.000000001' j, TIMESTAMPTZ '2020-01-01 00:00:00+02' k,
            [1, NULL] l, {x: 1, y: ['a']} m, MAP {'k': 1} n, 'a'::ENUM('a', 'b') o,
            TIMESTAMP_S '2020-01-01' p, [1, 2]::INT[2] q, 1 AS rowid
    """
    db.execute(f"CREATE TABLE f.types AS {query}")
    assert rows(db, "SELECT COLUMNS(*)::TEXT FROM f.types") == rows(
        db, f"SELECT COLUMNS(*)::TEXT FROM ({query})"
    )
    assert rows(db, "UPDATE f.types SET b = 2 RETURNING b, rowid") == [(2, 1)]
    refused(db, "CREATE TABLE f.spans (i INTERVAL)", "(?i)interval")


def test_constraints_and_defaults(db):
    db.execute("CREATE TABLE f.t (id INT PRIMARY KEY, name TEXT NOT NULL DEFAULT 'none', code INT UNIQUE)")
    db.execute("INSERT INTO f.t (id) VALUES (1), (2)")
    refused(db, "INSERT INTO f.t VALUES (3, NULL, 1)", "NOT NULL|non-nullable")
    refused(db, "INSERT INTO f.t (id) VALUES (3), (1)", r"same key \(id\)")
    refused(db, "UPDATE f.t SET code = 5", r"same key \(code\)")
    refused(db, "CREATE TABLE f.u (a INT CHECK (a > 0))", "cannot enforce CHECK")
    db.execute("UPDATE f.t SET id = id + 1")
    assert rows(db, "FROM f.t ORDER BY id") == [(2, "none", None), (3, "none", None)]
    db.execute("INSERT INTO f.t (id) VALUES (3), (4) ON CONFLICT (id) DO NOTHING")
    upsert = "INSERT INTO f.t VALUES (2, 'two', 2) ON CONFLICT (id) DO UPDATE SET name = excluded.name"
    refused(db, upsert, "sends wrong values")
    assert rows(db, "SELECT id, name FROM f.t ORDER BY id") == [(2, "none"), (3, "none"), (4, "none")]


def test_create_alter_and_drop(db, folder):
    db.execute("""
        CREATE SCHEMA f.s;
        CREATE SCHEMA IF NOT EXISTS f.S;
        CREATE TABLE f.s.t AS SELECT 1 AS a, 2 AS b;
        CREATE TABLE IF NOT EXISTS f.s.T (other INT);
        ALTER TABLE f.s.t ADD COLUMN c TEXT;
        ALTER TABLE f.s.t DROP COLUMN b;
        ALTER TABLE f.s.t ADD COLUMN IF NOT EXISTS c INT;
        ALTER TABLE f.s.t DROP COLUMN IF EXISTS b;
        ALTER TABLE f.s.t RENAME COLUMN a TO id;
        ALTER TABLE f.s.t ALTER c SET DEFAULT 'x';
        ALTER TABLE f.s.t RENAME TO u;
        ALTER TABLE f.s.u ALTER id SET NOT NULL;
        COMMENT ON TABLE f.s.u IS 'table';
        COMMENT ON COLUMN f.s.u.c IS 'column';
        INSERT INTO f.s.u (id) VALUES (2);
        CREATE VIEW f.s.v AS SELECT max(id) FROM u;
        ALTER VIEW f.s.v RENAME TO w;
    """)
    assert rows(db, "FROM f.s.u") == [(1, None), (2, "x")]
    assert value(db, "FROM f.s.w") == 2
    columns = """SELECT column_name, is_nullable, column_default, comment
        FROM duckdb_columns() WHERE table_name = 'u' """
    assert rows(db, columns) == [("id", False, None, None), ("c", True, "'x'", "column")]
    assert value(db, "SELECT comment FROM duckdb_tables() WHERE table_name = 'u'") == "table"
    assert sorted(on_disk(folder / "s")) == ["u.parquet", "w.view.sql"]
    refused(db, "ALTER TABLE f.s.u ALTER c SET NOT NULL", "(?i)null")
    refused(db, "ALTER TABLE f.s.u ALTER c TYPE INT", "does not support changing a column's type")
    db.execute("ALTER TABLE f.s.u ALTER c DROP DEFAULT; ALTER TABLE f.s.u ALTER id DROP NOT NULL")
    assert rows(db, "INSERT INTO f.s.u DEFAULT VALUES RETURNING *") == [(None, None)]
    assert rows(db, columns) == [("id", True, None, None), ("c", True, None, "column")]
    db.execute(
        "DROP VIEW f.s.w; DROP TABLE IF EXISTS f.s.nothing; DROP TABLE f.eu.cities; DROP SCHEMA f.s CASCADE"
    )
    assert list(on_disk(folder)) == ["numbers.parquet"]
    assert not (folder / "s").exists()


def test_rollback_leaves_nothing(db, folder):
    before = on_disk(folder)
    db.execute("BEGIN; DELETE FROM f.numbers; DROP TABLE f.eu.cities; CREATE TABLE f.t AS SELECT 1 AS a")
    db.execute("ALTER TABLE f.numbers ADD COLUMN more INT")
    assert rows(db, "SELECT count(more), (FROM f.t) FROM f.numbers") == [(0, 1)]
    db.execute("ROLLBACK")
    assert on_disk(folder) == before
    assert rows(db, "FROM f.numbers WHERE n = 1") == [(1, "t1")]
    assert value(db, "SELECT count(*) FROM f.eu.cities") == 2
    refused(db, "FROM f.t", "does not exist")


def test_uncommitted_columns_never_misname_another_connections_rows(db):
    """DuckDB's connections share one list of tables."""
    db.execute("BEGIN; ALTER TABLE f.numbers DROP COLUMN n; FROM f.numbers LIMIT 1")
    refused(db.cursor(), "SELECT text FROM f.numbers", "not those that the client has listed")
    db.execute("COMMIT")
    assert value(db.cursor(), "SELECT max(text) FROM f.numbers") == "t6"


def test_a_failed_statement_writes_nothing(db, folder):
    before = on_disk(folder)
    refused(
        db,
        "INSERT INTO f.numbers SELECT range, if(range < 9000, 'x', error('late')) FROM range(10_000)",
        "late",
    )
    assert on_disk(folder) == before


def test_snapshots_and_conflicts(db):
    other = db.cursor()
    db.execute("BEGIN; INSERT INTO f.eu.cities VALUES ('Bern')")
    assert value(other, "SELECT count(*) FROM f.eu.cities") == 2
    other.execute("DELETE FROM f.numbers WHERE n >= 10")
    assert value(db, "SELECT count(*) FROM f.numbers") == 10_000
    db.execute("DELETE FROM f.numbers WHERE n = 0")
    refused(db, "COMMIT", "numbers.parquet has changed")
    assert rows(db, "SELECT count(*), (SELECT count(*) FROM f.eu.cities) FROM f.numbers") == [(10, 2)]


def test_readers_never_see_half_a_commit(db):
    db.execute("CREATE TABLE f.a AS SELECT 0 AS n; CREATE TABLE f.b AS SELECT 0 AS n")

    def transfer(cursor):
        for _ in range(15):
            cursor.execute("BEGIN; UPDATE f.a SET n = n + 1; UPDATE f.b SET n = n - 1; COMMIT")

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(transfer, db.cursor())
        while not writer.done():
            assert value(db, "SELECT a.n + b.n FROM f.a, f.b") == 0
        writer.result()
    assert value(db, "FROM f.a") == 15


def test_a_transaction_outlives_its_workers(db, folder):
    before = on_disk(folder)
    db.execute("BEGIN; DELETE FROM f.numbers WHERE n > 0")
    workers = rows(db, f"SELECT pid FROM vgi_worker_pool() WHERE contains(worker_path, '{folder}')")
    assert workers
    for (pid,) in workers:
        os.kill(pid, signal.SIGKILL)
    assert on_disk(folder).items() >= before.items()
    db.execute("FROM vgi_worker_pool_flush(); COMMIT")
    assert pq.read_table(folder / "numbers.parquet")["n"].to_pylist() == [0]


@pytest.mark.parametrize(
    "name", ["../outside", "/tmp/outside", ".transactions", "a/b", "..", "x" * 201, "a\nb"]
)
def test_names_stay_inside_the_folder(db, folder, name):
    before = on_disk(folder.parent)
    for statement in (
        'CREATE TABLE f."{}" (a INT)',
        'CREATE SCHEMA f."{}"',
        'ALTER TABLE f.numbers RENAME TO "{}"',
        'CREATE VIEW f."{}" AS SELECT 1',
    ):
        refused(db, statement.format(name), "cannot name a file")
    assert on_disk(folder.parent) == before


def test_paths_stay_inside_the_folder(db, folder, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    pq.write_table(pa.table({"n": [1]}), outside / "secret.parquet")
    (folder / "link").symlink_to(outside)
    (folder / "secret.parquet").symlink_to(outside / "secret.parquet")
    for path in (
        "../outside/secret.parquet",
        f"{outside}/secret.parquet",
        "link/secret.parquet",
        "secret.parquet",
    ):
        refused(db, f"FROM f.read_file('{path}')", "has no table or branch")
    refused(db, "FROM f.secret", "does not exist")
    refused(db, "CREATE TABLE f.secret (a INT)", "has changed")
    for path in ("../outside/x.arrow", f"{outside}/x.arrow", "link/x.arrow", ".transactions/x.arrow"):
        refused(db, f"COPY (SELECT 1) TO '{path}' (FORMAT 'f.arrow')", "inside the folder")
        refused(db, f"COPY f.numbers FROM '{path}' (FORMAT 'f.arrow')", "inside the folder")
    refused(db, "COPY (SELECT 1) TO 'numbers.parquet' (FORMAT 'f.arrow')", "does not end in .arrow")
    assert list(on_disk(outside)) == ["secret.parquet"]


def test_copy_to_and_from(db, folder, scratch):
    query = "SELECT n, text FROM f.numbers ORDER BY n DESC"
    assert value(db, f"COPY ({query}) TO 'eu/out.arrow' (FORMAT 'f.arrow')") == 10_000
    assert pa.ipc.open_file(folder / "eu" / "out.arrow").read_all()["n"].to_pylist() == list(
        range(9999, -1, -1)
    )
    assert not list(scratch.rglob("journal"))
    refused(db, "COPY (SELECT error('no') FROM range(9)) TO 'eu/out.arrow' (FORMAT 'f.arrow')", "no")
    db.execute("CREATE TABLE local (a INT, b TEXT); CREATE TABLE tiny (a TINYINT, b TEXT)")
    for table in ("local", "f.numbers"):
        assert value(db, f"COPY {table} FROM '{folder}/eu//out.arrow' (FORMAT 'f.arrow')") == 10_000
    assert rows(db, "FROM local") == rows(db, f"SELECT DISTINCT * FROM ({query}) ORDER BY n DESC")
    assert value(db, "SELECT count(*) FROM f.numbers") == 20_000
    refused(db, "COPY tiny FROM 'eu/out.arrow' (FORMAT 'f.arrow')", '"a" is Int8, and cannot hold')
    db.execute("COPY (FROM local WHERE false) TO 'empty.arrow' (FORMAT 'f.arrow')")
    assert pa.ipc.open_file(folder / "empty.arrow").schema.names == ["a", "b"]


def test_copy_with_an_option_a_secret_and_a_setting(db, folder):
    copy = "COPY f.eu.cities TO 'masked.arrow' (FORMAT 'f.arrow', mask 'city')"
    refused(db, copy, "needs CREATE SECRET")
    db.execute(f"CREATE SECRET (TYPE folder_mask, key 'k'); SET folder_mask_digits = 8; {copy}")
    expected = [hmac.new(b"k", city, "sha256").hexdigest()[:8] for city in (b"Oslo", b"Rome")]
    assert pa.ipc.open_file(folder / "masked.arrow").read_all()["city"].to_pylist() == expected


def test_the_option_compression(duckdb, folder):
    duckdb.execute(
        f"ATTACH 'folder' AS f (TYPE vgi, LOCATION 'parquet-catalog {folder}', compression 'zstd(3)')"
    )
    (folder / "numbers.parquet").chmod(0o640)
    duckdb.execute("DELETE FROM f.numbers WHERE n = 0")
    assert pq.read_metadata(folder / "numbers.parquet").row_group(0).column(0).compression == "ZSTD"
    assert (folder / "numbers.parquet").stat().st_mode & 0o777 == 0o640


def test_read_only_on_a_socket(duckdb, folder, tmp_path):
    socket = tmp_path / "s"
    with subprocess.Popen(["parquet-catalog", folder, "--read-only", "--socket", socket]) as worker:
        try:
            wait_for(lambda: is_listening(socket))
            duckdb.execute(f"ATTACH 'folder' AS f (TYPE vgi, LOCATION 'unix://{socket}')")
            assert value(duckdb, "SELECT sum(n) FROM f.numbers") == 49_995_000
            refused(duckdb, "DELETE FROM f.numbers", "does not support DELETE")
            refused(duckdb, "DROP TABLE f.numbers", "--read-only")
            refused(duckdb, "COPY f.numbers TO 'x.arrow' (FORMAT 'f.arrow')", "--read-only")
            assert not (folder / ".transactions").exists()
        finally:
            worker.terminate()
