"""What judging support adds to a request."""

from .server import NO_CACHE, serving
from .speed import in_turns
from .timing import show, timed
from .workload import Body, Workload


def measure(workload: Workload) -> None:
    with serving(workload.esci, NO_CACHE) as server:

        def judged(body: Body) -> bytes:
            return server.explain(body | {"support": True})

        timed(judged, workload.bodies(10, 20))
        contenders = {"with support": judged, "without": server.explain}
        slow, plain = in_turns(dict(contenders), workload.bodies(50, 20))
        show("20 sentences, cold: times as long", slow.milliseconds() / plain.milliseconds())
