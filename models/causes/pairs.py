"""Writes rows as a pair file for `esci train`."""

from collections.abc import Iterator
from pathlib import Path

from common.esci import Esci
from common.rows import MODELS, Json

from .rows import Label, Row, touching

SPLITTER = MODELS / "parents/fast"
MOST_SENTENCES = 3  # Of one label's target.
# In these, whole kinds are held out for calibration. The public kinds are too few to spare.
HELD_OUT_BY_KIND = ("rules", "obeying")


def is_open(label: Label) -> bool:
    return not label.sources and not label.has_no_cause


def squared(scores: list[float]) -> list[float]:
    """The shares behind a reply's scores."""
    ratios = [it / max(scores) for it in scores]
    return [round(max(it * it, it / 2), 4) for it in ratios]


def pair(row: Row, reply: Json) -> Json:
    prompt, response = reply["prompt_sentences"], reply["response_sentences"]
    excluded = touching(prompt, row.exclude, 0.5)
    cited, uncaused = [], []
    shares = [[0.0] * len(prompt) for _ in response]
    for label in row.labels:
        sources = [at for at in touching(prompt, label.sources) if at not in excluded]
        barred = touching(prompt, label.not_sources, 0.5) + excluded
        for target in touching(response, [label.target])[:MOST_SENTENCES]:
            if label.has_no_cause:
                uncaused.append(target)
            elif sources:
                cited.append({"target": target, "sources": sources})
            elif is_open(label):
                own = squared(reply["attributions"][target]["scores"])
                shares[target] = [0.0 if at in barred else it for at, it in enumerate(own)]
    fields: Json = {"labels": cited, "uncaused": uncaused}
    fields |= {"shares": shares} if any(map(any, shares)) else {}
    fields |= {"question_index": excluded[-1]} if excluded else {}
    fields |= {"group": row.held_out_with} if row.origin in HELD_OUT_BY_KIND else {}
    return row.request | fields


def labelled(rows: list[Row], teacher: Path, esci: Esci) -> Iterator[tuple[Row, Json]]:
    """Only the rows that need the teacher's scores pay for its encoder."""
    for bundle, is_taught in [(teacher, True), (SPLITTER, False)]:
        own = [it for it in rows if any(map(is_open, it.labels)) == is_taught]
        replies = esci.explained(bundle, [it.request for it in own])
        yield from ((row, pair(row, reply)) for row, reply in zip(own, replies, strict=True))
