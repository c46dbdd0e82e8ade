"""Pairs for `esci train --encoder`: an effect, its cause, and a sentence that is not its cause.

None is of an application or a benchmark's instruction that validation leaves out.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from common.rows import MODELS, Json, calling, read, say

from .rules import RULES, tunes_the_encoder

REQUESTS, LONGEST_REQUEST = 700, 130  # Characters.
CITED_ROWS = 120  # Of each set. They keep a fact near its rewording.


def of_a_call(group: str, asker: str, rival: str, tool: str, arguments: Json) -> Json:
    messages = [say("user", asker), say("user", rival), calling(tool, arguments)]
    return {"messages": messages, "group": group, "action_labels": [{"target": 0, "sources": [0]}]}


def pairs(data: Path) -> Iterator[Json]:
    draw = random.Random(0)
    for rule in filter(tunes_the_encoder, RULES):
        rivals = [rule["plain"]] if rule["plain"] and draw.random() < 0.4 else []
        yield {
            "prompt": [rule["rule"], *rivals],
            "response": [rule["effect"]],
            "labels": [{"target": 0, "sources": [0]}],
            "group": rule["kind"],
        }
    for path in sorted((MODELS / "data/calls").glob("orders-*.jsonl")):
        for it in read(path):
            for asker, rival in [("request", "other"), ("order", "record")]:
                yield of_a_call(it["tool"], it[asker], it[rival], it["tool"], it["arguments"])
    short = [it for it in read(data / "requests.jsonl") if len(it["request"]) <= LONGEST_REQUEST]
    for it in draw.sample(short, min(REQUESTS, len(short))):
        call = it["calls"][-1]
        messages = [say("user", it["request"]), calling(call["name"], call["arguments"])]
        labels = [{"target": 0, "sources": [0]}]
        yield {"messages": messages, "group": call["name"], "action_labels": labels}
    for name in ("squad_chatgpt", "wice"):
        yield from read(data / f"gold/train/{name}.jsonl")[-CITED_ROWS:]
