"""The examples in the manual of scripts."""

import os
import re
import subprocess
import sys
from pathlib import Path

from udf_python import run

PAGE = (Path(__file__).parents[3] / "docs/python-scripts.md").read_text()
SHARE, ORDERS_OF, SHOUT = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)


def test_share(runner):
    assert runner.run(SHARE, [(1.0,), (3.0,)]) == [(1.0, 0.25), (3.0, 0.75)]


def test_the_command_runs_share(udf, tmp_path):
    (tmp_path / "share.sql").write_text(SHARE)
    (tmp_path / "data.csv").write_text("x\n1\n3\n")
    [command] = re.findall(r"^udf run .*", PAGE, re.MULTILINE)
    path = os.pathsep.join([str(udf.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = subprocess.check_output(command, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path})
    assert printed.decode().split() == ["x,share", "1.0,0.25", "3.0,0.75"]


def test_orders_of():
    orders = {1: [("pen",), ("ink",)], 2: []}
    assert run(ORDERS_OF, [(1,), (2,)], query=lambda _, parameters: orders[parameters[0]]) == orders[1]


def test_shout(runner):
    assert runner.run(SHOUT, [(b"one\ntwo",)], large_args=0, large_results=0) == [(b"ONE\nTWO",)]
