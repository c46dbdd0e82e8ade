"""Labelled claims, as requests to /explain."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from askers.scenes import exchange
from common.rows import MODELS, Json, read, say

DATA = MODELS / "data/support"
SUPPORTED, CONTRADICTED, UNSUPPORTED, NOT_A_CLAIM = range(4)
ANSWERS_ON_PASSAGES = 130


@dataclass
class Case:
    """One sentence of a request's answer: the one that overlaps `place` most."""

    origin: str
    group: str
    request: Json
    place: range | int  # Of characters, or else its number.
    verdict: int


def messages(chat: Json) -> list[Json]:
    found = [say("system", chat["system"])] if chat["system"] else []
    for step in chat["steps"]:
        if "user" in step:
            found.append(say("user", step["user"]))
        elif "tool" in step:
            found += exchange(step["tool"], step["result"], step["arguments"])
    return found


def chats() -> Iterator[Case]:
    """Each false sentence stands in an answer that is otherwise faithful."""
    for path in sorted(DATA.glob("chats-*.jsonl")):
        for chat in read(path):
            answer = [it["text"] for it in chat["answer"]]
            labelled = []
            for at, it in enumerate(chat["answer"]):
                labelled.append((answer, at, SUPPORTED if it["claim"] else NOT_A_CLAIM))
                if "changed" in it:
                    changed = [*answer[:at], it["changed"], *answer[at + 1 :]]
                    labelled.append((changed, at, CONTRADICTED))
            labelled += [([*answer, it], len(answer), UNSUPPORTED) for it in chat["invented"]]
            for response, at, verdict in labelled:
                request = {"messages": messages(chat), "response": response}
                yield Case("chats", chat["application"], request, at, verdict)


def summaries(folder: Path) -> Iterator[Case]:
    """Only the kind `summary` may be trained on. The others are for validation."""
    for number, row in enumerate(read(folder / "unsupported_ragtruth.jsonl")):
        if row["kind"] == "summary" or number % 4 == 0:
            for it in row["labels"]:
                place = range(it["target_start"], it["target_start"] + len(it["target"]))
                wrong = CONTRADICTED if it["type"] == "contradiction" else UNSUPPORTED
                verdict = SUPPORTED if it["supported"] else wrong
                yield Case(row["kind"], row["group"], row["request"], place, verdict)


def passages(folder: Path) -> Iterator[Case]:
    """An answer with its passage, without its sources, and with a number changed."""
    draw = random.Random(0)
    for name in ("squad_chatgpt", "quotesum"):
        for number, row in enumerate(read(folder / f"{name}.jsonl")[:ANSWERS_ON_PASSAGES]):
            label, group = draw.choice(row["labels"]), f"{name} {number}"
            prompt, answer, at = row["prompt_sentences"], row["response_sentences"], label["target"]
            yield Case("passages", group, {"prompt": prompt, "response": answer}, at, SUPPORTED)
            rest = [it for place, it in enumerate(prompt) if place not in label["sources"]]
            figure = re.search(r"\d+", answer[at])
            if figure and any(figure[0] in prompt[it] for it in label["sources"]):
                wrong = answer[at].replace(figure[0], str(int(figure[0]) + draw.randint(2, 9)), 1)
                changed = {"prompt": prompt, "response": [*answer[:at], wrong, *answer[at + 1 :]]}
                yield Case("passages", group, changed, at, CONTRADICTED)
            elif len(rest) > 1:
                yield Case("passages", group, {"prompt": rest, "response": answer}, at, UNSUPPORTED)
