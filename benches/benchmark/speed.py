"""Latency and throughput, beside the peers and the floor."""

import os
import time
from collections.abc import Callable
from functools import partial, reduce
from itertools import batched
from operator import add

from .server import NO_CACHE, megabytes, serving
from .timing import Timing, show, timed
from .workload import Body, Workload, texts

CLIENTS = 32
# Thread pools spin for a while after their work, which would slow the next contender.
SETTLE_SECONDS = 0.3


def in_turns(contenders: dict[str, Callable[[Body], object]], bodies: list[Body]) -> list[Timing]:
    """Takes turns of ten requests, so that a change in the machine's speed touches all alike."""
    turns: dict[str, list[Timing]] = {name: [] for name in contenders}
    for turn in batched(bodies, 10):
        for name, work in contenders.items():
            time.sleep(SETTLE_SECONDS)
            turns[name].append(timed(work, turn))
    timings = [reduce(add, own) for own in turns.values()]
    for name, timing in zip(contenders, timings, strict=True):
        show(f"  {name}", timing)
    return timings


def compare(workload: Workload) -> None:
    from .peers import Peers, matrix_rate  # The other parts run without their packages.

    peers, rate = Peers(), matrix_rate()
    show("matrix rate, GFLOP/s", rate / 1e9)
    rivals: dict[str, Callable[[Body], object]] = {
        "sentence-transformers": lambda body: peers.sentence_transformers(texts(body)),
        "ONNX Runtime": lambda body: peers.onnx(texts(body)),
        "ONNX Runtime, 8 bits": lambda body: peers.onnx(texts(body), 8),
    }

    def floor(title: str, bodies: list[Body]) -> float:
        each = sorted((peers.operations(texts(b)), sum(peers.lengths(texts(b)))) for b in bodies)
        operations, tokens = each[(len(each) - 1) // 2]
        show(f"{title}, {tokens} tokens: floor, ms", 1000 * operations / rate)
        return 1000 * operations / rate

    with serving(workload.esci, "--device=cpu", NO_CACHE) as cold:
        contenders = rivals | {
            "esci": cold.explain,
            "esci, fast": lambda body: cold.explain(body | {"model": "fast"}),
        }
        for work in contenders.values():
            timed(work, workload.bodies(3, 20))
        bodies = workload.bodies(100, 20)
        least = floor("20 sentences, cold", bodies)
        peer, _, eight_bits, own, fast = (it.milliseconds() for it in in_turns(contenders, bodies))
        show("  times faster than sentence-transformers", peer / own)
        show("  the same for fast", peer / fast)
        show("  times faster than ONNX Runtime in 8 bits", eight_bits / own)
        show("  times the floor", own / least)
        lengths = [peers.lengths(texts(body)) for body in bodies]
        padded = sum(max(it) * len(it) for it in lengths) / sum(map(sum, lengths))
        show("  the peers' tokens with padding, over those without", padded)

        with serving(workload.esci, "--device=cpu") as warm:
            timed(warm.explain, bodies)
            cached = timed(warm.explain, bodies)
            show("20 sentences, cached", cached)
            show("  times faster than sentence-transformers", peer / cached.milliseconds())
            again = [body | {"prompt": bodies[0]["prompt"]} for body in workload.bodies(100, 20)]
            show("the same prompt, with a new answer", timed(warm.explain, again))

        bodies = workload.bodies(8 * CLIENTS, 20)
        crowd = timed(cold.explain, bodies, CLIENTS)
        show(f"{CLIENTS} clients, cold and stored", crowd)
        merged = [
            [text for body in group for text in texts(body)] for group in batched(bodies, CLIENTS)
        ]
        show(
            "  share of the floor's rate", sum(map(peers.operations, merged)) / rate / crowd.elapsed
        )
        embedders: list[Callable[[list[str]], None]] = [
            peers.sentence_transformers,
            peers.onnx,
            partial(peers.onnx, bits=8),
        ]
        for name, embed in zip(rivals, embedders, strict=True):
            time.sleep(SETTLE_SECONDS)
            show(f"  {name} batched, requests a second", timed(embed, merged).rate * CLIENTS)
        show("peak memory so far, MB", cold.megabytes())

        bodies = workload.bodies(2, 400)
        floor("400 sentences", bodies)
        in_turns(contenders, bodies)
        show("peak memory, MB", f"esci {cold.megabytes()}, both peers {megabytes(os.getpid())}")
