"""`ctx` in all four shapes."""

import pytest

from udf_python import DataError, ScriptError

WALK = """
def rows(ctx):
    yield ctx.x
    while ctx.next():
        yield ctx.x
"""


def script(head, body):
    return f"CREATE PYTHON3 {head} AS\n{body}"


def test_scalar_returns(runner):
    add = script(
        "SCALAR SCRIPT add(a INT, b INT) RETURNS INT", "def run(ctx): return ctx.a + ctx['b'] + ctx[0]"
    )
    assert runner.run(add, [(1, 2), (30, 4)]) == [(4,), (64,)]


def test_scalar_emits(runner):
    words = script(
        "SCALAR SCRIPT words(text VARCHAR(20)) EMITS (word VARCHAR(9), n INT)",
        "def run(ctx):\n    for word in (ctx.text or '').split(): ctx.emit(word, len(word))",
    )
    assert runner.run(words, [("a bc",), (None,), ("def",)]) == [("a", 1), ("bc", 2), ("def", 3)]


def test_set_returns(runner):
    total = script("SET SCRIPT total(x INT) RETURNS INT", WALK + "def run(ctx): return sum(rows(ctx))")
    assert runner.run(total, [("a", 1), ("b", 5), ("a", 2)], group_by=0) == [("a", 3), ("b", 5)]


def test_set_emits_in_the_declared_order(runner):
    running = script(
        "SET SCRIPT running(x INT ORDER BY x DESC) EMITS (total INT)",
        WALK + "import itertools\ndef run(ctx):\n    for n in itertools.accumulate(rows(ctx)): ctx.emit(n)",
    )
    assert runner.run(running, [(1,), (3,), (2,)]) == [(3,), (5,), (6,)]


def test_dynamic_input_and_output(runner):
    mirror = script(
        "SCALAR SCRIPT mirror(...) EMITS (...)",
        """
def default_output_columns():
    return ", ".join(f"c{c.name} {c.sql_type}" for c in reversed(exa.meta.input_columns))
def run(ctx):
    ctx.emit(ctx["1"], ctx[0])
""",
    )
    assert runner.run(mirror, [{"a": 1, "b": "x"}]) == [{"c1": "x", "c0": 1}]
    assert runner.run(mirror, [{"a": 1, "b": "x"}], emits="p CHAR(2), q DOUBLE") == [{"p": "x ", "q": 1.0}]


def test_many_columns_and_awkward_names(runner):
    names = [f"c{n}" for n in range(100)] + ["size", "get_batch", "two words"]
    wide = script(
        "SET SCRIPT wide({}) EMITS (a INT, b INT, c INT, d INT, e INT, f INT)".format(
            ", ".join(f'"{name}" INT' for name in names)
        ),
        "def run(ctx): ctx.emit(ctx.c0, ctx.c99, ctx['size'], ctx.size(), ctx.get_batch, ctx['two words'])",
    )
    assert runner.run(wide, [tuple(range(103))]) == [(0, 99, 100, 1, 101, 102)]


def test_a_script_may_keep_its_own_attributes_on_ctx(runner):
    count = script(
        "SCALAR SCRIPT count(x INT) RETURNS INT",
        "def run(ctx):\n    ctx.seen = getattr(ctx, 'seen', 0) + 1\n    return ctx.seen",
    )
    assert runner.run(count, [(0,)] * 3) == [(1,), (2,), (3,)]


def test_the_end_of_a_group_stays(runner):
    probe = script(
        "SET SCRIPT probe(x INT) RETURNS VARCHAR(200)",
        """
def run(ctx):
    seen = [ctx.next(), ctx.next(), ctx.next(), ctx.size()]
    try:
        ctx.x
    except RuntimeError:
        seen.append("raises")
    return repr([*seen, ctx.next(reset=True), ctx.x, ctx.next(), ctx.reset(), ctx.x])
""",
    )
    expected = [
        (key, repr([True, False, False, 2, "raises", True, x, True, True, x])) for key, x in [(1, 7), (2, 9)]
    ]
    assert runner.run(probe, [(1, 7), (1, 8), (2, 9), (2, 10)], group_by=0) == expected


# One batch, several that the runner holds, and so many that it has to ask the DB again.
@pytest.mark.parametrize("count", [3, 2_000, 30_000])
def test_size_and_reset_leave_the_cursor_right(runner, count):
    passes = script(
        "SET SCRIPT passes(x INT, padding VARCHAR(1000) ORDER BY x) EMITS (what VARCHAR(9), n INT)",
        WALK
        + """
def run(ctx):
    for _ in range(ctx.x % 1000000 + SKIP): ctx.next()
    ctx.emit("size", ctx.size())
    ctx.emit("here", ctx.x)
    ctx.emit("rest", sum(1 for _ in rows(ctx)))
    ctx.reset()
    ctx.emit("sum", sum(rows(ctx)))
    ctx.reset()
    ctx.emit("first", ctx.x)
""".replace("SKIP", str(count // 2)),
    )
    groups = {key: range(key, key + count) for key in (0, 1_000_000, 2_000_000)}
    data = [(key, x, "p" * 1000) for key, xs in groups.items() for x in xs]
    expected = [
        (key, *pair)
        for key, xs in groups.items()
        for pair in {
            "size": count,
            "here": xs[count // 2],
            "rest": count - count // 2,
            "sum": sum(xs),
            "first": key,
        }.items()
    ]
    assert runner.run(passes, data, group_by=0) == expected


def test_other_threads_may_read_and_emit(runner):
    fan = script(
        "SET SCRIPT fan(x INT, padding VARCHAR(100)) EMITS (x INT, padding VARCHAR(100))",
        WALK
        + """
from multiprocessing.pool import ThreadPool
def run(ctx):
    with ThreadPool(4) as pool:
        for _ in pool.imap_unordered(lambda x: ctx.emit(x, "q" * 100), rows(ctx), chunksize=50): pass
""",
    )
    result = runner.run(fan, [(x, "p" * 100) for x in range(30_000)])
    assert sorted(x for x, _ in result) == list(range(30_000))


def test_a_value_that_reads_ctx_while_it_is_emitted_is_an_error(runner):
    circular = script(
        "SCALAR SCRIPT circular(x INT) EMITS (t TIMESTAMP WITH LOCAL TIME ZONE)",
        """
from datetime import datetime, timedelta, tzinfo
def run(ctx):
    class Zone(tzinfo):
        def utcoffset(self, _): return timedelta(hours=ctx.x)
    ctx.emit(datetime(2020, 1, 1, tzinfo=Zone()))
""",
    )
    with pytest.raises(DataError, match="ctx cannot be used while one of its values is being converted"):
        runner.run(circular, [(1,)])


def test_a_refused_row_leaves_no_trace(runner):
    careful = script(
        "SCALAR SCRIPT careful(x INT) EMITS (a VARCHAR(9), b INT, c DECIMAL(1,0))",
        """
def run(ctx):
    try:
        ctx.emit("first", None, ctx.x)
    except ValueError:
        ctx.emit("second", ctx.x, None)
""",
    )
    assert runner.run(careful, [(1,), (10,), (2,)]) == [
        ("first", None, 1),
        ("second", 10, None),
        ("first", None, 2),
    ]


@pytest.mark.parametrize(
    ("head", "statement", "message"),
    [
        ("SCALAR SCRIPT f(x INT) EMITS (y INT)", "ctx.next()", r"next\(\) is not allowed in a SCALAR"),
        ("SCALAR SCRIPT f(x INT) EMITS (y INT)", "ctx.reset()", r"reset\(\) is not allowed in a SCALAR"),
        ("SCALAR SCRIPT f(x INT) RETURNS INT", "ctx.emit(1)", r"emit\(\) is not allowed in a RETURNS"),
        ("SET SCRIPT f(x INT) RETURNS INT", "ctx.emit(1)", r"emit\(\) is not allowed in a RETURNS"),
        ("SET SCRIPT f(x INT) EMITS (y INT)", "ctx.emit(1, 2)", "has 1 column.*gave 2"),
        ("SET SCRIPT f(x INT) EMITS (y INT)", "ctx.emit()", "has 1 column.*gave 0"),
        ("SET SCRIPT f(x INT) EMITS (y INT)", "ctx.X", r"AttributeError: .* no column 'X'.*\"x\""),
        ("SET SCRIPT f(x INT) EMITS (y INT)", "ctx['y']", "KeyError: .* no column"),
        ("SET SCRIPT f(x INT) EMITS (y INT)", "ctx[1]", "IndexError: .* no column 1"),
        ("SET SCRIPT f(x INT) EMITS (y INT)", "ctx[-1]", "IndexError: .* no column -1"),
    ],
)
def test_misuse_is_named(runner, head, statement, message):
    with pytest.raises(ScriptError, match=message):
        runner.run(script(head, f"def run(ctx): {statement}"), [(1,)])


def test_a_generator_is_no_result(runner):
    with pytest.raises(DataError, match="cannot take a value of type generator"):
        runner.run(script("SCALAR SCRIPT f(x INT) RETURNS INT", "def run(ctx): yield 1"), [(1,)])
