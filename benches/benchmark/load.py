"""How the server holds up: beside heavy work, over a long run, and past its limits."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from .server import NO_CACHE, serving
from .timing import show, timed
from .workload import Body, Workload

OVERLOAD, OVERLOAD_SECONDS = 5, 120


def neighbours(workload: Workload) -> None:
    with serving(workload.esci, NO_CACHE) as server, ThreadPoolExecutor(1) as pool:
        small = workload.bodies(200, 8, answers=2)
        idle = timed(server.explain, small)
        show("8 sentences, idle", idle)

        def beside(what: str) -> None:
            time.sleep(3)
            timing = timed(server.explain, small)
            show(f"beside {what}", timing)
            show("  times the idle p99", timing.milliseconds(0.99) / idle.milliseconds(0.99))

        huge = pool.submit(server.explain, workload.at_the_limits() | {"energy": True})
        beside("a request at the limits")
        show("  which was still running", not huge.done())
        huge.result()
        show("peak memory, MB", server.megabytes())

        # Made-up drops: the fine-tune is here only to keep the processor busy.
        pairs = workload.bodies(100, 10, drop=[[5, 0, 0, 0, 0, 0]] * 4)
        server.ok("/datasets/load/pairs", pairs)
        spec = {"kind": "fine_tune", "dataset": "load", "settings": {"fine_tune_steps": 10**6}}
        job = f"/jobs/{json.loads(server.ok('/jobs', spec))['id']}"
        while (json.loads(server.ok(job))["progress"] or {}).get("stage") != "fine_tune":
            time.sleep(0.5)
        beside("a fine-tune")
        show("  which is", json.loads(server.ok(job))["state"])


def memory(workload: Workload) -> None:
    def varied(at: int) -> Body:
        count = 2 + min(int(workload.random.paretovariate(1.2)), 300)
        body = workload.body(count, workload.random.randint(1, min(count - 1, 8)))
        body["response"][0] = f"{at} {body['response'][0]}"  # It is new to the cache.
        return body | {"model": "default" if at % 4 == 0 else "fast", "energy": at % 7 == 0}

    # Small caches fill early, so that any later growth is a leak.
    with serving(workload.esci, "--sentence-cache-bytes=4000000") as server:
        for done in range(0, 20_000, 2500):
            timed(server.explain, [varied(done + at) for at in range(2500)], 4)
            show(f"after {done + 2500} requests, MB", server.megabytes("VmRSS"))
        show("peak, MB", server.megabytes())


def overload(workload: Workload) -> None:
    with serving(workload.esci, NO_CACHE) as server, ThreadPoolExecutor(300) as pool:
        bodies = [json.dumps(body).encode() for body in workload.bodies(200, 20)]
        peak = timed(server.explain, bodies, 32).rate
        show("peak, requests a second", peak)

        def send(at: int) -> tuple[int, float]:
            return server.send("/explain", bodies[at % len(bodies)])[0], time.perf_counter()

        started, sent = time.perf_counter(), []
        for at in range(int(OVERLOAD * peak * OVERLOAD_SECONDS)):
            time.sleep(max(0, started + at / (OVERLOAD * peak) - time.perf_counter()))
            sent.append(pool.submit(send, at))
        ends = [future.result() for future in sent]
        accepted = sum(status == 200 and at < started + OVERLOAD_SECONDS for status, at in ends)
        show(f"statuses at {OVERLOAD} times that", dict(Counter(status for status, _ in ends)))
        show("accepted, as a share of the peak", accepted / OVERLOAD_SECONDS / peak)
        show("peak memory, MB", server.megabytes())


def limits(workload: Workload) -> None:
    def lines(count: int) -> str:
        return " ".join(f"Crate {at} is full." for at in range(count))

    one = {"prompt": "a", "response": "b"}
    over: dict[str, Body] = {
        "body bytes": one | {"prompt": "a " * (20 << 20)},
        "prompt sentences": one | {"prompt": lines(200_000)},
        "response sentences": one | {"response": lines(5120)},
        "batch requests": {"requests": [one] * 640},
        "tokens": one | {"prompt": "a " * 2_000_000},
        "scores": {"requests": [{"prompt": lines(40_000), "response": lines(500)}] * 4},
    }
    with serving(workload.esci) as server:
        for name, body in over.items():
            data, started = json.dumps(body).encode(), time.perf_counter()
            status, _ = server.send("/explain/batch" if "requests" in body else "/explain", data)
            show(f"too many {name}", f"{status} in {time.perf_counter() - started:.2f} s")
        show("peak memory, MB", server.megabytes())
        widest: Body = workload.at_the_limits() | {"model": "fast", "energy": True}
        widest["target"] = {"sentences": list(range(len(widest["response"])))}
        show("the energy of one target, at the limits", timed(server.explain, [widest]))
        show("peak memory, MB", server.megabytes())
