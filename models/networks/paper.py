"""The `paper` profile: sections 3.2 and 3.3 at the sizes of tables 3 and 4.

It reads embeddings alone, so `features` is accepted and unused.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import Block, Linear, Mlp, log_present, look_up

WIDTH = 768
HEADS = 8
DROPOUT = 0.1
SELF_ATTENTION_LAYERS = 2
CROSS_ATTENTION_LAYERS = 6
MAX_SENTENCES = 16


class Stack(nn.Module):
    def __init__(self, depth: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(WIDTH, HEADS, 4 * WIDTH, DROPOUT) for _ in range(depth))

    @torch.jit.export
    def initialise(self) -> None:
        for block in self.blocks:
            # mypy cannot know what a ModuleList holds.
            block.initialise()  # type: ignore[operator]

    def forward(
        self, x: Tensor, context: Tensor | None = None, bias: Tensor | None = None
    ) -> Tensor:
        """Cross-attention to `context`, or self-attention without one."""
        for block in self.blocks:
            x = block(x, x if context is None else context, bias)
        return x


class Concepts(nn.Module):
    """Pads to 16 sentences with a learned placeholder (appendix A), then self-attends."""

    def __init__(self) -> None:
        super().__init__()
        self.length = MAX_SENTENCES
        self.placeholder = nn.Parameter(torch.empty(WIDTH))
        self.stack = Stack(SELF_ATTENTION_LAYERS)

    @torch.jit.export
    def initialise(self) -> None:
        self.placeholder.detach().normal_(0.0, 1 / math.sqrt(self.placeholder.size(0)))
        self.stack.initialise()

    def forward(self, vectors: Tensor, indices: Tensor) -> Tensor:
        missing = self.length - indices.size(1)
        present = F.pad(indices + 1, [0, missing]) > 0
        x = torch.where(present[:, :, None], F.pad(vectors, [0, 0, 0, missing]), self.placeholder)
        # Sentence vectors have length 1; the layers expect entries of variance 1.
        return self.stack.forward(x * math.sqrt(x.size(2)))


class Energy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.prompt, self.response = Concepts(), Concepts()
        self.interaction = Stack(CROSS_ATTENTION_LAYERS)
        self.pooling = Linear(WIDTH, 1)
        self.head = Mlp(WIDTH, 2 * WIDTH, 1, 0.1)

    @torch.jit.export
    def initialise(self) -> None:
        self.prompt.initialise()
        self.response.initialise()
        self.interaction.initialise()
        self.pooling.initialise()
        self.head.initialise()

    def forward(
        self, sentences: Tensor, prompt: Tensor, mask: Tensor, response: Tensor, features: Tensor
    ) -> Tensor:
        inputs = self.prompt.forward(look_up(sentences, prompt) * mask[:, :, None], prompt)
        outputs = self.response.forward(look_up(sentences, response), response)
        x = self.interaction.forward(inputs, outputs)
        pooled = (self.pooling.forward(x).softmax(1) * x).sum(1)
        return self.head.forward(pooled).squeeze(1)


class Interpreter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.prompt, self.response = Concepts(), Concepts()
        self.interaction = Stack(CROSS_ATTENTION_LAYERS)
        self.head = Mlp(WIDTH, 256, 1)

    @torch.jit.export
    def initialise(self) -> None:
        self.prompt.initialise()
        self.response.initialise()
        self.interaction.initialise()
        self.head.initialise()

    def forward(
        self,
        sentences: Tensor,
        prompt: Tensor,
        response: Tensor,
        owner: Tensor,
        target: Tensor,
        features: Tensor,
    ) -> Tensor:
        inputs = self.prompt.forward(look_up(sentences, prompt), prompt).index_select(0, owner)
        outputs = self.response.forward(look_up(sentences, response), response)
        targets = look_up(outputs.flatten(0, 1), owner[:, None] * outputs.size(1) + target)
        x = self.interaction.forward(inputs, targets, log_present(target)[:, None, None, :])
        logits = self.head.forward(x[:, : prompt.size(1)]).squeeze(2)
        return logits + log_present(prompt).index_select(0, owner)
