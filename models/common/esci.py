"""Runs esci, and keeps each result under a digest of its inputs, so that a second run resumes."""

import hashlib
import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .rows import Json, lines, read


def digest(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()


def manifest(bundle: Path) -> Json:
    found: Json = json.loads((bundle / "manifest.json").read_text())
    return found


def seal(bundle: Path, fields: Json) -> None:
    """Writes a manifest, with the checksums of the files that are there."""
    files = sorted(it for it in bundle.iterdir() if it.suffix in (".pt", ".safetensors"))
    checksums = {it.name: digest(it.read_bytes()) for it in [*files, bundle / "lexicon.json"]}
    text = json.dumps(fields | {"checksums": checksums}, indent=2)
    (bundle / "manifest.json").write_text(text + "\n")


def copy(source: Path, bundle: Path) -> None:
    shutil.copytree(source, bundle, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.md"))


@dataclass
class Esci:
    binary: Path
    work: Path

    def __post_init__(self) -> None:
        self.work.mkdir(parents=True, exist_ok=True)

    def output(self, words: list[str], bundle: Path, requests: list[Json]) -> list[Json]:
        given = lines(requests)
        key = digest(repr(words).encode(), (bundle / "manifest.json").read_bytes(), given)
        path = self.work / f"{key[:24]}.jsonl"
        if not path.exists():
            command = [str(self.binary), *words, f"--bundle={bundle}", "--threads=1"]
            path.write_bytes(subprocess.check_output(command, input=given))
        return read(path)

    def explained(self, bundle: Path, requests: list[Json]) -> list[Json]:
        # `store` makes esci take each line as a request, exactly as it is.
        return self.output(["explain", "-"], bundle, [it | {"store": False} for it in requests])

    def trained(self, name: str, start: Path, pairs: list[Json], *flags: str) -> Path:
        given = lines(pairs)
        key = digest(repr(flags).encode(), (start / "manifest.json").read_bytes(), given)
        out = self.work / f"{name}-{key[:16]}"
        if not out.exists():
            file = out.with_suffix(".jsonl")
            file.write_bytes(given)
            places = [f"--from={start}", f"--out={out}", f"--name={name}"]
            subprocess.run([self.binary, "train", file, *places, "--threads=1", *flags], check=True)
            file.unlink()
        return out
