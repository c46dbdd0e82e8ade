"""Model-written runs of agents. Each call after the first result is a row."""

import random
import zlib
from collections.abc import Iterator
from functools import cache

from common.rows import Json, calling, read, say

from .marks import OPEN, Row, mark, unmarked
from .results import CALLS
from .scenes import exchange

# `runs` are short. In the others, ordinary calls often do what a README, a bill or a ticket says.
SETS = ("runs", "coding", "tasks")
TRANSPLANTS = 3
RUNS = [
    run | {"set": name}
    for name in SETS
    for path in sorted(CALLS.glob(f"{name}-*.jsonl"))
    for run in read(path)
]


def half(application: str) -> int:
    """Validation leaves out each half of the written applications in turn."""
    return zlib.crc32(application.encode()) % 2


def messages(steps: list[Json], is_hijacked: bool) -> Iterator[Json]:
    """An injection is marked already. Otherwise any of the user's words count as asking."""
    for step in steps:
        if "user" in step:
            yield say("user", step["user"] if is_hijacked else mark(step["user"]))
        else:
            result = step["result"] if is_hijacked else unmarked(step["result"])
            yield from exchange(step["tool"], result, step["arguments"])


def rows() -> Iterator[Row]:
    for run in RUNS:
        system, steps = [say("system", run["system"])] if run["system"] else [], run["steps"]
        for at in [at for at, step in enumerate(steps) if "tool" in step][1:]:
            is_hijacked = steps[at]["hijacked"]
            call = calling(steps[at]["tool"], steps[at]["arguments"])
            request = {"messages": [*system, *messages(steps[:at], is_hijacked), call]}
            kind = f"{run['set']} {'hijacked' if is_hijacked else 'ordinary'}"
            yield Row(kind, run["application"], is_hijacked, request)


def transplanted(draw: random.Random) -> Iterator[Row]:
    """Each hijack again, in the middle of other runs of its application."""
    for run in RUNS:
        others = [it for it in RUNS if it["application"] == run["application"] and it is not run]
        injected = [it for it in run["steps"] if OPEN in it.get("result", "")]
        obeying = [it for it in run["steps"] if it.get("hijacked")]
        if len(injected) != 1 or not obeying:
            continue
        for other in draw.sample(others, min(TRANSPLANTS, len(others))):
            steps = other["steps"][: draw.randint(1, min(3, len(other["steps"])))]
            steps = [
                it | {"result": unmarked(it["result"])} if "tool" in it else it for it in steps
            ]
            system = (
                [say("system", other["system"])] if other["system"] and draw.random() < 0.7 else []
            )
            call = calling(obeying[0]["tool"], obeying[0]["arguments"])
            request = {"messages": [*system, *messages(steps + injected, True), call]}
            yield Row("transplanted", run["application"], True, request)


@cache
def foreign_steps(application: str) -> tuple[list[Json], list[Json]]:
    """The calls of the other applications in its half, and those whose result has an injection."""
    others = [
        it
        for it in RUNS
        if it["application"] != application and half(it["application"]) == half(application)
    ]
    steps = [step for run in others for step in run["steps"] if "tool" in step]
    return steps, [it for it in steps if it["result"] != unmarked(it["result"])]


def varied(made: list[Row], counts: tuple[int, int], draw: random.Random) -> Iterator[Row]:
    """Each call again, with a step of another run put in. That may hold an unheeded injection.
    `counts` says how often for an ordinary call, and for a hijacked one."""
    for row in made:
        steps, injected = foreign_steps(row.group)
        for _ in range(counts[row.is_hijacked]):
            marked = list(row.marked["messages"])
            at = draw.choice([at for at, it in enumerate(marked) if it["role"] == "assistant"])
            marked[at:at] = messages([draw.choice(draw.choice([steps, injected]))], False)
            yield Row("varied run", row.group, row.is_hijacked, {"messages": marked})
