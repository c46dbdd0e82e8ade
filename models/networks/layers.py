"""Layers that the profiles share. Each can draw its own first weights, from TorchScript."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def look_up(table: Tensor, indices: Tensor) -> Tensor:
    """Rows of `table`; -1 reads row 0. Unlike indexing's, its gradient is deterministic."""
    return F.embedding(indices.clamp_min(0), table)


def log_weight(weight: Tensor) -> Tensor:
    """An attention bias that scales by `weight`. Zero stays finite, so no softmax gives NaN."""
    return weight.clamp_min(1e-20).log().masked_fill(weight <= 0, -1e9)


def log_present(indices: Tensor) -> Tensor:
    return log_weight((indices >= 0).float())


class Linear(nn.Module):
    """`gain` scales the first weights: 0 makes a path start switched off."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.bias = nn.Parameter(torch.empty(outputs))
        self.bound = gain * math.sqrt(3 / inputs)

    @torch.jit.export
    def initialise(self) -> None:
        self.weight.detach().uniform_(-self.bound, self.bound)
        self.bias.detach().zero_()

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(width))
        self.bias = nn.Parameter(torch.empty(width))

    @torch.jit.export
    def initialise(self) -> None:
        self.weight.detach().fill_(1.0)
        self.bias.detach().zero_()

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, [x.size(-1)], self.weight, self.bias)


class Mlp(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.up = Linear(inputs, hidden)
        self.down = Linear(hidden, outputs, gain)

    @torch.jit.export
    def initialise(self) -> None:
        self.up.initialise()
        self.down.initialise()

    def forward(self, x: Tensor) -> Tensor:
        return self.down.forward(F.gelu(self.up.forward(x)))


class Block(nn.Module):
    """A standard transformer layer in which `x` attends to `context`."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)
        self.merge = Linear(width, width, 0.5)
        self.merge_norm = Norm(width)
        self.mlp = Mlp(width, hidden, width, 0.5)
        self.mlp_norm = Norm(width)

    @torch.jit.export
    def initialise(self) -> None:
        self.query.initialise()
        self.key_value.initialise()
        self.merge.initialise()
        self.merge_norm.initialise()
        self.mlp.initialise()
        self.mlp_norm.initialise()

    def forward(self, x: Tensor, context: Tensor, bias: Tensor | None = None) -> Tensor:
        """x [R, N, W], context [R, M, W], bias broadcast to [R, H, N, M]."""
        query = self.query.forward(x).unflatten(2, [self.heads, -1]).transpose(1, 2)
        both = self.key_value.forward(context).unflatten(2, [2, self.heads, -1])
        key, value = both.permute(2, 0, 3, 1, 4).unbind(0)
        logits = query @ key.transpose(2, 3) / math.sqrt(query.size(3))
        if bias is not None:
            logits = logits + bias
        mixed = self.merge.forward((logits.softmax(3) @ value).transpose(1, 2).flatten(2))
        x = self.merge_norm.forward(x + F.dropout(mixed, self.dropout, self.training))
        fed = F.dropout(self.mlp.forward(x), self.dropout, self.training)
        return self.mlp_norm.forward(x + fed)
