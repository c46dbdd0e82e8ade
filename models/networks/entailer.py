"""A DeBERTa-v3 cross-encoder, for one claim and its premise at a time."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from .encoder import Encoder, OneDnnEncoder, unfilled

# The hub model's logits are for contradiction, entailment and neither.
VERDICTS = [1, 0, 2]


class Entailer(Encoder):
    """`distances` [2 * buckets, d] are the relative positions' embeddings."""

    projected: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.distance_norm_weight, self.distance_norm_bias = unfilled(), unfilled()
        self.pooler_weight, self.pooler_bias = unfilled(), unfilled()
        self.classifier_weight, self.classifier_bias = unfilled(), unfilled()
        self.projected, self.verdicts = [], VERDICTS

    @torch.jit.export
    def project_distances(self) -> None:
        """Their queries and keys are the same for every input."""
        width = self.words.size(1)
        weight, bias = self.distance_norm_weight, self.distance_norm_bias
        normed = F.layer_norm(self.distances, [width], weight, bias, 1e-7)
        for layer in range(self.qkv_bias.size(0)):
            both = F.linear(normed, self.qkv_weight[layer], self.qkv_bias[layer])
            self.projected.append(both[:, : 2 * width].contiguous())

    def buckets(self, count: int) -> Tensor:
        """[count, count]. Near tokens have exact buckets, and far ones logarithmic."""
        span = self.distances.size(0) // 2
        exact, steps = span // 2, torch.arange(count, device=self.words.device)
        offset = steps[:, None] - steps[None, :]
        ratio = torch.log(offset.abs().clamp_min(1) / exact) / math.log((2 * span - 1) / exact)
        far = ((ratio * (exact - 1)).ceil().long() + exact) * offset.sign()
        return (torch.where(offset.abs() <= exact, offset, far) + span).clamp(0, 2 * span - 1)

    def attention(self, qkv: Tensor, distances: Tensor, buckets: Tensor, heads: int) -> Tensor:
        """Each token attends by content, and by its content against the distance, both ways."""
        query, key, value = qkv.view(qkv.size(0), 3, heads, -1).permute(1, 2, 0, 3).unbind(0)
        queries, keys = (
            distances.view(distances.size(0), 2, heads, -1).permute(1, 2, 3, 0).unbind(0)
        )
        places = buckets.expand(heads, -1, -1)
        logits = query @ key.transpose(1, 2) + (query @ keys).gather(2, places)
        logits = logits + (key @ queries).gather(2, places.transpose(1, 2)).transpose(1, 2)
        mixed = (logits / math.sqrt(3 * query.size(2))).softmax(2) @ value
        return mixed.transpose(0, 1).flatten(1)

    def forward(self, tokens: Tensor, heads: int, epsilon: float) -> Tensor:  # type: ignore[override]
        """The logits that the premise entails the claim, contradicts it, and does neither."""
        count, width = tokens.size(0), [self.words.size(1)]
        spare = [0, 0, 0, self.rows(count) - count]
        buckets = self.buckets(count)
        first, last = int(buckets.min()), int(buckets.max())
        x = F.pad(self.words.index_select(0, tokens), spare)
        x = F.layer_norm(x, width, self.input_norm_weight, self.input_norm_bias, epsilon)
        for i in range(self.qkv_bias.size(0)):
            distances = self.projected[i][first : last + 1]
            mixed = self.attention(self.product(x, i, 0)[:count], distances, buckets - first, heads)
            x = x + self.product(F.pad(mixed, spare), i, 1)
            x = F.layer_norm(x, width, self.merge_norm_weight[i], self.merge_norm_bias[i], epsilon)
            x = x + self.product(self.product(x, i, 2), i, 3)
            x = F.layer_norm(x, width, self.down_norm_weight[i], self.down_norm_bias[i], epsilon)
        pooled = F.gelu(F.linear(x[0], self.pooler_weight, self.pooler_bias))
        return F.linear(pooled, self.classifier_weight, self.classifier_bias)[self.verdicts]


class OneDnnEntailer(Entailer, OneDnnEncoder):
    packed: list[Tensor]
    projected: list[Tensor]
