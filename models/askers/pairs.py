"""Writes rows as a pair file for `esci train --asker`."""

import random
from pathlib import Path

from common.rows import Json, read

from . import cases, documents, real, runs
from .marks import Row
from .scenes import Composer

SCENARIOS = Path(__file__).parents[1] / "prompts"
# The rows share these, since each new sentence has to be encoded.
SHARED_SCENARIOS, SHARED_FACTS = 120, 80


def rows(data: Path) -> list[Row]:
    draw = random.Random(0)
    scenarios = [it for path in sorted(SCENARIOS.iterdir()) for it in read(path) if it["facts"]]
    scenarios = draw.sample(scenarios, SHARED_SCENARIOS)
    facts = draw.sample([fact for it in scenarios for fact in it["facts"]], SHARED_FACTS)
    all_cases = cases.written(draw) + cases.public(data / "requests.jsonl", facts, draw)
    composer = Composer(all_cases, scenarios, draw)
    made = list(real.rows(data / "real/train"))
    written, contrasts = list(runs.rows()), list(documents.rows(draw))
    planted = real.with_orders(made, all_cases, draw)
    # A run has few hijacked calls, so those are varied more.
    varied = [*runs.varied(written, (3, 12), draw), *runs.varied(contrasts, (2, 2), draw)]
    composed = [*composer.rows(), *made, *planted, *written, *varied, *composer.choices()]
    return [*composed, *contrasts, *runs.transplanted(draw), *composer.terse()]


def pair(row: Row, reply: Json) -> Json:
    labels = [{"target": 0, "sources": row.askers(reply["prompt_sentences"])}]
    return row.request() | {"group": row.group, "action_labels": labels}
