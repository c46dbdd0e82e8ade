"""Writes a built-in model: a parent's networks, and a new head on its interpreter."""

import hashlib
import json
import shutil
from pathlib import Path

import torch
from torch import Tensor

from export import scripted
from networks.refined import Refined, Refiner

from .rows import Json

MODELS = Path(__file__).parents[1]


def parent_of(name: str) -> Path:
    return MODELS / "parents" / ("fast" if name == "fast" else "default")


class Unrefined(Refiner):
    """Passes the earlier model's logits on, for `esci inputs` to report."""

    def forward(
        self, matched: Tensor, features: Tensor, causes: Tensor, effect: Tensor, seen: Tensor
    ) -> Tensor:
        return matched


def head(name: str) -> Refiner:
    found = Refiner(name == "deep")
    found.load_state_dict(torch.jit.load(MODELS / name / "interpreter.pt").refiner.state_dict())
    return found.eval()


def write(name: str, folder: Path, head: Refiner, changes: Json) -> None:
    parent = parent_of(name)
    network = Refined(reads=name == "deep")
    network.load_state_dict(torch.jit.load(parent / "interpreter.pt").state_dict(), strict=False)
    network.refiner = head
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "interpreter.pt").write_bytes(scripted(network.eval()))
    for file in ("encoder.pt", "energy.pt", "lexicon.json"):
        shutil.copyfile(parent / file, folder / file)
    manifest = json.loads((parent / "manifest.json").read_text())
    manifest["checksums"] = {
        it: hashlib.sha256((folder / it).read_bytes()).hexdigest() for it in manifest["checksums"]
    }
    if name != "fast":
        manifest["encoder"]["other_languages"] = True
    manifest |= {"format_version": 3, "splitter_version": 3, "name": name, "profile": name}
    manifest |= {"featuriser": "v2_read" if name == "deep" else "v2", **changes}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
