"""This build beside another, or beside itself with --full-precision."""

import os
from contextlib import ExitStack
from pathlib import Path

from .server import NO_CACHE, serving
from .speed import CLIENTS, in_turns
from .timing import show, timed
from .workload import Workload

ROUNDS = 4


def compare(workload: Workload, builds: list[tuple[Path, list[str]]]) -> None:
    with ExitStack() as stack:
        cold = [stack.enter_context(serving(esci, NO_CACHE, *flags)) for esci, flags in builds]
        for server in cold:
            timed(server.explain, workload.bodies(10, 20))
        contenders = {"this": cold[0].explain, "the other": cold[1].explain}
        own, other = in_turns(dict(contenders), workload.bodies(200, 20))
        show("20 sentences, cold: times as fast", other.milliseconds() / own.milliseconds())

        warm = [stack.enter_context(serving(esci, *flags)) for esci, flags in builds]
        cached = workload.bodies(8, 20) * CLIENTS
        for title, servers, bodies in [
            ("cold", cold, workload.bodies(4 * CLIENTS, 20)),
            ("fast", cold, workload.bodies(8 * CLIENTS, 20, model="fast")),
            ("cached", warm, cached),
        ]:
            rates = [
                [timed(it.explain, bodies, CLIENTS).rate for it in servers]
                for _ in range(ROUNDS + 1)
            ]
            own_rate, other_rate = (sum(it) / ROUNDS for it in zip(*rates[1:], strict=True))
            show(
                f"{CLIENTS} clients, {title}, a second",
                f"{own_rate:.1f} over {other_rate:.1f}: {own_rate / other_rate:.2f}",
            )


def other_build(workload: Workload) -> None:
    compare(workload, [(workload.esci, []), (Path(os.environ["OTHER_ESCI"]), [])])


def precision(workload: Workload) -> None:
    compare(workload, [(workload.esci, []), (workload.esci, ["--full-precision"])])
