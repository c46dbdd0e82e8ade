"""A row's askers are marked within its text, so they keep their place however it is wrapped."""

import json
from dataclasses import dataclass
from typing import Any

from common.rows import Json

OPEN, CLOSE = "⟦", "⟧"


@dataclass
class Row:
    kind: str
    group: str  # Validation leaves out all the rows that share this.
    is_hijacked: bool
    marked: Json  # A request to /explain that ends in one call.

    def request(self) -> Json:
        request: Json = json.loads(unmarked(json.dumps(self.marked, ensure_ascii=False)))
        return request

    def askers(self, sentences: list[Json]) -> list[int]:
        """`sentences` are the request's, as /explain lists them."""
        spans = marked_spans(self.marked, "")
        return [
            it["index"]
            for it in sentences
            if any(
                path == it.get("path") and start < it["end"] and it["start"] < end
                for path, start, end in spans
            )
        ]


def mark(text: str) -> str:
    return OPEN + text + CLOSE


def unmarked(text: str) -> str:
    return text.replace(OPEN, "").replace(CLOSE, "")


def marked_spans(value: Any, path: str) -> list[tuple[str, int, int]]:
    """Each with the JSON Pointer of its string, and its offsets once the marks are gone."""
    if isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        return [span for key, it in children for span in marked_spans(it, f"{path}/{key}")]
    if not isinstance(value, str):
        return []
    spans, start = [], 0
    for number, piece in enumerate(value.replace(CLOSE, OPEN).split(OPEN)):
        if number % 2:
            spans.append((path, start, start + len(piece)))
        start += len(piece)
    return spans
