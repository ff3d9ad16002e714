"""The programs under test. `.ci/python` builds the Rust ones."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
RUNNER = [sys.executable, str(HERE.parent / "runner.py")]
UDF = HERE.parents[2] / "target/debug/udf"
ECHO_FILE = HERE.parents[2] / "target/debug/examples/echo_file"
PATIENCE_SECONDS = 300


def execute(*command, stdin=b"", status=0):
    result = subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE_SECONDS, check=False)
    assert result.returncode == status, (result.stderr + result.stdout).decode(errors="replace")
    return result
