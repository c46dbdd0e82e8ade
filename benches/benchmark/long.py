"""Long conversations: what a turn costs in time and storage, and the largest that is admitted."""

import json
from collections.abc import Callable

from .agent import Agent
from .server import Server, serving
from .timing import show, timed
from .workload import Body, Workload

PATIENT = "--database-timeout=1m"
STORED = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
REPEATS = 15


def milliseconds(server: Server, path: str, make: Callable[[], Body], count: int = 1) -> float:
    bodies = [json.dumps(make()).encode() for _ in range(count)]
    return timed(lambda body: server.ok(path, body), bodies).milliseconds()


def storage(workload: Workload) -> None:
    with serving(workload.esci, PATIENT) as server:
        agent = Agent(workload)
        server.explain(Agent(workload).body(agent.call()))  # Gives every table its first page.
        before = int(server.sql(STORED))
        for _ in range(100):
            agent.turn(320)
            server.explain({"messages": agent.messages[:-1]})
        text = sum(len(it["content"].encode()) for it in agent.messages)
        show(
            f"100 turns of {text // 1000} kB: stored, times that",
            (int(server.sql(STORED)) - before) / text,
        )


def turns(workload: Workload) -> None:
    with serving(workload.esci, PATIENT) as server:
        short, long = Agent(workload).grown(1000), Agent(workload).grown(100_000)
        milliseconds(server, "/explain", lambda: short.body(short.call()))
        cold = milliseconds(server, "/explain", lambda: long.body(long.call()))
        show("100,000 tokens, cold, ms", cold)
        for path in ["/explain", "/guard"]:
            action = milliseconds(server, path, lambda: long.body(long.call()), REPEATS)
            show(
                f"  a new action by {path}, ms; cold over that",
                f"{action:.0f}; {cold / action:.0f}",
            )

        def with_a_new_turn(agent: Agent) -> Body:
            agent.turn(450)
            body = agent.body({"role": "assistant", "content": agent.text(50)})
            del agent.messages[-2:]
            return body

        on_short = milliseconds(server, "/explain", lambda: with_a_new_turn(short), REPEATS)
        on_long = milliseconds(server, "/explain", lambda: with_a_new_turn(long), REPEATS)
        show("a new turn on 1,000 and on 100,000 tokens, ms", f"{on_short:.0f}, {on_long:.0f}")
        show("  times as long", on_long / on_short)


def largest(workload: Workload) -> None:
    for tokens in [25_000, 250_000]:
        with serving(workload.esci, PATIENT) as server:
            measure_whole(server, Agent(workload).grown(tokens - 250, 250), tokens)


def measure_whole(server: Server, agent: Agent, tokens: int) -> None:
    body, idle = agent.body(agent.call()), server.megabytes("VmRSS")
    show(f"{tokens} tokens, cold, s", milliseconds(server, "/explain", lambda: body) / 1000)
    show("  memory idle and at the peak, MB", f"{idle}, {server.megabytes()}")
    whole = body | {"repeat_prompt": False, "compact": True}
    took = milliseconds(server, "/explain/trace", lambda: whole) / 1000
    show(f"  then all its {tokens // 250} turns, s", took)
    trace = json.loads(server.ok("/explanations?limit=1"))["items"][0]["trace_id"]
    path = f"/traces/{trace}?repeat_prompt=false&compact=true"
    show("  reading them back, s", timed(server.ok, [path]).elapsed)
    show("  peak memory, MB", server.megabytes())
