"""Runners start, fail, are interrupted and end."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pyarrow as pa
import pytest

import udf_python
from udf_python import CallTimeoutError, CancelledError, Runner, ScriptError, UnavailableError, UsageError

HEADER = "CREATE PYTHON3 SCALAR SCRIPT f(x INT) RETURNS INT AS\nimport os\n"
PID = HEADER + "def run(ctx): return os.getpid()"
GROUP = HEADER + "def run(ctx): return os.getpgid(0)"
IDENTITY = HEADER + "def run(ctx): return ctx.x"
DIVIDE = HEADER + "def run(ctx): return 1 // ctx.x"
SPIN = HEADER + "def run(ctx):\n    print(os.getpid(), flush=True)\n    while True: pass"


def test_no_process_outlives_its_call_or_its_runner(is_running, wait_until):
    [(alone,)] = udf_python.run(PID, [(0,)])
    with Runner() as runner:
        assert runner.run(GROUP, [(0,)]) == runner.run(GROUP, [(0,)])
        [(shared,)] = runner.run(PID, [(0,)])
    [(forgotten,)] = Runner().run(PID, [(0,)])
    wait_until(lambda: not any(map(is_running, [alone, shared, forgotten])))
    with pytest.raises(UsageError, match="closed"):
        runner.run(PID, [(0,)])


def test_each_call_has_fresh_state_and_fails_with_its_cleanup(runner):
    counter = HEADER + "seen = []\ndef run(ctx): seen.append(1 // ctx.x); return len(seen)"
    for _ in range(2):
        assert runner.run(counter, [(1,), (1,)]) == [(1,), (2,)]
        with pytest.raises(ScriptError):
            runner.run(counter, [(1,), (0,)])
    with pytest.raises(ScriptError, match="too late"):
        runner.run(IDENTITY + "\ndef cleanup(): raise OSError('too late')", [(1,)])


def test_an_error_has_a_class_and_a_code_through_readers_streams_and_pickle(runner):
    with pytest.raises(ScriptError, match="ZeroDivisionError") as raised:
        runner.run(DIVIDE, pa.table({"x": [0]}).to_reader()).read_all()
    assert pickle.loads(pickle.dumps(raised.value)).code == "script_error"
    with pytest.raises(ScriptError, match="ZeroDivisionError"):
        list(runner.stream(IDENTITY, runner.stream(DIVIDE, [(0,)])))
    with pytest.raises(pa.ArrowException, match="ZeroDivisionError"):
        pa.table(runner.stream(DIVIDE, [(0,)]))


@pytest.mark.parametrize("options", [{}, {"order_by": 0}])
def test_the_inputs_own_exception_is_raised_as_it_is(examples, options):
    def rows():
        yield from [(1,)] * 5000
        raise LookupError("mine")

    with pytest.raises(LookupError, match="mine"):
        examples.run("total", rows(), **options)


def test_a_dead_runner_is_explained_and_replaced(runner):
    with pytest.raises(UnavailableError, match="SIGKILL"):
        runner.run(HEADER + "def run(ctx): os.kill(os.getppid(), 9); os.read(os.pipe()[0], 1)", [(0,)])
    assert runner.run(IDENTITY, [(1,)]) == [(1,)]


def test_a_runner_that_cannot_start_or_be_reached(tmp_path):
    with pytest.raises(UnavailableError, match="cannot start the runner"):
        udf_python.run("add", [], command=tmp_path / "absent")
    with pytest.raises(UnavailableError, match="cannot connect"):
        udf_python.run("add", [], address=f"unix:{tmp_path}/absent")
    with pytest.raises(UsageError, match="address="):
        udf_python.run("add", [], address="absent")


def test_a_timeout_kills_the_runner_and_the_next_call_starts_another(is_running):
    with Runner() as runner:
        [(group,)] = runner.run(GROUP, [(0,)])
        with pytest.raises(CallTimeoutError, match="within 200ms"):
            runner.run(SPIN, [(0,)], timeout=0.2)
        assert not is_running(group)
        assert runner.run(IDENTITY, [(1,)]) == [(1,)]


def test_another_thread_runs_during_a_call_and_may_close_the_runner(is_running, wait_until):
    pids = []
    with ThreadPoolExecutor() as pool, Runner(on_print=lambda _, text: pids.append(int(text))) as runner:
        spinning = pool.submit(runner.run, SPIN, [(0,)])
        wait_until(lambda: pids)
        assert runner.run(IDENTITY, [(1,)]) == [(1,)]
        runner.close()
        assert isinstance(spinning.exception(), CancelledError)
    wait_until(lambda: not is_running(pids[0]))


def test_threads_share_a_runner(examples):
    barrier = threading.Barrier(4)

    def add(x):
        barrier.wait()
        return examples.run("add", [(x, 1)] * 10_000)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add, range(8))) == [[(x + 1,)] * 10_000 for x in range(8)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_caller_ends_the_script(number, is_running, wait_until):
    program = f"import udf_python; udf_python.run({SPIN!r}, [(0,)])"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, text=True) as caller:
        pid = int(caller.stderr.readline().split()[-1])
        caller.send_signal(number)
        assert caller.stderr.read().endswith("KeyboardInterrupt\n") == (number == signal.SIGINT)
    wait_until(lambda: not is_running(pid))


def test_an_endless_stream_can_be_closed_or_dropped(is_running, wait_until):
    with udf_python.stream(PID, ((x,) for x in count())) as output:
        rows = iter(output)
        (closed,) = next(rows)
    with pytest.raises(CancelledError):
        list(rows)
    [(dropped,)] = islice(udf_python.stream(PID, ((x,) for x in count())), 1)
    wait_until(lambda: not is_running(closed) and not is_running(dropped))


def test_a_fork_leaves_its_parents_runner_alone():
    program = f"""
import os, sys, udf_python
with udf_python.Runner() as runner:
    parents = runner.run({GROUP!r}, [(0,)])
    if os.fork() == 0:
        sys.exit(runner.run({GROUP!r}, [(0,)]) == parents)
    assert os.wait()[1] == 0
    assert runner.run({GROUP!r}, [(0,)]) == parents
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_gibibyte_streams_in_flat_memory():
    script = "CREATE PYTHON3 SCALAR SCRIPT f(s CLOB) RETURNS CLOB AS\ndef run(ctx): return ctx.s"
    program = f"""
import re, udf_python
rows = ((str(n).ljust(10_000),) for n in range(110_000))
assert sum(len(text) for (text,) in udf_python.stream({script!r}, rows)) > 1 << 30
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 200 << 10


def test_a_started_runner_has_its_variables_and_its_cap():
    script = HEADER + "import resource\ndef run(ctx): return resource.getrlimit(resource.RLIMIT_DATA)[0]"
    script += " + int(os.environ['MORE'])"
    assert udf_python.run(script, [(0,)], env={"MORE": "1"}, memory_limit=1 << 30) == [((1 << 30) + 1,)]
    assert "MORE" not in os.environ


def test_a_unix_address(udf, tmp_path, wait_until):
    path = tmp_path / "runner.sock"
    with subprocess.Popen([udf, "serve", "--listen", f"unix:{path}"]) as server:
        try:
            wait_until(path.exists)
            for _ in range(2):
                assert udf_python.run("add", [(1, 2)], address=f"unix:{path}") == [(3,)]
        finally:
            server.terminate()


def test_a_tls_address(udf, certificates, listening):
    own = certificates["runner"]
    tls = ["--tls-cert", own.certificate, "--tls-key", own.key, "--tls-ca", own.ca, "--tls-allow", "db"]
    with listening(udf, "serve", "--listen", "tls://127.0.0.1:0", *tls) as address:
        assert udf_python.run("add", [(1, 2)], address=address, tls=certificates["db"]) == [(3,)]
        with pytest.raises(UsageError, match="needs tls="):
            udf_python.run("add", [(1, 2)], address=address)


def test_the_runner_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "signal.py").write_text("raise SystemExit('a stranger')")
    monkeypatch.chdir(tmp_path)
    with Runner() as runner:
        assert runner.scripts() == []
