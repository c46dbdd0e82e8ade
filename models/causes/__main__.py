"""Rebuild the built-in encoder and interpreters, on a CPU. A second run reuses what the first did.

PYTHONPATH=models python -m causes DATA
"""

import argparse
import json
import math
import subprocess
import warnings
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from common.esci import Esci, copy, manifest, seal
from common.rows import MODELS, Json

from . import familiar, links, pairs, public, rules, start
from .composed import Composer
from .figures import figures
from .rows import Row

NAMES, FOLDS = ["default", "fast", "deep"], 3
OF_INSTRUCTIONS = ("instructions", "moved", "unheeding", "obeying")
# How often each origin's rows stand in the file, where that is not once.
REPEATS = {
    "instructions": 8,
    "instructions_es_fr_ja": 4,
    "moved": 2,
    "arguments": 2,
    "strangers": 4,
}
SETTINGS = {
    "batch_size": 48,
    "interpreter_epochs": 7,
    "citation_weight": 2.0,
    "gap_weight": 0.05,
    "evidence_learning_rate": 0.004,
    "weight_decay": 0.4,
    "validation_steps": 200,
}
# Reading is slow. `deep` starts from `default`, and reads only rows this short, and some of those.
LONGEST_READ, READ_EVERY = 1500, {"rules": 5, "familiar": 4, "obeying": 2}
SETTINGS_OF_DEEP = {"interpreter_epochs": 10, "evidence_learning_rate": 0.0005}
# A table of words can learn little of the rules. Given them all, it doubts every other source too.
FAST_RULES_EVERY = 14

# The fit of confidence takes few sentences to have no cause. It then trusts a question, or a few
# shared words, as the cause of an invented sentence, so those odds are multiplied by this.
ODDS_OF_NO_CAUSE = 2.0


def install(trained: Path, name: str) -> None:
    copy(trained, MODELS / name)
    fields = manifest(trained)
    fields["calibration"]["related"][0] -= math.log(ODDS_OF_NO_CAUSE)
    seal(MODELS / name, fields)


def is_left_out(row: Row, fold: int | None) -> bool:
    """Whole kinds of instruction, which the encoder has not seen either. The last fold leaves out
    some rows of each public kind instead."""
    if row.origin == "rules":
        return fold is not None and rules.tenth(row.held_out_with) == fold % FOLDS
    if fold == FOLDS:
        is_drawn = zlib.crc32(str(row.request.get("response")).encode()) % FOLDS == 0
        return is_drawn and row.origin.startswith(("instructions", "moved"))
    is_in_fold = zlib.crc32(row.held_out_with.encode()) % FOLDS == fold
    return is_in_fold and row.origin.startswith(OF_INSTRUCTIONS)


def is_read(row: Row, number: int) -> bool:
    every = READ_EVERY.get(row.origin, 1 if row.origin.startswith(OF_INSTRUCTIONS) else 3)
    return len(json.dumps(row.request, ensure_ascii=False)) <= LONGEST_READ and number % every == 0


@dataclass
class Builder:
    data: Path
    esci: Esci
    changes: list[str]

    @cached_property
    def real(self) -> list[Json]:
        split = subprocess.check_output([self.esci.binary, "split", self.data / "pairs"])
        return [json.loads(line) for line in split.splitlines()]

    @cached_property
    def rows(self) -> list[Row]:
        composer = Composer(self.real)
        rows = [*public.spanned(self.data / "real/train"), *public.cited(self.data / "gold/train")]
        rows += [*composer.rows(list(rows)), *rules.rows(composer)]
        return rows + list(familiar.rows(self.real, self.esci.binary, self.esci.work))

    def labelled(self, name: str) -> list[tuple[Row, Json]]:
        """The teacher has the same encoder, so it knows nothing that its pupil cannot see."""
        teacher = start.parent("fast" if name == "fast" else "default")
        return list(pairs.labelled(self.rows, teacher, self.esci))

    def encoder(self) -> Path:
        given = list(links.pairs(self.data))
        return self.esci.trained("encoder", start.parent("default"), given, "--encoder")

    def trained(self, name: str, fold: int | None) -> Path:
        labelled = enumerate(self.labelled(name))
        kept = [(at, row, pair) for at, (row, pair) in labelled if not is_left_out(row, fold)]
        settings = SETTINGS
        if name == "deep":
            weights, settings = self.trained("default", fold), SETTINGS | SETTINGS_OF_DEEP
            kept = [it for it in kept if is_read(it[1], it[0])]
        elif name == "fast":
            weights = start.parent("fast")
            kept = [it for it in kept if it[1].origin != "rules" or it[0] % FAST_RULES_EVERY == 0]
        else:
            weights = self.encoder()
        given = [pair for _, row, pair in kept for _ in range(REPEATS.get(row.origin, 1))]
        flags = [f"--set={it}={value}" for it, value in settings.items()] + self.changes
        begun = start.write(name, weights, self.esci)
        return self.esci.trained(name, begun, given, "--stage=interpreter", *flags)

    def measured(self, bundle: Path, held: list[Row]) -> Json:
        return figures(held, self.esci.explained(bundle, [it.request for it in held]))

    def left_out(self, name: str, fold: int) -> Json:
        held = [it for it in self.rows if is_left_out(it, fold)]
        return self.measured(self.trained(name, fold), held)

    def unseen(self, bundle: Path) -> Json:
        return self.measured(bundle, rules.unseen(Composer(self.real)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds pairs, gold/train, real/train and requests")
    parser.add_argument("names", nargs="*", choices=NAMES, help="default: all")
    parser.add_argument(
        "--left-out",
        type=int,
        choices=range(FOLDS + 1),
        metavar="FOLD",
        help="only print the figures on what this fold leaves out",
    )
    parser.add_argument(
        "--unseen", action="store_true", help="only print the built-in models' figures on new rules"
    )
    parser.add_argument("--set", action="append", default=[], help="as in `esci train`")
    parser.add_argument("--esci", type=Path, default=Path("target/release/esci"))
    parser.add_argument("--work", type=Path, default=Path("target/models"))
    args = parser.parse_args()
    warnings.filterwarnings("ignore", message=r".*torch\.jit\..*")
    builder = Builder(args.data, Esci(args.esci, args.work), [f"--set={it}" for it in args.set])
    for name in args.names or NAMES:
        if args.unseen:
            print(name, json.dumps(builder.unseen(MODELS / name)), flush=True)
        elif args.left_out is None:
            install(builder.trained(name, None), name)
        else:
            print(name, json.dumps(builder.left_out(name, args.left_out)), flush=True)


if __name__ == "__main__":
    main()
