"""Writes the bundle that training starts from: today's networks, with weights from another's."""

import json
import subprocess
from pathlib import Path

import torch
from torch import Tensor

from common.esci import Esci, copy, manifest, seal
from common.rows import MODELS
from export import scripted
from networks.default import FEATURES, INTERPRETER_WIDTH, Interpreter

# The parents took so many features, each also as a margin, into so many hidden units.
PARENT_FEATURES, PARENT_WIDTH = 26, 48


def of_profile(name: str, esci: Esci) -> Path:
    """An untrained bundle, whose manifest names the profile's encoder and features."""
    out = esci.work / f"untrained-{name}"
    if not out.exists():
        pairs = [{"prompt": f"Say {it}. Stop.", "response": f"{it}."} for it in range(3)]
        flags = [
            f"--profile={name}",
            f"--out={out}",
            "--set=max_steps=0",
            "--set=validation_share=0",
        ]
        given = "".join(json.dumps(it) + "\n" for it in pairs)
        subprocess.run([esci.binary, "train", "-", *flags], input=given, text=True, check=True)
    return out


def widened(name: str, old: Tensor, new: Tensor) -> Tensor:
    """It gives the same scores as before: what is new starts with no say."""
    rows, columns = old.size(0), list(range(old.size(-1)))
    if name.startswith("reading.") or old.shape == new.shape:
        return new if old.shape != new.shape else old
    if name in ("evidence.direct.weight", "evidence.up.weight"):
        columns = [*range(PARENT_FEATURES), *range(FEATURES, FEATURES + PARENT_FEATURES)]
    elif name == "evidence.down.weight":
        columns = [
            *range(PARENT_WIDTH),
            *range(INTERPRETER_WIDTH, INTERPRETER_WIDTH + PARENT_WIDTH),
        ]
    new[:rows] = 0
    if old.dim() == 1:
        new[:rows] = old
    else:
        new[:rows, columns] = old
    return new


def write(name: str, weights: Path, esci: Esci) -> Path:
    """`weights` is a bundle with the same encoder, tuned or not."""
    torch.manual_seed(0)
    network = Interpreter(reads=name == "deep")
    network.initialise()
    known = torch.jit.load(weights / "interpreter.pt").state_dict()
    state = network.state_dict()
    if "wording.cause.weight" not in known:  # A parent has it under another name.
        known = {name.replace("kinds.", "wording."): it for name, it in known.items()}
    network.load_state_dict(state | {it: widened(it, known[it], state[it]) for it in known})
    out, untrained = esci.work / f"start-{name}", of_profile(name, esci)
    copy(untrained, out)
    copy(weights, out)
    (out / "interpreter.pt").write_bytes(scripted(network.eval()))
    fields, theirs = manifest(untrained), manifest(weights)
    fields["encoder"] |= {it: theirs["encoder"][it] for it in theirs["encoder"] if it == "updates"}
    seal(out, fields | {"name": name, "figures": {}, "hyperparameters": {}})
    return out


def parent(name: str) -> Path:
    return MODELS / "parents" / name
