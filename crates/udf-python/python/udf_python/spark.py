"""Runs a script over a PySpark DataFrame, with a runner beside each executor."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING
from uuid import uuid4

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_schema

from udf_python.client import Meta, Runner, requests
from udf_python.client.options import Options, RunnerOptions, Script, split
from udf_python.client.results import to_reader

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["run"]

_PLACEHOLDER = "placeholder"

# This Python worker's runner, for one call of `run`. Another may be less trusted, and gets a new one.
_runners: dict[str, Runner] = {}


def run(script: Script, frame: DataFrame, **options: Unpack[Options]) -> DataFrame:
    """The script's output over `frame`, which Spark computes when it is needed.

    A SCALAR script runs over each partition, and a SET script over each group. The options are those of
    `udf_python.run`. Files of scripts are read here, and the executors need only this package.
    """
    runner_options, call_options = split(options)
    runner_options["scripts"] = requests.sources_by_name(runner_options.get("scripts", {}))
    text, _ = requests.resolve(script)
    empty = frame.limit(0).toArrow()
    # A stream that is not read runs nothing, but knows its columns.
    with Runner(**runner_options) as runner, runner.stream(text, empty, **call_options) as planned:
        schema = from_arrow_schema(to_reader(planned).schema, prefer_timestamp_ntz=True)
        group_by, retyped = planned._layout.group_by, planned._layout.retyped
    output_schema = frame.sparkSession.createDataFrame([], schema).limit(0).toArrow().schema
    names, job_id = frame.columns, uuid4().hex

    def apply(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        batches = (_without_placeholder(batch).rename_columns(names) for batch in batches)
        first = next(batches, None)
        if first is None:
            return
        table = pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))
        options = call_options.copy()
        options["meta"] = _task_meta() | options.get("meta", Meta())
        with _runner_for(job_id, runner_options).stream(text, table, **options) as output:
            yield from (batch.cast(output_schema) for batch in to_reader(output))

    # The operators read a dot in a column's name as a path.
    frame = frame.toDF(*(f"c{position}" for position in range(len(names))))
    if group_by:
        fields = {at: frame.schema.fields[at] for at in group_by}
        keys = {field.name: _as_in_exasol(field) for field in fields.values()}
        # Several texts may be one value of a declared type, as "7" and "07" are, so the call groups those.
        texts = [at for at in retyped if at in fields and isinstance(fields[at].dataType, types.StringType)]
        own = [field.name for at, field in fields.items() if at not in texts]
        return frame.withColumns(keys).groupBy(*own).applyInArrow(apply, schema)
    if group_by is not None:
        frame = _with_placeholder(frame).repartition(1)
    return frame.mapInArrow(lambda batches: apply(iter(batches)), schema)


def _with_placeholder(frame: DataFrame) -> DataFrame:
    """Spark skips an empty partition, for which a SET script still has a row of output."""
    placeholder = frame.sparkSession.range(1).toDF(_PLACEHOLDER)
    return frame.unionByName(placeholder, allowMissingColumns=True)


def _without_placeholder(batch: pa.RecordBatch) -> pa.RecordBatch:
    if _PLACEHOLDER not in batch.column_names:
        return batch
    return batch.filter(batch[_PLACEHOLDER].is_null()).drop_columns(_PLACEHOLDER)


def _runner_for(job_id: str, options: RunnerOptions) -> Runner:
    if job_id not in _runners:
        while _runners:
            _runners.popitem()[1].close()
        if not options.get("command") and not options.get("address"):
            # It serves one script, which therefore needs no process of its own.
            options = options | {"command": [*requests.OWN_RUNNER, "--in-process"]}
        _runners[job_id] = Runner(**options)
    return _runners[job_id]


def _task_meta() -> Meta:
    task = TaskContext.get()
    return Meta(vm_id=task.taskAttemptId()) if task else Meta()


def _as_in_exasol(field: types.StructField) -> Column:
    """A group column in which the empty string and NaN are NULL, so that they make one group with it."""
    column = functions.col(field.name)
    if isinstance(field.dataType, types.StringType):
        return functions.when(column != "", column)
    if isinstance(field.dataType, types.FloatType | types.DoubleType):
        return functions.when(~functions.isnan(column), column)
    return column
