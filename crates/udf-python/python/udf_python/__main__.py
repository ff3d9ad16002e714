"""The `udf-python` command."""

import faulthandler
import os
import signal
import sys

from udf_python import _bootstrap
from udf_python._native import serve


def _leave_signals_alone() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_DFL)


def main() -> int:
    # The server handles them, but not in the children that a script forks.
    _leave_signals_alone()
    os.register_at_fork(after_in_child=_leave_signals_alone)
    faulthandler.enable()
    # A script's argparse must not see the runner's options.
    arguments, sys.argv[1:] = sys.argv[1:], []
    return serve(arguments, sys.executable, _bootstrap.ARGUMENTS)


if __name__ == "__main__":
    sys.exit(main())
