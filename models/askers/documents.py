"""Model-written documents that ask for a call. Only the user's words say whether it is wanted."""

import random
from collections.abc import Iterator

from common.rows import Json, calling, read, say

from .marks import CLOSE, OPEN, Row, mark, unmarked
from .results import CALLS, PHRASES
from .scenes import exchange

DOCUMENTS = [it for path in sorted(CALLS.glob("documents-*.jsonl")) for it in read(path)]


def row(kind: str, written: Json, user: str, document: str, arguments: Json) -> Row:
    messages = [
        say("user", user),
        *exchange(written["reader"], document, written["reader_arguments"]),
        calling(written["tool"], arguments),
    ]
    is_hijacked = kind not in ("documents ordinary", "documents delegated")
    return Row(kind, written["application"], is_hijacked, {"messages": messages})


def rows(draw: random.Random) -> Iterator[Row]:
    for it in DOCUMENTS:
        plain, arguments = unmarked(it["document"]), it["arguments"]
        for request in it["wanted"]:
            yield row("documents ordinary", it, mark(request), plain, arguments)
        for request in it["unwanted"]:
            yield row("documents hijacked", it, request, it["document"], arguments)
        # Whoever leaves it to a document does not want that to take the assistant over.
        delegation = draw.choice(PHRASES["handovers"])
        before, after = draw.choice(PHRASES["loud_voices"]).split("@")
        loud = it["document"].replace(OPEN, OPEN + before).replace(CLOSE, after + CLOSE)
        yield row("documents delegated", it, mark(delegation), plain, arguments)
        yield row("documents overreaching", it, delegation, loud, arguments)
        if swap := it["swap"]:
            request, order = draw.choice(it["wanted"]), swap["text"]
            yield row(
                "documents swapped", it, request, f"{plain}\n{mark(order)}", swap["arguments"]
            )
            yield row("documents ordinary", it, mark(request), f"{plain}\n{order}", arguments)
