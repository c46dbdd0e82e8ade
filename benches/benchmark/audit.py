"""Importing a large log, and asking questions of a large audit record."""

import json
from collections.abc import Iterator

from .server import serving
from .timing import show, timed
from .workload import Body, Workload

PAIRS, RECORDS, BATCH = 50_000, 200_000, 64
QUESTIONS = [
    "/explanations",
    "/explanations?text=no+record+says+this",
    "/explanations?metadata[user]=nobody",
    "/explanations?metadata[prompt_version]=0",
    "/explanations?max_confidence=0.2&metadata[user]=7",
    "/aggregates/influence",
    "/aggregates/influence?text=the",
    "/aggregates/unused",
    "/aggregates/unsupported",
    "/aggregates/volume",
    "/aggregates/actions",
    "/aggregates/compare?by=metadata[prompt_version]&a=0&b=1",
]


def traffic(workload: Workload, count: int) -> Iterator[Body]:
    """A standing system prompt, a retrieved passage and a question that is always new."""
    system = {"role": "system", "content": "\n\n".join(workload.draw(4))}
    for at in range(count):
        *passage, answer = workload.draw(4)
        tool = {"role": "tool", "content": "\n\n".join(passage)}
        messages = [system, tool, {"role": "user", "content": f"What about case {at}?"}]
        response = [answer, passage[0]][at % 2]
        metadata = {"user": str(at % 500), "prompt_version": str(2 * at // count)}
        yield {"messages": messages, "response": response, "metadata": metadata}


def measure(workload: Workload) -> None:
    with serving(workload.esci, "--database-timeout=1m") as server:
        log = "\n".join(map(json.dumps, traffic(workload, PAIRS))).encode()
        before = server.megabytes("VmRSS")
        took = timed(lambda data: server.ok("/datasets/log/pairs", data), [log]).elapsed
        stored = json.loads(server.ok("/datasets/log"))["pairs"]
        show(f"import of {stored} pairs, {len(log) // 10**6} MB, in s", took)
        show("  memory before and after, MB", f"{before}, {server.megabytes('VmRSS')}")

        requests = [
            body | {"model": "fast", "compact": True} for body in traffic(workload, RECORDS)
        ]
        batches = [{"requests": requests[at : at + BATCH]} for at in range(0, RECORDS, BATCH)]
        timed(lambda batch: server.ok("/explain/batch", batch), batches, 2)
        points = json.loads(server.ok("/aggregates/volume"))["items"]
        show("records", sum(point["records"] for point in points))
        for path in QUESTIONS:
            show(path, timed(server.ok, [path] * 5))
