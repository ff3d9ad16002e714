"""The PySpark adapter, on a cluster of two executor processes on loopback."""

import sys
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from pyspark.errors import PythonException
from pyspark.sql import SparkSession

from udf_python import Connection, UsageError, spark

EXAMPLES = Path(__file__).parents[3] / "examples/python"
COUNT = "CREATE PYTHON3 SET SCRIPT n(x INT) RETURNS INT AS\ndef run(ctx): return ctx.size()"
WHERE = """CREATE PYTHON3 SCALAR SCRIPT place() EMITS (executor CLOB, runner INT, vm CLOB) AS
import os
def run(ctx): ctx.emit(os.getcwd(), os.getpgid(0), exa.meta.vm_id)"""


@pytest.fixture(scope="module")
def session(tmp_path_factory, wait_until):
    scratch = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.task.maxFailures": "1",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            wait_until(lambda: len(session.sparkContext._jsc.statusTracker().getExecutorInfos()) == 3)
            yield session


def rows(frame):
    return sorted(map(tuple, frame.collect()), key=repr)


def test_each_executor_reuses_its_runner_only_within_a_job(session):
    first, second = (rows(spark.run(WHERE, session.range(8, numPartitions=8))) for _ in range(2))
    executors, runners, machines = map(set, zip(*first, strict=True))
    assert (len(executors), len(runners), len(machines)) == (2, 2, 8)
    assert runners.isdisjoint(runner for _, runner, _ in second)


def test_a_scalar_script_keeps_columns_beside_its_rows(session):
    frame = session.range(1000).selectExpr("array(id) AS ids", "repeat('w ', id % 3) AS text")
    output = spark.run(EXAMPLES / "split_words.sql", frame, args="text", keep="ids")
    assert output.dtypes == [("ids", "array<bigint>"), ("word", "string")]
    assert Counter(ids[0] for ids, _ in output.collect()) == +Counter({n: n % 3 for n in range(1000)})


def test_a_set_script_gets_whole_groups_in_its_order(session):
    frame = session.range(900).selectExpr(
        "int(id % 3) AS `shop.id`", "date_sub(date'2024-01-01', int(id)) AS day", "id AS amount"
    )
    output = spark.run(EXAMPLES / "running_total.sql", frame, group_by="SHOP.ID")
    expected = [(n % 3, date(2024, 1, 1) - timedelta(n), n, sum(range(n, 900, 3))) for n in range(900)]
    assert rows(output) == sorted(expected, key=repr)


def test_texts_that_are_one_value_of_their_declared_type_are_one_group(session):
    frame = session.createDataFrame([("7", 1, 0), ("07", 1, 0), ("8", 1, 0)], "k string, j int, x int")
    options = {"args": "x", "types": "k INT"}
    assert rows(spark.run(COUNT, frame, group_by="k", **options)) == [(7, 2), (8, 1)]
    assert rows(spark.run(COUNT, frame, group_by=["k", "j"], **options)) == [(7, 1, 2), (8, 1, 1)]


def test_groups_and_empty_input_are_as_in_exasol(session):
    frame = session.sql("VALUES ('', 1), (NULL, 2), ('a', 3) AS t(k, x)").repartition(3)
    assert rows(spark.run(COUNT, frame, group_by="k")) == [("a", 1), (None, 2)]
    assert rows(spark.run(COUNT, frame, args="x")) == [(3,)]
    for empty in (frame.limit(0), frame.where("x > 9")):
        assert rows(spark.run(COUNT, empty, args="x")) == [(None,)]
        assert rows(spark.run(COUNT, empty, group_by="k")) == []


def test_another_runner_with_dynamic_columns_keeps_every_value(session, udf):
    row = (2**53 + 1, Decimal("1.25"), "é", datetime(2024, 1, 2, 3, 4, 5, 6), timedelta(1, 2, 3), True)
    schema = "a long, b decimal(9,2), c string, d timestamp, e interval day to second, f boolean"
    frame = session.createDataFrame([row], schema)
    assert rows(spark.run("echo", frame, command=[udf, "serve"])) == [row]


def test_grants_reach_the_executors_and_results_get_sparks_types(session):
    script = """CREATE PYTHON3 SCALAR SCRIPT f() EMITS (who CLOB, moment TIMESTAMP, h HASHTYPE(1 BYTE)) AS
def run(ctx): ctx.emit(exa.get_connection("ftp").user, exa.import_script("lib").AT, b"x")"""
    grants = {
        "connections": {"ftp": Connection("ftp://files.example.com", "loader")},
        "scripts": {"lib": "import datetime; AT = datetime.datetime(2024, 1, 2, 3)"},
    }
    assert rows(spark.run(script, session.range(1), **grants)) == [("loader", datetime(2024, 1, 2, 3), b"x")]


def test_mistakes_fail_at_the_driver_and_scripts_fail_the_job(session):
    with pytest.raises(UsageError, match='no column "absent"'):
        spark.run(COUNT, session.range(1), group_by="absent")
    failing = COUNT + "\ndef cleanup(): raise OSError('too late')"
    with pytest.raises(PythonException, match="too late"):
        spark.run(failing, session.range(1), args="id", group_by="id").collect()


def test_the_manuals_example(session, doc_examples):
    [example] = [example for example in doc_examples("docs/python-calling.md") if "spark" in example]
    exec(example.replace("examples/data", f"{Path.cwd()}/examples/data"), {"session": session})
