"""JSON Lines, and the messages of a chat."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]
MODELS = Path(__file__).parents[1]


def read(path: Path) -> list[Any]:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return [json.loads(line) for line in lines if line.strip()]


def lines(rows: list[Json]) -> bytes:
    return "".join(json.dumps(it) + "\n" for it in rows).encode()


def say(role: str, text: str) -> Json:
    return {"role": role, "content": text}


def calling(tool: str, arguments: Json) -> Json:
    function = {"name": tool, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": function}],
    }
