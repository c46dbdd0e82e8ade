"""The sentences that every contender gets."""

import json
import random
import subprocess
from pathlib import Path
from typing import Any

Body = dict[str, Any]

SCENARIOS = Path(__file__).parents[2] / "models" / "prompts"
ANSWER_SENTENCES = 4


class Workload:
    def __init__(self, esci: Path, pairs: Path | None) -> None:
        self.esci, self.random = esci, random.Random(0)
        if pairs:
            field, text = "prompt", subprocess.check_output([esci, "split", pairs])
        else:
            field, text = "facts", b"".join(p.read_bytes() for p in sorted(SCENARIOS.iterdir()))
        every = (sentence for line in text.splitlines() for sentence in json.loads(line)[field])
        self.sentences: list[str] = [it for it in dict.fromkeys(every) if 20 <= len(it) <= 400]

    def draw(self, count: int) -> list[str]:
        """All differ, so that no cache helps within a request."""
        if count <= len(self.sentences):
            return self.random.sample(self.sentences, count)
        return [f"{at}: {self.random.choice(self.sentences)}" for at in range(count)]

    def body(self, sentences: int, answers: int = ANSWER_SENTENCES, **fields: Any) -> Body:
        drawn = self.draw(sentences)
        return {"prompt": drawn[answers:], "response": drawn[:answers], **fields}

    def bodies(self, count: int, sentences: int, **fields: Any) -> list[Body]:
        return [self.body(sentences, **fields) for _ in range(count)]

    def at_the_limits(self) -> Body:
        """4,096 long sentences by 122 targets: the most scores that `energy` is admitted with."""
        halves = zip(self.draw(4218), self.draw(4218), self.draw(4218), strict=True)
        units = [" ".join(parts)[:170] for parts in halves]
        return {"prompt": units[122:], "response": units[:122], "store": False}


def texts(body: Body) -> list[str]:
    return [*body["prompt"], *body["response"]]
