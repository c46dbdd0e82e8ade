"""Tunes the entailer by low-rank updates, in one pass over the cases."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from common.esci import digest
from common.rows import Json
from networks.entailer import Entailer

REPOSITORY = "cross-encoder/nli-deberta-v3-xsmall"
REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
WINDOW, LAYERS, HEADS, EPSILON = 256, 12, 6, 1e-7
RANK, RATE, BATCH = 8, 7e-4, 12
# The queries and keys stay, since the distances' projections rest on them.
PRODUCTS = ["qkv", "merge", "up", "down"]
FIRST_TUNED_LAYER = 3  # Those before need no gradients, which saves time.
STACKED = {
    "qkv": [f"attention.self.{it}_proj" for it in ("query", "key", "value")],
    "merge": ["attention.output.dense"],
    "merge_norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "down_norm": ["output.LayerNorm"],
}
SINGLE = {
    "input_norm": "deberta.embeddings.LayerNorm",
    "distance_norm": "deberta.encoder.LayerNorm",
    "pooler": "pooler.dense",
    "classifier": "classifier",
}


def folder() -> Path:
    return Path(snapshot_download(REPOSITORY, revision=REVISION, allow_patterns=FILES))


def source() -> Json:
    """As a manifest names it."""
    checksums = {it: digest((folder() / it).read_bytes()) for it in FILES}
    return {
        "repository": REPOSITORY,
        "revision": REVISION,
        "window": WINDOW,
        "checksums": checksums,
    }


def arranged() -> dict[str, Tensor]:
    """As src/model/encoder/weights.rs has them."""
    given = load_file(folder() / "model.safetensors")
    found = {
        "words": given["deberta.embeddings.word_embeddings.weight"],
        "distances": given["deberta.encoder.rel_embeddings.weight"],
    }
    for kind in ("weight", "bias"):
        found |= {f"{own}_{kind}": given[f"{theirs}.{kind}"] for own, theirs in SINGLE.items()}
        for own, parts in STACKED.items():
            layers = [
                torch.cat([given[f"deberta.encoder.layer.{at}.{it}.{kind}"] for it in parts])
                for at in range(LAYERS)
            ]
            found[f"{own}_{kind}"] = torch.stack(layers)
    return found


class Frozen(torch.autograd.Function):
    """A product with a weight that stays, by oneDNN both ways, which is twice as fast on AMD."""

    @staticmethod
    def forward(context: Any, x: Tensor, packed: list[Tensor], bias: Tensor | None) -> Tensor:
        context.packed = packed
        result: Tensor = torch.ops.mkldnn._linear_pointwise(x, packed[0], bias, "none", [], "none")
        return result

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return Frozen.apply(gradients[0].contiguous(), context.packed[::-1], None), None, None


class Tunable(Entailer):
    def __init__(self) -> None:
        super().__init__()
        for name, weight in arranged().items():
            getattr(self, name).data = weight
        self.project_distances()
        self.tokenizer = Tokenizer.from_file(str(folder() / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(WINDOW)
        self.both_ways, self.updates = {}, nn.ParameterDict()
        pack = torch.ops.mkldnn._reorder_linear_weight
        for name in PRODUCTS:
            for layer, weight in enumerate(getattr(self, f"{name}_weight")):
                self.both_ways[name, layer] = [
                    pack(it.contiguous(), 128) for it in (weight, weight.T)
                ]
                if name != "qkv":
                    outputs, inputs = weight.shape
                    self.updates[f"{name}_down_{layer}"] = torch.randn(RANK, inputs) / inputs**0.5
                    self.updates[f"{name}_up_{layer}"] = torch.zeros(outputs, RANK)

    def rows(self, tokens: int) -> int:
        return (tokens + 7) // 8 * 8

    def product(self, x: Tensor, layer: int, step: int) -> Tensor:
        name = PRODUCTS[step]
        y: Tensor = Frozen.apply(
            x, self.both_ways[name, layer], getattr(self, f"{name}_bias")[layer]
        )
        if name != "qkv" and layer >= FIRST_TUNED_LAYER:
            down, up = (self.updates[f"{name}_{it}_{layer}"] for it in ("down", "up"))
            y = y.addmm(F.linear(x, down), up.T)
        return F.gelu(y) if name == "up" else y

    def logs(self, texts: list[str]) -> Tensor:
        tokens = torch.tensor(self.tokenizer.encode(*texts).ids)
        return self.forward(tokens, HEADS, EPSILON).log_softmax(0)

    def stacked_updates(self) -> dict[str, Tensor]:
        return {
            f"{name}_{side}": torch.stack(
                [self.updates[f"{name}_{side}_{layer}"].detach() for layer in range(LAYERS)]
            ).half()
            for name in PRODUCTS[1:]
            for side in ("down", "up")
        }


def tune(entailer: Tunable, cases: list[tuple[list[str], int]]) -> Iterator[Tensor]:
    """Yields each case's log-chances from before it was learned."""
    optimiser = torch.optim.AdamW(entailer.updates.parameters(), RATE, weight_decay=0.0)
    steps = len(cases) // BATCH + 1
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 10, 1 - step / steps)
    )
    for done, (texts, verdict) in enumerate(cases, 1):
        logs = entailer.logs(texts)
        # A little smoothing keeps its chances telling where it is sure.
        (-0.96 * logs[verdict] - 0.04 * logs.mean()).backward()
        yield logs.detach()
        if done % BATCH == 0:
            nn.utils.clip_grad_norm_(entailer.updates.parameters(), BATCH)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
