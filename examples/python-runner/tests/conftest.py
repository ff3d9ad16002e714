import subprocess

import pytest
from programs import RUNNER


@pytest.fixture(scope="session")
def socket_path(tmp_path_factory):
    """Where the runner listens, as a process of its own. It must outlive every test, and print nothing."""
    path = tmp_path_factory.mktemp("runner") / "socket"
    with subprocess.Popen(
        [*RUNNER, "--listen", f"unix:{path}"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stderr.readline() == f"listening on unix:{path}\n"
            yield path
        finally:
            process.terminate()
        assert process.stderr.read() == ""
    assert process.returncode == 0
    assert not path.exists()
