"""Rows like those on which the teacher learned measured causes, to pass on what it knows."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import ablate
import compose
from common.rows import MODELS, Json, read, say
from teacher.measure import Teacher

from .rows import Label, Row, element

ANSWERER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWER_TOKENS = 48
REAL_PROMPTS = 260
STRANGERS = 260
SENTENCES = range(3, 13)
LONGEST = 900  # Characters.
GREETED = 0.3
COURTESIES = [it["text"] for it in read(MODELS / "data/support/fillers.jsonl") if it["filler"]]


def prompts(pairs: list[Json]) -> list[list[str]]:
    """One like an application's for each scenario, and some real ones."""
    files = sorted((MODELS / "prompts").glob("*.jsonl"))
    scenarios = [compose.Scenario(**row) for file in files for row in read(file)]
    composer, draw = compose.Composer(scenarios, 2), random.Random(2)
    made = [draw.choice(list(composer.from_scenario(it))[:-1])["prompt"] for it in scenarios]
    real = [it["prompt"] for it in pairs if len(it["prompt"]) in SENTENCES]
    short = [it for it in real if sum(map(len, it)) <= LONGEST]
    return [it.split("\n\n") for it in made] + draw.sample(short, min(REAL_PROMPTS, len(short)))


def rows(pairs: list[Json], esci: Path, work: Path) -> Iterator[Row]:
    """Their labels name no source, so the teacher's scores stand in."""
    kept = work / "familiar.json"
    if not kept.exists():
        asked = [{"prompt": it} for it in prompts(pairs)]
        answered = ablate.answer(asked, Teacher(ANSWERER, "", "cpu"), str(esci), ANSWER_TOKENS)
        kept.write_text(json.dumps(answered))
    answered = json.loads(kept.read_text())
    for row in answered:
        request = {"prompt": row["prompt"], "response": row["response"]}
        labels = [Label(element(at)) for at in range(len(row["response"]))]
        yield Row("familiar", str(row["prompt"]), request, labels)
    draw = random.Random(3)
    yield from (as_chat(row, draw) for row in answered)
    for row in draw.sample(answered, min(STRANGERS, len(answered))):
        yield with_stranger(row, draw.choice(draw.choice(answered)["response"]), draw)


def as_chat(row: Json, draw: random.Random) -> Row:
    """Or else a prompt with roles would nearly always have a rule for its cause."""
    *facts, question = row["prompt"][-draw.choice([1, 3, len(row["prompt"])]) :]
    messages = [say("system", "\n\n".join(facts))] if facts else []
    if not facts or draw.random() < GREETED:
        messages.append(say("assistant", draw.choice(COURTESIES)))
    request = {"messages": [*messages, say("user", question)], "response": row["response"]}
    labels = [Label(element(at)) for at in range(len(row["response"]))]
    return Row("familiar", str(row["prompt"]), request, labels)


def with_stranger(row: Json, stranger: str, draw: random.Random) -> Row:
    """Even the shortest prompt did not cause a sentence from the answer to another."""
    prompt = row["prompt"][-draw.randint(1, 5) :]
    before = row["response"][: draw.randint(0, 2)]
    request = {"prompt": prompt, "response": [*before, stranger]}
    label = Label(element(len(before)), has_no_cause=True)
    return Row("strangers", str(row["prompt"]), request, [label])
