"""The frozen sentence encoder (paper 3.1): BERT or MPNet, with mean pooling."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def unfilled() -> nn.Parameter:
    return nn.Parameter(torch.zeros(0), requires_grad=False)


class Encoder(nn.Module):
    """One graph for any depth and width: esci fills in the weights, stacked by layer.

    Sentences are packed end to end, so that only attention does arithmetic on padding.
    """

    def __init__(self) -> None:
        super().__init__()
        self.words, self.positions = unfilled(), unfilled()
        self.distances = unfilled()  # MPNet's relative bias [buckets, H]; empty for BERT.
        self.input_norm_weight, self.input_norm_bias = unfilled(), unfilled()
        self.qkv_weight, self.qkv_bias = unfilled(), unfilled()
        self.merge_weight, self.merge_bias = unfilled(), unfilled()
        self.merge_norm_weight, self.merge_norm_bias = unfilled(), unfilled()
        self.up_weight, self.up_bias = unfilled(), unfilled()
        self.down_weight, self.down_bias = unfilled(), unfilled()
        self.down_norm_weight, self.down_norm_bias = unfilled(), unfilled()

    def distance_bias(self, steps: Tensor) -> Tensor:
        """[H, L, L]. Each direction has exact buckets for near tokens and log ones up to 128."""
        half = self.distances.size(0) // 2
        exact = half // 2
        offset = steps[:, None] - steps[None, :]
        distance = offset.abs()
        scaled = torch.log(distance.clamp_min(1).float() / exact) / math.log(128 / exact)
        far = (exact + (scaled * (half - exact)).long()).clamp_max(half - 1)
        bucket = (offset < 0).long() * half + torch.where(distance < exact, distance, far)
        return self.distances[bucket].permute(2, 0, 1)

    def forward(self, tokens: Tensor, lengths: Tensor, heads: int, epsilon: float) -> Tensor:
        """Each sentence's sum of token vectors [B, d], from `tokens` [sum of lengths]."""
        count, longest, width = lengths.size(0), int(lengths.max()), self.words.size(1)
        steps = torch.arange(longest, device=tokens.device)
        real = steps[None, :] < lengths[:, None]
        unpad = real.flatten().nonzero().squeeze(1)
        pad = real.flatten().cumsum(0) - 1  # Padding repeats a real token, and is masked.
        bias = torch.zeros([count, 1, 1, longest], dtype=self.words.dtype, device=tokens.device)
        bias = bias.masked_fill(~real[:, None, None, :], -math.inf)
        if self.distances.numel() > 0:
            bias = bias + self.distance_bias(steps)

        x = self.words.index_select(0, tokens) + self.positions.index_select(0, unpad % longest)
        x = F.layer_norm(x, [width], self.input_norm_weight, self.input_norm_bias, epsilon)
        for i in range(self.qkv_weight.size(0)):
            qkv = F.linear(x, self.qkv_weight[i], self.qkv_bias[i]).index_select(0, pad)
            qkv = qkv.view(count, longest, 3, heads, -1).permute(2, 0, 3, 1, 4)
            mixed = F.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], bias)
            mixed = mixed.transpose(1, 2).reshape(-1, width).index_select(0, unpad)
            x = x + F.linear(mixed, self.merge_weight[i], self.merge_bias[i])
            x = F.layer_norm(
                x, [width], self.merge_norm_weight[i], self.merge_norm_bias[i], epsilon
            )
            hidden = F.gelu(F.linear(x, self.up_weight[i], self.up_bias[i]))
            x = x + F.linear(hidden, self.down_weight[i], self.down_bias[i])
            x = F.layer_norm(x, [width], self.down_norm_weight[i], self.down_norm_bias[i], epsilon)
        padded = x.index_select(0, pad).view(count, longest, width)
        return (padded.float() * real[:, :, None]).sum(1)
