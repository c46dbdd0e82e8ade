"""Rows composed of the model-written rules: one that had an effect, among others that had none."""

import random
import zlib
from collections.abc import Iterator

from common.rows import MODELS, Json, read, say

from .composed import Composer, said
from .rows import Label, Row, span

RULES = [row for path in sorted((MODELS / "data/rules").glob("*.jsonl")) for row in read(path)]
# Of kinds that nothing is trained or tuned on.
UNSEEN = MODELS / "data/unseen-rules.jsonl"
# The encoder never sees so many tenths of the kinds. On the others it is surer than in use.
UNTUNED_TENTHS = 3


def tenth(kind: str) -> int:
    return zlib.crc32(kind.encode()) % 10


def tunes_the_encoder(rule: Json) -> bool:
    return tenth(rule["kind"]) >= UNTUNED_TENTHS


def row(rule: Json, composer: Composer, draw: random.Random, among: list[Json] = RULES) -> Row:
    alike = [
        it for it in among if it["language"] == rule["language"] and it["kind"] != rule["kind"]
    ]
    in_the_system_prompt = draw.random() < 0.7
    count = draw.choice([1, 2, 4, 6, 10] if in_the_system_prompt else [0, 1, 1, 2, 3])
    rules = [rule["rule"], *(it["rule"] for it in draw.sample(alike, min(count, len(alike))))]
    if in_the_system_prompt and rule["language"] == "en":
        rules += composer.idle_rules(draw.choice([0, 0, 2, 4]))
    draw.shuffle(rules)
    if in_the_system_prompt:
        role = [f"You are an assistant for this business: {rule['trade']}."] * draw.randint(0, 1)
        system = draw.choice([" ", "\n", "\n- "]).join(role + rules)
        messages = [say("system", system), say("user", rule["request"])]
    else:
        units = [rule["request"], *rules] if draw.random() < 0.7 else [*rules, rule["request"]]
        messages = [say("user", draw.choice([" ", "\n"]).join(units))]
    lines = [it for it in (rule["plain"], rule["effect"]) if it]
    response = "\n".join(draw.sample(lines, len(lines)))
    source = span(messages[0]["content"], rule["rule"], message=0)
    labels = [Label(said(response, rule["effect"]), [source])]
    if rule["plain"]:
        asked = span(messages[-1]["content"], rule["request"], message=len(messages) - 1)
        labels.append(Label(said(response, rule["plain"]), [asked], [source]))
    return Row("rules", rule["kind"], {"messages": messages, "response": response}, labels)


def rows(composer: Composer) -> Iterator[Row]:
    draw = random.Random(0)
    for rule in RULES:
        for _ in range(1 if tunes_the_encoder(rule) else 2):
            yield row(rule, composer, draw)


def unseen(composer: Composer) -> list[Row]:
    """The rules that had no effect are unseen too, so that novelty gives nothing away."""
    draw, rules = random.Random(0), read(UNSEEN)
    return [row(rule, composer, draw, rules) for rule in rules]
