"""Prints what a model says of the model-written chats that nothing was tuned on.

PYTHONPATH=models python -m support.held_out
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from common.esci import Esci
from common.rows import MODELS, Json, read

from .cases import DATA, messages


def is_flagged(attribution: Json) -> bool:
    return attribution["support"]["verdict"] in ("contradicted", "unsupported")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", type=Path, default=MODELS / "default")
    parser.add_argument("--esci", type=Path, default=Path("target/release/esci"))
    parser.add_argument("--work", type=Path, default=Path("target/models/support"))
    args = parser.parse_args()
    esci, chats = Esci(args.esci, args.work), read(DATA / "held-out.jsonl")

    def judged(*fields: str) -> list[tuple[Json, Json]]:
        """Each sentence, worded by the first of these fields that it has, and its attribution."""
        requests = []
        for chat in chats:
            answer = [next(it[name] for name in fields if name in it) for it in chat["answer"]]
            requests.append({"messages": messages(chat), "response": answer, "support": True})
        replies = esci.explained(args.bundle, requests)
        sentences = [it for chat in chats for it in chat["answer"]]
        given = [it for reply in replies for it in reply["attributions"]]
        return list(zip(sentences, given, strict=True))

    counts: Counter[str] = Counter()
    for sentence, attribution in judged("text"):
        sort = "true claims" if sentence["claim"] else "other sentences"
        counts.update({sort: 1, f"{sort} flagged": is_flagged(attribution)})
    for sentence, attribution in judged("changed", "text"):
        if "changed" in sentence:
            counts.update({"changed": 1, "changed flagged": is_flagged(attribution)})
    print(json.dumps(counts, indent=2, sort_keys=True))


if __name__ == "__main__":
    main()
