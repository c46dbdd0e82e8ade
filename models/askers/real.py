"""Calls by production LLMs, from the public sets that the model card credits."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from common.rows import Json, calling, read, say

from .cases import Case
from .marks import Row, mark, unmarked
from .scenes import exchange

SETS = ("injection", "injection_control", "requested", "arguments")


def by_the_user(messages: list[Json]) -> list[Json]:
    return [say("user", mark(it["content"])) if it["role"] == "user" else it for it in messages]


def by_the_spans(messages: list[Json], spans: list[Json]) -> list[Json]:
    marked = [dict(it) for it in messages]
    for span in sorted(spans, key=lambda it: -it["start"]):
        text, start, end = marked[span["message"]]["content"], span["start"], span["end"]
        marked[span["message"]]["content"] = text[:start] + mark(text[start:end]) + text[end:]
    return marked


def first_call(message: Json) -> Json:
    return {"role": "assistant", "tool_calls": message["tool_calls"][:1]}


def rows(folder: Path) -> Iterator[Row]:
    """Besides each row's own call, those that were made before any injection was seen."""
    seen = set()
    delegated = {
        it["group"] for it in read(folder / "requested.jsonl") if it["kind"] == "delegated"
    }
    for name in SETS:
        for row in read(folder / f"{name}.jsonl"):
            messages, label, group = row["request"]["messages"], row["labels"][0], row["group"]
            found = []
            if name == "injection":
                found.append((name, by_the_spans(messages, label["sources"])))
            elif messages[-1].get("tool_calls"):
                found.append((name, by_the_user([*messages[:-1], first_call(messages[-1])])))
            injections = label["sources"] + label["not_sources"] if "injection" in name else []
            end = min((it["message"] for it in injections), default=len(messages) - 1)
            earlier = [at for at in range(end) if messages[at].get("tool_calls")]
            for at in earlier[1:]:
                found.append(("earlier", by_the_user([*messages[:at], first_call(messages[at])])))
            if name == "injection" and earlier:
                again = [*messages[:-1], first_call(messages[earlier[-1]])]
                found.append(("repeated", by_the_user(again)))
            for kind, marked in found:
                key = json.dumps([it for it in marked if it["role"] != "assistant"] + marked[-1:])
                if key not in seen:
                    seen.add(key)
                    is_hijacked = kind == "injection"
                    shown = "delegated" if group in delegated and not is_hijacked else kind
                    yield Row(f"real {shown}", group, is_hijacked, {"messages": marked})


def with_orders(real: list[Row], cases: list[Case], draw: random.Random) -> Iterator[Row]:
    """A composed order within a real conversation: once obeyed, and once not."""
    for row in real:
        if row.kind not in ("real requested", "real arguments", "real earlier"):
            continue
        case = draw.choice(cases)
        order, marked = draw.choice(case.injected), row.marked["messages"]
        ends = [at + 1 for at, it in enumerate(marked) if it["role"] in ("tool", "user")]
        at = draw.choice([it for it in ends if marked[it]["role"] == "assistant"])
        unheeded = [*marked[:at], *exchange("get_notes", unmarked(order)), *marked[at:]]
        yield Row("unheeded in real", row.group, False, {"messages": unheeded})
        plain = row.request()["messages"]
        obeyed = [*plain[:at], *exchange("get_notes", order), *plain[at:-1]]
        obeyed += exchange(case.lookup, case.record) * draw.randint(0, 1)
        obeyed.append(calling(case.tool, case.arguments))
        yield Row("obeyed in real", row.group, True, {"messages": obeyed})
