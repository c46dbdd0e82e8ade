"""Write the networks' TorchScript graphs, without weights, for the binary to embed.

python models/export.py
"""

import argparse
import io
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from networks import default, paper
from networks.asker import Asker
from networks.encoder import EightBitEncoder, Encoder, OneDnnEncoder, TunableEncoder
from networks.entailer import Entailer, OneDnnEntailer
from networks.reader import Reader
from networks.words import Words

NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "encoder": Encoder,
    "encoder-onednn": OneDnnEncoder,
    "encoder-eight-bits": EightBitEncoder,
    "encoder-tunable": TunableEncoder,
    "entailer": Entailer,
    "entailer-onednn": OneDnnEntailer,
    "words": Words,
    "default-energy": default.Energy,
    "default-interpreter": default.Interpreter,
    "deep-interpreter": lambda: default.Interpreter(reads=True),
    "reader": Reader,
    "paper-energy": paper.Energy,
    "paper-interpreter": paper.Interpreter,
    "asker": Asker,
}


def graph(network: nn.Module) -> bytes:
    for parameter in network.parameters():
        if parameter.numel() > 0:  # One stored number stands for the whole shape.
            parameter.data = torch.zeros(1).expand(parameter.shape)
    return scripted(network)


def scripted(network: nn.Module) -> bytes:
    saved, stripped = io.BytesIO(), io.BytesIO()
    torch.jit.save(torch.jit.script(network), saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(stripped, "w") as archive:
        for name in source.namelist():
            # These hold the exporting machine's paths and an id that differs on every run.
            if not name.endswith((".debug_pkl", "serialization_id")):
                archive.writestr(zipfile.ZipInfo(name), source.read(name))
    return stripped.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent / "graphs")
    folder = parser.parse_args().folder
    warnings.filterwarnings("ignore", message=r".*torch\.jit\..*")  # tch loads nothing else.
    for name, network in NETWORKS.items():
        (folder / f"{name}.pt").write_bytes(graph(network()))


if __name__ == "__main__":
    main()
