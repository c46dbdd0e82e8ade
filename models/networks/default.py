"""The `default` profile: the paper's three stages, made small, linear in the prompt's length,
and given pair features. src/model/features/names.rs lists the features in order.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import Block, Linear, Mlp, log_present, log_weight, look_up
from .reader import LEVELS, LOG_RANGE

EMBEDDING = 384
WIDTH = 64
HEADS = 4
EVIDENCE_WIDTH = 48  # The energy model's.
INTERPRETER_WIDTH = 96
DROPOUT = 0.1
KINDS_NOISE = 0.06  # On each entry of a vector.
KINDS = 8  # So narrow a view of a vector can hold its sort, and not its wording.
WINDOW = 8  # Sentences on each side that self-attention sees.

LOCAL_FEATURES = 13  # Those that no other prompt sentence affects: all that the energy may read.
FEATURES = 94
COMPARED = 45  # The first so many are also given as their distance from the prompt's best.
COSINE, CORPUS_BM25, PROMPT_BM25 = 0, 1, 13


class Concepts(nn.Module):
    """Projects sentences to the concept space by windowed self-attention."""

    def __init__(self) -> None:
        super().__init__()
        self.window = WINDOW
        self.project = Linear(EMBEDDING, WIDTH)
        self.distances = nn.Parameter(torch.empty(2 * WINDOW + 1, HEADS))
        self.block = Block(WIDTH, HEADS, 2 * WIDTH, DROPOUT)

    @torch.jit.export
    def initialise(self) -> None:
        self.project.initialise()
        self.distances.detach().zero_()
        self.block.initialise()

    def distance_bias(self, queries: int, keys: int, first_key: int) -> Tensor:
        steps = torch.arange(keys, device=self.distances.device)
        offset = steps[None, :] + first_key - steps[:queries, None]
        bias = look_up(self.distances, (offset + self.window).clamp_max(2 * self.window))
        return bias.permute(2, 0, 1).masked_fill(offset.abs() > self.window, -1e9)

    def forward(self, sentences: Tensor, indices: Tensor, log_mask: Tensor) -> Tensor:
        # Sentence vectors have length 1; the layers expect entries of variance 1.
        x = look_up(self.project.forward(sentences * math.sqrt(sentences.size(1))), indices)
        rows, length, size = x.size(0), x.size(1), self.window
        if length <= 4 * size:
            bias = self.distance_bias(length, length, 0) + log_mask[:, None, None, :]
            return self.block.forward(x, x, bias)

        # The same sums at linear cost: each run of `size` attends to itself and its neighbours.
        spare = -length % size
        runs = F.pad(x, [0, 0, 0, spare]).reshape(-1, size, x.size(2))
        context = F.pad(x, [0, 0, size, size + spare]).unfold(1, 3 * size, size).transpose(2, 3)
        seen = F.pad(log_mask, [size, size + spare], value=-1e9).unfold(1, 3 * size, size)
        bias = self.distance_bias(size, 3 * size, -size) + seen.flatten(0, 1)[:, None, None, :]
        attended = self.block.forward(runs, context.flatten(0, 1), bias)
        return attended.view(rows, -1, x.size(2))[:, :length]


class Evidence(nn.Module):
    """The residual path. It starts as the sum of cosine and BM25, level with those baselines."""

    def __init__(self, features: int, width: int, bm25: int) -> None:
        super().__init__()
        self.cosine, self.bm25 = COSINE, bm25
        self.direct = Linear(features, 1, 0.0)
        self.up = Linear(features, width, 0.6)
        self.middle = Linear(width, width, 0.6)
        self.down = Linear(2 * width, 1, 0.0)

    @torch.jit.export
    def initialise(self) -> None:
        self.direct.initialise()
        self.up.initialise()
        self.middle.initialise()
        self.down.initialise()
        self.direct.weight.detach()[0, self.cosine] = 1.0
        self.direct.weight.detach()[0, self.bm25] = 0.75

    def forward(self, features: Tensor, more: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The scores, and the hidden units behind them. `more` is added to the first of those."""
        features = features * 4
        x = self.up.forward(features)
        x = F.gelu(x if more is None else x + more)
        x = torch.cat([x, F.gelu(self.middle.forward(x))], 3)
        return (self.direct.forward(features) + self.down.forward(x)).squeeze(3), x


class Wording(nn.Module):
    """What each sentence's vector adds to the evidence. It learns slowly, from many rows."""

    def __init__(self) -> None:
        super().__init__()
        self.rest = INTERPRETER_WIDTH - EVIDENCE_WIDTH
        self.cause = Linear(EMBEDDING, EVIDENCE_WIDTH, 0.0)
        self.effect = Linear(EMBEDDING, EVIDENCE_WIDTH, 0.0)

    @torch.jit.export
    def initialise(self) -> None:
        self.cause.initialise()
        self.effect.initialise()

    def forward(self, sentences: Tensor, prompt: Tensor, response: Tensor) -> Tensor:
        causes = look_up(self.cause.forward(sentences) * 3, prompt)
        both = causes[:, None] + look_up(self.effect.forward(sentences) * 3, response)[:, :, None]
        return F.pad(both, [0, self.rest])


class Kinds(nn.Module):
    """What sort of sentence each is, so that a word shared with an order and one shared with a
    passage can count differently."""

    def __init__(self) -> None:
        super().__init__()
        self.noise = KINDS_NOISE
        self.cause, self.effect = Linear(EMBEDDING, KINDS, 0.5), Linear(EMBEDDING, KINDS, 0.5)
        self.of_cause = Linear(KINDS, INTERPRETER_WIDTH, 0.0)
        self.of_effect = Linear(KINDS, INTERPRETER_WIDTH, 0.0)

    @torch.jit.export
    def initialise(self) -> None:
        self.cause.initialise()
        self.effect.initialise()
        self.of_cause.initialise()
        self.of_effect.initialise()

    def forward(self, sentences: Tensor, prompt: Tensor, response: Tensor) -> Tensor:
        if self.training:
            sentences = sentences + torch.randn_like(sentences) * self.noise
        causes = F.dropout(look_up(self.cause.forward(sentences) * 4, prompt), 0.2, self.training)
        effects = look_up(self.effect.forward(sentences) * 4, response)
        effects = F.dropout(effects, 0.2, self.training)
        return self.of_cause.forward(causes)[:, None] + self.of_effect.forward(effects)[:, :, None]


class Association(nn.Module):
    """A bilinear score of two embeddings: the short way to a cause unlike its effect."""

    def __init__(self) -> None:
        super().__init__()
        self.cause = nn.Parameter(torch.empty(EMBEDDING, WIDTH))
        self.effect = nn.Parameter(torch.empty(EMBEDDING, WIDTH))

    @torch.jit.export
    def initialise(self) -> None:
        self.cause.detach().normal_(0.0, 1 / math.sqrt(self.cause.size(0)))
        self.effect.detach().zero_()

    def forward(self, sentences: Tensor, prompt: Tensor, response: Tensor) -> Tensor:
        causes = look_up(sentences @ self.cause, prompt)
        return look_up(sentences, response) @ self.effect @ causes.transpose(1, 2)


class Interaction(nn.Module):
    """Prompt concepts attend to response concepts, or to nothing, biased by the pair features."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.bias = Linear(features, HEADS)
        self.block = Block(WIDTH, HEADS, 2 * WIDTH, DROPOUT)

    @torch.jit.export
    def initialise(self) -> None:
        self.bias.initialise()
        self.block.initialise()

    def forward(self, inputs: Tensor, outputs: Tensor, present: Tensor, features: Tensor) -> Tensor:
        bias = self.bias.forward(features).permute(0, 3, 2, 1) + present[:, None, None, :]
        return self.block.forward(inputs, F.pad(outputs, [0, 0, 1, 0]), F.pad(bias, [1, 0]))


class Energy(nn.Module):
    """A mask enters as log(mask) in attention and pooling, so that 0 equals deletion."""

    def __init__(self) -> None:
        super().__init__()
        self.prompt, self.response = Concepts(), Concepts()
        self.interaction = Interaction(LOCAL_FEATURES)
        self.pooling = Linear(WIDTH, 1)
        self.head = Mlp(WIDTH, 2 * WIDTH, 1, 0.0)
        self.evidence = Evidence(LOCAL_FEATURES, EVIDENCE_WIDTH, CORPUS_BM25)
        self.association = Association()

    @torch.jit.export
    def initialise(self) -> None:
        self.prompt.initialise()
        self.response.initialise()
        self.interaction.initialise()
        self.pooling.initialise()
        self.head.initialise()
        self.evidence.initialise()
        self.association.initialise()

    def forward(
        self, sentences: Tensor, prompt: Tensor, mask: Tensor, response: Tensor, features: Tensor
    ) -> Tensor:
        # Deleted sentences move to the end, or the distances between the rest would betray them.
        mask = mask * (prompt >= 0)
        order = torch.argsort((mask <= 0).long(), stable=True, dim=1)
        prompt, log_mask = prompt.gather(1, order), log_weight(mask.gather(1, order))
        features = features.gather(2, order[:, None, :, None].expand_as(features))

        present = log_present(response)
        inputs = self.prompt.forward(sentences, prompt, log_mask)
        outputs = self.response.forward(sentences, response, present)
        x = self.interaction.forward(inputs, outputs, present, features)
        # Both pools have a slot for "nothing", which gives an empty prompt a finite energy.
        weights = F.pad(self.pooling.forward(x).squeeze(2) + log_mask, [1, 0]).softmax(1)
        learned = self.head.forward((weights[:, 1:, None] * x).sum(1)).squeeze(1)

        links, _ = self.evidence.forward(features)
        links = links + self.association.forward(sentences, prompt, response)
        support = F.pad(links + log_mask[:, None, :], [1, 0]).logsumexp(2)
        # Both terms are logits; 0.1 is the temperature that the losses divide by.
        return 0.1 * (learned - (support * present.softmax(1)).sum(1))


class Reading(nn.Module):
    """What a reader's attention adds to the evidence. It starts switched off."""

    def __init__(self, reads: bool) -> None:
        super().__init__()
        self.log_range = LOG_RANGE
        self.levels = Linear(2 * LEVELS + 1 if reads else 1, INTERPRETER_WIDTH, 0.0)

    @torch.jit.export
    def initialise(self) -> None:
        self.levels.initialise()

    def forward(self, read: Tensor, seen: Tensor) -> Tensor:
        was_read, levels = read[:, :, :, :1], read[:, :, :, 1:]
        if self.training:  # Following an origin far back, there is no attention to go by.
            was_read = was_read * (torch.rand_like(was_read[:, :, :1]) > 0.05)
        among = (levels * self.log_range + seen[:, :, :, None]).softmax(2)
        return self.levels.forward(torch.cat([levels * 4 - 2, among * 2, was_read], 3) * was_read)


class Interpreter(nn.Module):
    """The sum of its logits' exponentials is the odds that the target has a cause here at all."""

    def __init__(self, reads: bool = False) -> None:
        super().__init__()
        self.reads, self.own, self.compared = reads, FEATURES, COMPARED
        self.prompt, self.response = Concepts(), Concepts()
        self.interaction = Interaction(FEATURES)
        self.head = Mlp(WIDTH, WIDTH, 1, 0.0)
        self.evidence = Evidence(FEATURES + COMPARED, INTERPRETER_WIDTH, PROMPT_BM25)
        self.wording, self.kinds = Wording(), Kinds()
        self.association = Association()
        self.reading = Reading(reads)
        self.level = Mlp(2 * INTERPRETER_WIDTH + 1, 32, 1, 0.0)

    @torch.jit.export
    def initialise(self) -> None:
        self.prompt.initialise()
        self.response.initialise()
        self.interaction.initialise()
        self.head.initialise()
        self.evidence.initialise()
        self.wording.initialise()
        self.kinds.initialise()
        self.association.initialise()
        self.reading.initialise()
        self.level.initialise()

    def forward(
        self,
        sentences: Tensor,
        prompt: Tensor,
        response: Tensor,
        owner: Tensor,
        target: Tensor,
        features: Tensor,
    ) -> Tensor:
        features, read = features[:, :, :, : self.own], features[:, :, :, self.own :]
        log_mask, present = log_present(prompt), log_present(target)
        inputs = self.prompt.forward(sentences, prompt, log_mask).index_select(0, owner)
        outputs = self.response.forward(sentences, response, log_present(response))
        members = owner[:, None] * response.size(1) + target.clamp_min(0)
        targets = look_up(outputs.flatten(0, 1), members)
        learned = self.head.forward(self.interaction.forward(inputs, targets, present, features))

        causes, effects, seen = prompt[owner], response.take(members), log_mask[owner][:, None, :]
        compared = features[:, :, :, : self.compared]
        margins = compared - (compared + seen[:, :, :, None]).amax(2, keepdim=True)
        more = self.kinds.forward(sentences, causes, effects)
        more = more + self.wording.forward(sentences, causes, effects)
        if self.reads:
            more = more + self.reading.forward(read, seen)
        links, hidden = self.evidence.forward(torch.cat([features, margins], 3), more)
        links = links + seen + learned.transpose(1, 2)
        links = links + self.association.forward(sentences, causes, effects)
        # Each sentence of a target gets one vote.
        totals = links.logsumexp(2, keepdim=True)
        votes = (links - totals + present.log_softmax(1)[:, :, None]).logsumexp(1)
        # Whether there is a cause is learned apart, so that it does not upset which one.
        total, likely = totals[:, 0].detach(), (votes.exp()[:, None] @ hidden[:, 0]).squeeze(1)
        return votes + total + self.level.forward(torch.cat([likely.detach(), total], 1))
