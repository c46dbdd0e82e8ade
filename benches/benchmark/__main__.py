"""Measure esci beside sentence-transformers, ONNX Runtime and the arithmetic floor."""

import argparse
from collections.abc import Callable
from pathlib import Path

from . import audit, costliest, deep, devices, guard, load, long, speed, support, versus
from .workload import Workload

PARTS: dict[str, Callable[[Workload], None]] = {
    "speed": speed.compare,
    "deep": deep.measure,
    "support": support.measure,
    "precision": versus.precision,
    "versus": versus.other_build,
    "neighbours": load.neighbours,
    "memory": load.memory,
    "overload": load.overload,
    "limits": load.limits,
    "bodies": costliest.bodies,
    "readers": costliest.readers,
    "audit": audit.measure,
    "storage": long.storage,
    "turns": long.turns,
    "largest": long.largest,
    "guard": guard.latency,
    "findings": guard.listing,
    "dismissals": guard.teaching,
    "cuda": devices.compare,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: speed")
    parser.add_argument("--esci", type=Path, default=Path("target/release/esci"))
    parser.add_argument("--pairs", type=Path, help="take sentences from these pairs' prompts")
    args = parser.parse_args()
    workload = Workload(args.esci.resolve(), args.pairs)
    for part in args.parts or ["speed"]:
        print(f"\n## {part}", flush=True)
        PARTS[part](workload)


if __name__ == "__main__":
    main()
