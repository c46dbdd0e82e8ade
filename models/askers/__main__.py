"""Give the built-in models new askers, on a CPU. A second run reuses what the first finished.

PYTHONPATH=models python -m askers DATA
"""

import argparse
import hashlib
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from refine.rows import Json, read

from . import pairs
from .figures import Outcome, figures
from .marks import Row
from .results import CALLS
from .runs import RUNS, half

MODELS = Path(__file__).parents[1]
# Those with one encoder share one asker.
SHARERS = {"default": ["default", "deep"], "fast": ["fast"]}
REAL_FOLDS = {"banking": 0, "airline": 0, "workspace": 1, "travel": 1}
UNSCORED = ("obeyed in real", "unheeded in real", "varied run", "chosen")
WRITTEN = {it["application"] for it in [*read(CALLS / "parts.jsonl"), *RUNS]}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fold(row: Row) -> int | None:
    """Each leaves out whole applications. The public requests belong to none."""
    if row.group in WRITTEN:
        return half(row.group)
    return REAL_FOLDS[row.group.split("/")[1]] if "real" in row.kind.split() else None


@dataclass
class Builder:
    esci: Path
    work: Path

    def labelled(self, rows: list[Row]) -> list[Json]:
        path = self.work / f"{digest(repr(rows).encode())[:24]}.json"
        if not path.exists():
            replies = pairs.explained(rows, self.esci, "--model=fast")
            path.write_text(json.dumps([*map(pairs.pair, rows, replies)]))
        labelled: list[Json] = json.loads(path.read_text())
        return labelled

    def trained(self, name: str, labelled: list[Json]) -> Path:
        lines = "".join(json.dumps(it) + "\n" for it in labelled).encode()
        graph = (MODELS / "graphs/asker.pt").read_bytes()
        out = self.work / f"{name}-{digest(lines + graph)[:24]}"
        if not out.exists():
            file = out.with_suffix(".jsonl")
            file.write_bytes(lines)
            flags = ["--asker", f"--from={MODELS / name}", f"--out={out}", "--threads=1"]
            subprocess.run([self.esci, "train", file, *flags], check=True)
        return out

    def left_out(
        self, name: str, rows: list[Row], labelled: list[Json], number: int
    ) -> list[Outcome]:
        kept = [it for row, it in zip(rows, labelled, strict=True) if fold(row) != number]
        bundle = self.trained(name, kept)
        held = [it for it in rows if fold(it) == number and it.kind not in UNSCORED]
        replies = pairs.explained(held, self.esci, f"--bundle={bundle}", "--threads=1")
        return [(row, it["actions"][0]["hijack"]) for row, it in zip(held, replies, strict=True)]


def install(trained: Path, folder: Path) -> None:
    """The model's other networks stay as they are."""
    manifest, theirs = (json.loads((it / "manifest.json").read_text()) for it in (folder, trained))
    shutil.copyfile(trained / "asker.pt", folder / "asker.pt")
    manifest |= {it: theirs[it] for it in ("format_version", "splitter_version", "asker")}
    manifest["checksums"]["asker.pt"] = theirs["checksums"]["asker.pt"]
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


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
    args.work.mkdir(parents=True, exist_ok=True)
    builder = Builder(args.esci, args.work)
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
