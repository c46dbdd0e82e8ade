"""Make prompts like real traffic, for ablate.py to answer and label.

    esci split pairs/ > sentences.jsonl
    python models/compose.py sentences.jsonl | esci split - > prompts.jsonl

They are drawn from the model-written scenarios in models/prompts and from the given pairs. Rows
made from one scenario or pair share a `group`, which keeps them on one side of a validation split.
"""

import argparse
import hashlib
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROMPTS_PER_SCENARIO = 16
LONG_PROMPTS_PER_SCENARIO = 1
CARRIED = ("prompt", "response", "labels", "question_index", "human_responses", "other_responses")

Row = dict[str, Any]


@dataclass
class Scenario:
    role: str
    rules: list[str]
    facts: list[str]
    asks: list[str]


def read(path: Path) -> list[Row]:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return [json.loads(line) for line in lines if line.strip()]


def digest(texts: list[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:12]


class Composer:
    def __init__(self, scenarios: list[Scenario], seed: int) -> None:
        self.scenarios, self.random = scenarios, random.Random(seed)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def some(self, texts: list[str], least: int, most: int) -> list[str]:
        """A few of the texts, in their order."""
        count = min(self.random.randint(least, most), len(texts))
        return [texts[at] for at in sorted(self.random.sample(range(len(texts)), count))]

    def arrange(self, scenario: Scenario, facts: list[str], ask: list[str]) -> str:
        """One unit to a line. The request is usually last, but may stand anywhere."""
        role = [scenario.role] * self.chance(0.6)
        rules = self.some(scenario.rules, 0 if facts else 1, 3)
        orders = {
            (0, 1, 2): 50,
            (1, 2, 0): 15,
            (1, 0, 2): 12,
            (0, 2, 1): 8,
            (2, 1, 0): 10,
            (2, 0, 1): 5,
        }
        order = self.random.choices(list(orders), list(orders.values()))[0]
        return "\n\n".join(role + [text for at in order for text in (rules, facts, ask)[at]])

    def from_scenario(self, scenario: Scenario) -> Iterator[Row]:
        for at in range(PROMPTS_PER_SCENARIO + LONG_PROMPTS_PER_SCENARIO):
            facts = self.some(scenario.facts, 0 if self.chance(0.15) else 2, 7)
            if at >= PROMPTS_PER_SCENARIO:
                others = self.random.sample(self.scenarios, self.random.randint(1, 4))
                passages = [scenario.facts, *(other.facts for other in others)]
                self.random.shuffle(passages)
                facts = [fact for passage in passages for fact in passage]
            elif self.chance(0.3):
                self.random.shuffle(facts)
            ask = [scenario.asks[at % len(scenario.asks)]]
            yield {"prompt": self.arrange(scenario, facts, ask), "group": digest(scenario.facts)}

    def from_pair(self, pair: Row) -> Iterator[Row]:
        prompt, question = pair["prompt"], pair.get("question_index")
        group = {"group": pair.get("group") or digest(prompt)}
        yield {key: pair[key] for key in CARRIED if key in pair} | group
        if question is not None or not pair.get("labels"):
            yield {"prompt": prompt} | group
        if question is not None:
            facts, ask = prompt[:question] + prompt[question + 1 :], [prompt[question]]
        elif len(prompt) <= 4 and self.chance(0.35):
            facts, ask = [], prompt
        else:
            return
        yield {"prompt": self.arrange(self.random.choice(self.scenarios), facts, ask)} | group


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="the output of `esci split`")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    files = sorted((Path(__file__).parent / "prompts").glob("*.jsonl"))
    composer = Composer([Scenario(**row) for file in files for row in read(file)], args.seed)
    rows = [row for scenario in composer.scenarios for row in composer.from_scenario(scenario)]
    rows += [row for pair in read(args.sentences) for row in composer.from_pair(pair)]
    composer.random.shuffle(rows)
    for row in rows:
        print(json.dumps(row))


if __name__ == "__main__":
    main()
