"""Has esci work out what the networks are given for each row, and keeps that on disk."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from .rows import Json, Row, touching

MOST_SENTENCES = 3  # Of one label's target.


@dataclass
class Target:
    row: Row
    features: Tensor  # [N, F]
    matched: Tensor  # [N], the earlier model's logits
    causes: Tensor  # [N, d]
    effect: Tensor  # [d]
    signals: Tensor  # Of support; empty for a tool call.
    sources: list[int]
    not_sources: list[int]
    excluded: list[int]
    has_no_cause: bool
    supported: bool | None
    shares: Tensor | None = None  # [N], to be learned in place of `sources` or `matched`


def sentences(esci: Path, rows: list[Row], work: Path) -> list[Json]:
    # `store` makes esci take each line as a request, exactly as it is.
    lines = "\n".join(json.dumps(it.request | {"store": False, "compact": True}) for it in rows)
    path = work / f"{hashlib.sha256(lines.encode()).hexdigest()[:24]}.jsonl"
    if not path.exists():
        command = [str(esci), "explain", "--bundle=models/parents/fast", "-"]
        path.write_bytes(
            subprocess.run(command, input=lines.encode(), stdout=subprocess.PIPE, check=True).stdout
        )
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def targets(esci: Path, bundle: Path, rows: list[Row], work: Path) -> Iterator[Target]:
    """`bundle`'s head must still be untrained."""
    command = [str(esci), "inputs", str(bundle)]
    (work / bundle.name).mkdir(exist_ok=True)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for done, (row, split) in enumerate(zip(rows, sentences(esci, rows, work), strict=True)):
            prompt, response = split["prompt_sentences"], split["response_sentences"]
            own = [
                touching(response, [it.target])[:MOST_SENTENCES] if it.target else []
                for it in row.labels
            ]
            wanted = sorted({at for some in own for at in some})
            request = row.request | ({"target": {"sentences": wanted}} if wanted else {})
            excluded = touching(prompt, row.exclude, 0.5)
            if row.labels[0].supported is not None:
                request["candidates"] = {
                    "sentences": sorted(set(range(len(prompt))) - set(excluded))
                }
            line = json.dumps(request).encode() + b"\n"
            path = work / bundle.name / hashlib.sha256(line).hexdigest()[:24]
            if not path.exists():
                print(f"{bundle.name}: row {done} of {len(rows)}", end="\r", file=sys.stderr)
                process.stdin.write(line)
                process.stdin.flush()
                given = load(process.stdout.read(int.from_bytes(process.stdout.read(8), "little")))
                path.with_suffix(".part").write_bytes(
                    save({name: it.half() for name, it in given.items()})
                )
                path.with_suffix(".part").rename(path)
            given = load(path.read_bytes())
            effects, causes = given["effects"].view(-1, 384), given["causes"].view(-1, 384)
            if len(causes) != len(prompt):  # A blank unit has shifted the numbers.
                continue
            features = given["features"].view(len(effects), len(causes), -1)
            logits = given["logits"].view(len(effects), -1)
            for label, some in zip(row.labels, own, strict=True):
                sources = [at for at in touching(prompt, label.sources) if at not in excluded]
                if label.sources and not sources:
                    continue
                for at in [wanted.index(it) for it in some] if label.target else [-1]:
                    signals = (
                        given["signals"].view(len(wanted), -1)[at]
                        if label.target
                        else torch.empty(0)
                    )
                    not_sources = touching(prompt, label.not_sources, 0.5)
                    yield Target(
                        row,
                        features[at],
                        logits[at],
                        causes,
                        effects[at],
                        signals,
                        sources,
                        not_sources,
                        excluded,
                        label.has_no_cause,
                        label.supported,
                    )
