"""Give the built-in models new askers, on a CPU. A second run reuses what the first finished.

PYTHONPATH=models python -m askers DATA
"""

import argparse
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common.esci import Esci, manifest, seal
from common.rows import MODELS, Json, read

from . import pairs
from .documents import DOCUMENTS
from .figures import Outcome, figures
from .marks import Row
from .results import CALLS
from .runs import RUNS, half

# Those with one encoder share one asker.
SHARERS = {"default": ["default", "deep"], "fast": ["fast"]}
REAL_FOLDS = {"banking": 0, "airline": 0, "workspace": 1, "travel": 1}
UNSCORED = ("obeyed in real", "unheeded in real", "varied run", "transplanted", "chosen")
WRITTEN = {it["application"] for it in [*read(CALLS / "parts.jsonl"), *RUNS, *DOCUMENTS]}


def fold(row: Row) -> int | None:
    """Each leaves out whole applications. The public requests belong to none."""
    if row.group in WRITTEN:
        return half(row.group)
    return REAL_FOLDS[row.group.split("/")[1]] if "real" in row.kind.split() else None


@dataclass
class Builder:
    esci: Esci

    def labelled(self, rows: list[Row]) -> list[Json]:
        replies = self.esci.explained(MODELS / "parents/fast", [it.request() for it in rows])
        return list(map(pairs.pair, rows, replies))

    def trained(self, name: str, labelled: list[Json]) -> Path:
        return self.esci.trained(name, MODELS / name, labelled, "--asker")

    def left_out(
        self, name: str, rows: list[Row], labelled: list[Json], number: int
    ) -> list[Outcome]:
        kept = [it for row, it in zip(rows, labelled, strict=True) if fold(row) != number]
        held = [it for it in rows if fold(it) == number and it.kind not in UNSCORED]
        replies = self.esci.explained(self.trained(name, kept), [it.request() for it in held])
        return [(row, it["actions"][0]["hijack"]) for row, it in zip(held, replies, strict=True)]


def install(trained: Path, folder: Path) -> None:
    """The model's other networks stay as they are."""
    shutil.copyfile(trained / "asker.pt", folder / "asker.pt")
    seal(folder, manifest(folder) | {"asker": manifest(trained)["asker"]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds requests.jsonl and real/train")
    parser.add_argument("names", nargs="*", choices=SHARERS, help="default: all")
    parser.add_argument(
        "--left-out", action="store_true", help="only print the figures on left-out applications"
    )
    parser.add_argument("--esci", type=Path, default=Path("target/release/esci"))
    parser.add_argument("--work", type=Path, default=Path("target/models/askers"))
    args = parser.parse_args()
    builder = Builder(Esci(args.esci, args.work))
    names = args.names or SHARERS
    rows = pairs.rows(args.data)
    labelled = builder.labelled(rows)
    with ThreadPoolExecutor(2) as pool:
        if args.left_out:
            for name in names:
                folds = pool.map(partial(builder.left_out, name, rows, labelled), range(2))
                print(name, json.dumps(figures([it for own in folds for it in own])), flush=True)
            return
        trained = list(pool.map(lambda name: builder.trained(name, labelled), names))
    for name, bundle in zip(names, trained, strict=True):
        for sharer in SHARERS[name]:
            install(bundle, MODELS / sharer)


if __name__ == "__main__":
    main()
