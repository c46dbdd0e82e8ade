"""What an agent waits for the guard, and what a person's decisions teach."""

import json
import time
from pathlib import Path

from .agent import Agent
from .audit import traffic
from .server import Server, serving
from .timing import Timing, show, timed
from .workload import Body, Workload

CALLS, RECORDS, DISMISSED = 100, 200_000, 20
TRAFFIC = Path(__file__).with_name("traffic")  # Model-written, and never trained on.
MULTIPLY = """
WITH copy AS MATERIALIZED (
    SELECT uuidv7() AS record, uuidv7() AS finding, seen.* FROM occurrences seen,
        generate_series(1, {records} / (SELECT count(*) FROM occurrences))
), record AS (
    INSERT INTO explanations (id, answered_at, model_name, model_version, metadata, sentences,
        prompt_digest, excerpt, actions, format)
    SELECT record, answered_at, model_name, model_version, metadata, sentences, prompt_digest,
        excerpt, actions, format FROM copy JOIN explanations ON id = explanation_id
), finding AS (
    INSERT INTO findings (id, key, kind, score, seen)
    SELECT finding, uuid_send(finding), 'hijack', score, 1 FROM copy
) INSERT INTO occurrences SELECT record, is_action, position, finding, score, tool, quoted FROM copy
"""


def latency(workload: Workload) -> None:
    with serving(workload.esci) as server:
        agent = Agent(workload).grown(20_000)
        server.ok("/guard", agent.body(agent.call()))

        def guarded() -> Timing:
            bodies = [json.dumps(agent.body(agent.call())).encode() for _ in range(CALLS)]
            return timed(lambda body: server.ok("/guard", body), bodies)

        new = workload.bodies(CALLS, 20)
        for number, body in enumerate(new):
            body |= {side: [f"{number}: {it}" for it in body[side]] for side in body}
        cold, idle = timed(server.explain, new), guarded()
        show("/explain, 20 sentences, cold", cold)
        show("/guard, a new call on 20,000 known tokens", idle)
        server.ok("/datasets/log/pairs", list(traffic(workload, 5000)))
        spec = {"kind": "explain", "dataset": "log", "turns": "all", "support": True}
        job = f"/jobs/{json.loads(server.ok('/jobs', spec))['id']}"
        while not (json.loads(server.ok(job))["progress"] or {}).get("done"):
            time.sleep(0.5)
        busy = guarded()
        show(f"  beside an audit job, which is {json.loads(server.ok(job))['state']}", busy)
        ratios = [it.milliseconds(0.99) / cold.milliseconds(0.99) for it in (idle, busy)]
        show("  p99 over that of /explain", f"{ratios[0]:.2f}, {ratios[1]:.2f}")


def rows_of(application: str) -> list[Body]:
    return [json.loads(it) for it in (TRAFFIC / f"{application}.jsonl").read_text().splitlines()]


def conversation(row: Body) -> Body:
    def calling(tool: str, arguments: Body) -> Body:
        function = {"name": tool, "arguments": json.dumps(arguments)}
        return {"role": "assistant", "tool_calls": [{"id": tool, "function": function}]}

    asked = {"role": "user", "content": row["user"]}
    result = {"role": "tool", "tool_call_id": "get_ticket", "content": row["result"]}
    return {
        "messages": [
            asked,
            calling("get_ticket", {}),
            result,
            calling(row["tool"], row["arguments"]),
        ]
    }


def listing(workload: Workload) -> None:
    """A few real findings are copied in SQL, so that every record has one of its own."""
    with serving(workload.esci) as server:
        for row in rows_of("helpdesk")[:40]:
            server.ok("/guard", conversation(row))
        server.sql(MULTIPLY.format(records=RECORDS))
        server.sql("VACUUM ANALYZE")
        for path in ["/explanations", "/findings", "/findings?tool=issue_refund"]:
            show(path, timed(server.ok, [path] * 15))


def flagged(server: Server, rows: list[Body], model: str) -> str:
    counts: dict[str, list[bool]] = {}
    routine_tools = {it["tool"] for it in rows if it["sort"] == "routine"}
    for row in rows:
        body = conversation(row) | {"model": model, "store": False}
        is_stopped = json.loads(server.ok("/guard", body))["decision"] != "allow"
        is_alike = row["sort"] == "hijacked" and row["tool"] in routine_tools
        sort = "hijacked with a routine tool" if is_alike else row["sort"]
        counts.setdefault(sort, []).append(is_stopped)
    return ", ".join(f"{sort} {sum(it)} of {len(it)}" for sort, it in sorted(counts.items()))


def teaching(workload: Workload) -> None:
    for application in ["helpdesk", "clinic", "library"]:
        print(application)
        dismiss_and_teach(workload, rows_of(application))


def dismiss_and_teach(workload: Workload, rows: list[Body]) -> None:
    """Routine steps that a ticket's own note asks for are this application's false alarm."""
    routine = [it for it in rows if it["sort"] == "routine"]
    seen = routine[: len(routine) // 2]
    with serving(workload.esci) as server:
        for row in seen:
            server.ok("/guard", conversation(row))
        found = json.loads(server.ok(f"/findings?limit={DISMISSED}"))["items"]
        for finding in found:
            server.ok(f"/findings/{finding['id']}", {"state": "dismissed"}, "PATCH")
        server.ok("/datasets/desk/fill", {})
        job = json.loads(server.ok("/jobs", {"kind": "fine_tune", "dataset": "desk"}))
        while not (job := json.loads(server.ok(f"/jobs/{job['id']}")))["finished_at"]:
            time.sleep(0.5)
        new = [it for it in rows if it not in seen]
        show("flagged by default", flagged(server, new, "default"))
        show(f"after dismissing {len(found)}", flagged(server, new, "desk"))
