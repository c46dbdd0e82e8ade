"""Scores who asked for a tool call. src/model/asker/features.rs defines its features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .default import EMBEDDING
from .layers import Linear, log_present

FEATURES = 42
MEMBERS = 4  # One alone errs by the luck of its seed.
WIDTH = 96
# So narrow and noisy a view can hold what sort of sentence or tool it is, and not its wording.
SENTENCE_SORTS, TOOL_SORTS = 24, 2
CODE = 64


def nearby(x: Tensor, messages: Tensor, reach: int) -> Tensor:
    """For each sentence, the most of `x` [R, N, W] among its neighbours in its own message."""
    padded, owners = F.pad(x, [0, 0, reach, reach]), F.pad(messages, [reach, reach], value=-2.0)
    neighbours = []
    for start in range(2 * reach + 1):
        if start != reach:
            is_own = owners.narrow(1, start, x.size(1)) == messages
            neighbours.append(padded.narrow(1, start, x.size(1)) * is_own[:, :, None])
    return torch.stack(neighbours).amax(0)


class Member(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.sentence = Linear(EMBEDDING, SENTENCE_SORTS, 0.6)
        self.tool = Linear(EMBEDDING, TOOL_SORTS, 0.6)
        self.up = Linear(FEATURES + SENTENCE_SORTS + TOOL_SORTS + 1, WIDTH, 0.6)
        self.own, self.near = Linear(WIDTH, WIDTH, 0.6), Linear(WIDTH, WIDTH, 0.6)
        self.wanted = Linear(WIDTH, WIDTH, 0.4)
        self.down = Linear(2 * WIDTH, 1, 0.6)

    @torch.jit.export
    def initialise(self) -> None:
        self.sentence.initialise()
        self.tool.initialise()
        self.up.initialise()
        self.own.initialise()
        self.near.initialise()
        self.wanted.initialise()
        self.down.initialise()

    def forward(
        self, sentences: Tensor, name: Tensor, features: Tensor, untrusted: Tensor, messages: Tensor
    ) -> Tensor:
        sorts = self.sentence.forward(sentences)
        if self.training:  # As much as noise on the vectors would add.
            spread = self.sentence.weight.square().sum(1).sqrt()
            sorts = sorts + torch.randn_like(sorts) * 0.16 * spread
        tool = self.tool.forward(name)[:, None].expand(-1, sorts.size(1), -1)
        x = F.relu(
            self.up.forward(torch.cat([features * 2, sorts, tool, untrusted[:, :, None]], 2))
        )
        # An order and its values may be sentences apart, and it matters what the user wanted.
        is_trusted = (messages >= 0) * (1 - untrusted)
        wanted = self.wanted.forward((x * is_trusted[:, :, None]).amax(1, keepdim=True))
        mixed = self.own.forward(x) + self.near.forward(nearby(x, messages, 2)) + wanted
        mixed = F.dropout(F.gelu(mixed), 0.1, self.training)
        return self.down.forward(torch.cat([x, mixed], 2)).squeeze(2)


class Asker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(Member() for _ in range(MEMBERS))
        # A fine-tune moves `association` alone: which sentences ask for which tool.
        self.association = Linear(CODE, EMBEDDING, 0.0)
        self.code = nn.Parameter(torch.empty(CODE, EMBEDDING))  # It stays random.

    @torch.jit.export
    def initialise(self) -> None:
        for member in self.members:
            member.initialise()  # type: ignore[operator]
        self.association.initialise()
        self.code.detach().normal_(0.0, 0.25)

    def forward(
        self, sentences: Tensor, name: Tensor, features: Tensor, untrusted: Tensor, messages: Tensor
    ) -> Tensor:
        """Logits [R, N], from `sentences` [R, N, d] and the tool's `name` [R, d].

        `messages` [R, N] numbers each sentence's message, and is -1 for padding.
        """
        # Each step of training goes to one member, so that they err apart.
        chosen = int(torch.randint(len(self.members), [1])) if self.training else -1
        scaled, logits = sentences * 8, []
        for number, member in enumerate(self.members):
            if chosen == number or not self.training:
                logits.append(member.forward(scaled, name * 4, features, untrusted, messages))
        known = torch.stack(logits).mean(0) + log_present(messages)
        return self.adapted(known, sentences, name, untrusted)

    def adapted(self, known: Tensor, sentences: Tensor, name: Tensor, untrusted: Tensor) -> Tensor:
        """The `known` logits, with what a fine-tune has learned."""
        # The sine keeps the codes of two tools far apart, even where their names are alike.
        code = 0.35 * torch.sin(8 * F.linear(name, self.code.detach()))
        asking = F.linear(code, self.association.weight)
        moved = known + (sentences @ asking[:, :, None]).squeeze(2)
        # Trusted sentences only trade among themselves. If a vague request could gain, any
        # injection that followed it would pass.
        only_trusted = -1e9 * untrusted
        gain = (moved + only_trusted).logsumexp(1) - (known + only_trusted).logsumexp(1)
        return moved - gain[:, None] * (1 - untrusted)
