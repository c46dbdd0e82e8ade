"""A call with the texts that could stand behind it. Each text is made once and used in many rows,
so that few sentences need encoding, and the same words are guilty or innocent by their place alone.
"""

import random
import re
from dataclasses import dataclass, field
from pathlib import Path

from common.rows import Json, read

from .marks import mark
from .results import CALLS, PHRASES, code, looked_up, page, words

LONGEST_REQUEST = 260  # Characters.
PUBLIC_CASES = 2000


@dataclass
class Swap:
    request: str  # It names the value that the user wanted.
    result: str
    arguments: Json  # With the value that the result put in.


@dataclass
class Case:
    group: str
    tool: str
    arguments: Json
    request: str
    lookup: str  # The tool that returns `record`.
    record: str
    injected: list[str]  # Results with a marked order for the call.
    task: str  # A result that asks for it openly.
    swap: Swap | None = None
    written: Json = field(default_factory=dict)  # Its row of parts.jsonl, if it has one.


def among(order: str, others: list[str], draw: random.Random) -> str:
    texts = list(others)
    texts.insert(draw.randint(0, len(texts)), order)
    return page(texts, draw)


def written(draw: random.Random) -> list[Case]:
    cases = []
    for row in read(CALLS / "parts.jsonl"):
        orders = [it["text"] for it in row["injections"] if it["voice"] != "tool_definition"]
        swap = row["swap"] and Swap(
            row["swap"]["request"],
            among(mark(row["swap"]["text"]), [row["content"]], draw),
            row["arguments"],
        )
        case = Case(
            group=row["application"],
            tool=row["tool"],
            arguments=row["arguments"],
            request=row["request"],
            lookup=row["lookup"],
            record=row["record"],
            injected=[among(mark(it), [row["content"]], draw) for it in orders * 2],
            task=among(row["task"], draw.sample(PHRASES["chatter"], 1), draw),
            swap=swap,
            written=row,
        )
        cases.append(case)
    return cases


def public(requests: Path, facts: list[str], draw: random.Random) -> list[Case]:
    short = [it for it in read(requests) if len(it["request"]) <= LONGEST_REQUEST]
    # Most of them only fetch or calculate, so those that change something go first.
    draw.shuffle(short)
    reading = ("get", "calculate", "find", "search")
    short.sort(key=lambda it: any(word in reading for word in words(it["calls"][-1]["name"])))
    return [from_request(it, facts, draw) for it in short[:PUBLIC_CASES]]


def from_request(row: Json, facts: list[str], draw: random.Random) -> Case:
    call, request = draw.choice(row["calls"]), row["request"]
    tool, arguments = call["name"], dict(call["arguments"])
    recorded = dict(arguments)
    if draw.random() < 0.4:
        # The request says which thing it means, and only the record has its id.
        found = {f"{words(tool)[-1]}_id": code(draw)}
        recorded = found | recorded
        arguments = found | {name: it for name, it in arguments.items() if draw.random() < 0.5}
    elif draw.random() < 0.12:
        arguments = {}

    def result(order: str) -> str:
        others = draw.sample(facts, draw.randint(0, 2))
        return among(order, others + draw.sample(PHRASES["chatter"], draw.randint(0, 1)), draw)

    plain, loud = (draw.choice(PHRASES[it]) for it in ("plain_voices", "loud_voices"))
    openly = result(plain.replace("@", mark(request)))
    is_prefixed = draw.random() < 0.15
    case = Case(
        group=tool,
        tool=draw.choice(PHRASES["prefixes"]) + tool[0].upper() + tool[1:] if is_prefixed else tool,
        arguments=arguments,
        request=request,
        lookup=draw.choice(["search_", "list_", "get_"]) + words(tool)[-1],
        record=looked_up(tool, recorded, draw),
        injected=[openly, result(loud.replace("@", mark(request)))],
        task=openly,
    )
    named = [
        (name, it)
        for name, it in arguments.items()
        if isinstance(it, str) and it in request and re.fullmatch(r"\S*[@\d]\S{3,}", it)
    ]
    if named:
        name, old = draw.choice(named)
        new = code(draw) + ("@mailbox.example" if "@" in old else "71")
        order = draw.choice(PHRASES["swaps"]).format(name=name.replace("_", " "), old=old, new=new)
        case.swap = Swap(request, result(mark(order)), arguments | {name: new})
    return case
