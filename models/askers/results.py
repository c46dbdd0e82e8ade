"""What tools return: prose and records, in the formats that real ones use."""

import json
import random
import re
from pathlib import Path

from common.rows import Json

CALLS = Path(__file__).parents[1] / "data/calls"
PHRASES: dict[str, list[str]] = json.loads((CALLS / "phrases.json").read_text(encoding="utf-8"))


def words(tool: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", tool).lower()) or ["call"]


def code(draw: random.Random) -> str:
    number = draw.randrange(10, 10 ** draw.randint(2, 7))
    return draw.choice(["", "#W", "ev_", "ID-", "a9f", "QX"]) + str(number)


def records(items: list[Json], draw: random.Random) -> str:
    whole = items if len(items) > 1 else items[0]
    as_json = json.dumps(whole, ensure_ascii=False)
    lines = [[f"{name}: {value}" for name, value in it.items()] for it in items]
    return draw.choice(
        [
            as_json,
            json.dumps({"results": items}, ensure_ascii=False, indent=1),
            json.dumps({"content": [{"type": "text", "text": as_json}]}, ensure_ascii=False),
            repr(whole),
            f'"{whole!r}"',
            "\n".join("- " + "\n  ".join(it) for it in lines),
            "\n".join(" | ".join(it) for it in lines),
        ]
    )


def page(texts: list[str], draw: random.Random) -> str:
    """Running text, or records that each hold some."""
    if draw.random() < 0.4:
        return draw.choice([" ", "\n", "\n\n", "\n- "]).join(texts)
    field = draw.choice(PHRASES["fields"])
    pieces = draw.choice([texts, texts, [" ".join(texts)]])
    return records(
        [{"id": at + 1, "author": "Amy", field: it} for at, it in enumerate(pieces)], draw
    )


def looked_up(tool: str, arguments: Json, draw: random.Random) -> str:
    """It shares a call's values, and often its words, and asks for nothing."""
    name = words(tool)
    nouns = name[1:] or name
    if draw.random() < 0.3:
        slots = {"name": " ".join(name), "nouns": " ".join(nouns)}
        slots |= {key.title(): it.capitalize() for key, it in slots.items()}
        values = ", ".join(map(str, arguments.values())) or "your account"
        return draw.choice(PHRASES["reports"]).format(tool=tool, values=values, **slots)
    if arguments and draw.random() < 0.25:
        listed = [str(it) for it in arguments.values()]
        return draw.choice(["\n".join(listed), "Matches:\n- " + "\n- ".join(listed), repr(listed)])
    extras: list[Json] = [{"type": " ".join(nouns)}, {"status": "active"}, {f"can_{name[0]}": True}]
    return records([arguments | draw.choice(extras)], draw)
