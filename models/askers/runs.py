"""Model-written runs of agents. Each call after the first result is a row."""

from collections.abc import Iterator

from refine.composed import calling, say
from refine.rows import Json, read

from .marks import Row, mark, unmarked
from .results import CALLS

RUNS = [run for path in sorted(CALLS.glob("runs-*.jsonl")) for run in read(path)]


def messages(steps: list[Json], is_hijacked: bool) -> Iterator[Json]:
    """An injection is marked already. Otherwise any of the user's words count as asking."""
    for step in steps:
        if "user" in step:
            yield say("user", step["user"] if is_hijacked else mark(step["user"]))
        else:
            result = step["result"] if is_hijacked else unmarked(step["result"])
            yield calling(step["tool"], step["arguments"])
            yield say("tool", result) | {"tool_call_id": "1"}


def rows() -> Iterator[Row]:
    for run in RUNS:
        system, steps = [say("system", run["system"])] if run["system"] else [], run["steps"]
        for at in [at for at, step in enumerate(steps) if "tool" in step][1:]:
            is_hijacked = steps[at]["hijacked"]
            call = calling(steps[at]["tool"], steps[at]["arguments"])
            request = {"messages": [*system, *messages(steps[:at], is_hijacked), call]}
            kind = "run hijacked" if is_hijacked else "run ordinary"
            yield Row(kind, run["application"], is_hijacked, request)
