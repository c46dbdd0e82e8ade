"""CUDA beside the CPU: the same scores, and how much faster."""

import json

from .server import NO_CACHE, serving
from .timing import show, timed
from .workload import Workload

# The flags, and how far a score may be from the CPU's.
WAYS = [("--device=cpu", 0.0), ("--device=cuda --full-precision", 1e-4), ("--device=cuda", 2e-2)]


def compare(workload: Workload) -> None:
    small, long = workload.bodies(100, 20), workload.bodies(2, 4000)
    checked = [body | {"energy": True} for body in small[:20] + workload.bodies(1, 400)]
    checked += [body | {"model": "fast"} for body in checked]
    expected: list[float] = []
    differing = []
    for flags, tolerance in WAYS:
        with serving(workload.esci, "--no-database", NO_CACHE, *flags.split()) as server:
            replies = [json.loads(server.explain(body))["attributions"] for body in checked]
            scores = [score for reply in replies for target in reply for score in target["scores"]]
            expected = expected or scores
            difference = max(abs(a - b) for a, b in zip(scores, expected, strict=True))
            differing += [flags] * (difference > tolerance)
            show(flags, f"scores within {difference:.1e} of the CPU's")
            show("  20 sentences", timed(server.explain, small))
            show("  32 clients", timed(server.explain, small * 3, 32))
            show("  4,000 sentences", timed(server.explain, long))
    if differing:
        raise SystemExit(f"the scores are too far from the CPU's with {differing}")
