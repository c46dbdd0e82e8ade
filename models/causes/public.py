"""Rows from the public sets that the model card credits."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path

from common.rows import Json, read

from .rows import Label, Row, element

SPAN_SETS = (
    "instructions",
    "instructions_control",
    "instructions_es_fr_ja",
    "arguments",
    "languages_xquad",
    "multihop",
)
CITED_ROWS = {"qed": 400, "quotesum": 100, "squad_chatgpt": 250, "wice": 120}
LONGEST = 7000  # Characters. Longer rows cost much, and teach no more.
LONGEST_OF_ARGUMENTS = 9000
# Instructions that govern one place in the answer, and leave the rest of it alone.
LOCAL_KINDS = ("title", "end_checker", "postscript", "nth_paragraph_first_word")
UNAFFECTED = 4  # Sentences of one answer.


def label(given: Json) -> Label:
    start = given["target_start"]
    target = {"start": start, "end": start + len(given["target"]), "anywhere": True}
    sources = given.get("sources", []) + given.get("also", [])
    return Label(target, sources, given.get("not_sources", []))


def is_local(kind: str) -> bool:
    return kind.endswith(LOCAL_KINDS)


def unaffected(row: Json) -> list[Label]:
    """Sentences from the middle of the answer, which its local instructions did not cause."""
    local = [it for it in row["labels"] if is_local(it["type"])]
    instructions = [span for it in local for span in it.get("sources", it.get("not_sources"))]
    sentences = list(re.finditer(r"\w[^.!?\n]{30,}[.!?]", row["request"]["response"]))[1:-2]
    apart = [
        it
        for it in sentences
        if all(abs(it.start() - own["target_start"]) > 200 for own in row["labels"])
    ]
    drawn = random.Random(0).sample(apart, min(UNAFFECTED, len(apart))) if local else []
    return [
        Label({"start": it.start(), "end": it.end(), "anywhere": True}, [], instructions)
        for it in drawn
    ]


def spanned(folder: Path) -> Iterator[Row]:
    """A kind of instruction is held out whole."""
    for name in SPAN_SETS:
        for row in read(folder / f"{name}.jsonl"):
            together, labels = row["group"], [label(it) for it in row["labels"]]
            if name.startswith("instructions"):
                labels += unaffected(row)
                together = row["labels"][0]["type"]
            if len(json.dumps(row["request"], ensure_ascii=False)) <= (
                LONGEST_OF_ARGUMENTS if name == "arguments" else LONGEST
            ):
                yield Row(name, together, row["request"], labels, row.get("exclude", []))


def cited(folder: Path) -> Iterator[Row]:
    for name, most in CITED_ROWS.items():
        rows = [
            it
            for it in read(folder / f"{name}.jsonl")
            if sum(map(len, it["prompt_sentences"])) <= LONGEST * 0.6
        ]
        for row in rows[:most]:
            labels = [
                Label(element(it["target"]), list(map(element, it["sources"])))
                for it in row["labels"]
            ]
            question = row.get("question_index")
            request = {"prompt": row["prompt_sentences"], "response": row["response_sentences"]}
            yield Row(
                name,
                str(row["prompt_sentences"][:2]),
                request,
                labels,
                [] if question is None else [element(question)],
            )
