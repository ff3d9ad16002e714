"""Serves the example scripts of Exasol's UDF protocol v2 on a Unix socket."""

import argparse
import contextlib
import os
import signal
import socket
import sys
import threading
from pathlib import Path

from udf_runner.connection import Connection
from udf_runner.handlers import HANDLERS


def socket_path(address: str) -> Path:
    scheme, _, path = address.partition(":")
    if scheme != "unix" or not path:
        raise argparse.ArgumentTypeError(f"{address!r} is not unix:PATH")
    return Path(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listen", required=True, type=socket_path, metavar="unix:PATH")
    path: Path = parser.parse_args().listen

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.umask(0o177)  # The socket is private from its first moment.
    with socket.socket(socket.AF_UNIX) as listener, contextlib.suppress(KeyboardInterrupt):
        try:
            listener.bind(str(path))
        except OSError as error:
            sys.exit(f"cannot listen on unix:{path}: {error}")
        try:
            listener.listen()
            print(f"listening on unix:{path}", file=sys.stderr)
            while True:
                transport, _ = listener.accept()
                threading.Thread(target=Connection(transport, HANDLERS).serve, daemon=True).start()
        finally:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
