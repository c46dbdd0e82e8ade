"""The sentence encoder (paper 3.1): BERT or MPNet, with mean pooling."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def unfilled() -> nn.Parameter:
    return nn.Parameter(torch.zeros(0), requires_grad=False)


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    if query.is_cuda:  # The fused call may pick cuDNN, which plans anew for each shape.
        return (query / math.sqrt(query.size(3)) @ key.transpose(2, 3) + bias).softmax(3) @ value
    return F.scaled_dot_product_attention(query, key, value, bias)


class Encoder(nn.Module):
    """One graph for any depth and width: esci fills in the weights, stacked by layer.

    Sentences are packed end to end, so that only attention does any arithmetic on padding.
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

    def product(self, x: Tensor, layer: int, step: int) -> Tensor:
        """One of a layer's four matrix products, in their order."""
        weight = [self.qkv_weight, self.merge_weight, self.up_weight, self.down_weight][step]
        bias = [self.qkv_bias, self.merge_bias, self.up_bias, self.down_bias][step]
        x = F.linear(x, weight[layer], bias[layer])
        return F.gelu(x) if step == 2 else x

    def rows(self, tokens: int) -> int:
        """How many rows the products work on."""
        return tokens

    def length(self, tokens: int, longest: int) -> int:
        """What attention pads a sentence to, in a band whose `longest` is known."""
        return longest if tokens >= 0.8 * longest - 2 else tokens

    def band(self, lengths: Tensor, length: int, first: int) -> tuple[Tensor, Tensor, Tensor]:
        """For sentences that start at row `first`: the rows that pad them to one length, those of
        the result that are real, and the attention bias."""
        steps = torch.arange(length, device=lengths.device)
        real = steps[None, :] < lengths[:, None]
        bias = torch.zeros_like(real, dtype=self.words.dtype).masked_fill(~real, -math.inf)
        bias = bias[:, None, None, :]
        if self.distances.numel() > 0:
            bias = bias + self.distance_bias(steps)
        # Padding repeats a real token, and is masked.
        return real.flatten().cumsum(0) + (first - 1), real.flatten().nonzero().squeeze(1), bias

    def bands(self, lengths: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Runs of sentences of about one length, if they come longest first."""
        sizes: list[int] = lengths.tolist()
        bands: list[tuple[Tensor, Tensor, Tensor]] = []
        start = 0
        for end in range(1, len(sizes) + 1):
            length = self.length(sizes[start], sizes[start])
            if end == len(sizes) or self.length(sizes[end], sizes[start]) != length:
                bands.append(self.band(lengths[start:end], length, sum(sizes[:start])))
                start = end
        return bands

    def forward(self, tokens: Tensor, lengths: Tensor, heads: int, epsilon: float) -> Tensor:
        """Each sentence's sum of token vectors [B, d], from `tokens` [sum of lengths]."""
        count, width, bands = tokens.size(0), self.words.size(1), self.bands(lengths)
        steps, starts = torch.arange(count, device=tokens.device), lengths.cumsum(0) - lengths
        places = steps - starts.repeat_interleave(lengths, output_size=count)
        spare = self.words.new_zeros([self.rows(count) - count, width])
        x = self.words.index_select(0, tokens) + self.positions.index_select(0, places)
        x = torch.cat([x, spare])
        x = F.layer_norm(x, [width], self.input_norm_weight, self.input_norm_bias, epsilon)
        for i in range(self.qkv_bias.size(0)):
            projected, parts = self.product(x, i, 0), []
            for pad, unpad, bias in bands:
                qkv = projected.index_select(0, pad).view(bias.size(0), bias.size(3), 3, heads, -1)
                query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind(0)
                part = attend(query, key, value, bias)
                parts.append(part.transpose(1, 2).reshape(-1, width).index_select(0, unpad))
            parts.append(spare)
            mixed = torch.cat(parts)
            x = self.product(mixed, i, 1).add_(x)
            x = F.layer_norm(
                x, [width], self.merge_norm_weight[i], self.merge_norm_bias[i], epsilon
            )
            x = self.product(self.product(x, i, 2), i, 3).add_(x)
            x = F.layer_norm(x, [width], self.down_norm_weight[i], self.down_norm_bias[i], epsilon)
        return F.embedding_bag(steps, x.float(), starts, mode="sum")


class OneDnnEncoder(Encoder):
    """The same sums by oneDNN, which on AMD processors is over twice as fast as libtorch's default.

    Its operators are private to PyTorch, so this graph is only ever in the binary, not in a bundle.
    """

    packed: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.packed = []

    @torch.jit.export
    def prepare(self) -> None:
        for layer in range(self.qkv_bias.size(0)):
            for weight in [self.qkv_weight, self.merge_weight, self.up_weight, self.down_weight]:
                self.packed.append(torch.ops.mkldnn._reorder_linear_weight(weight[layer], 512))

    def product(self, x: Tensor, layer: int, step: int) -> Tensor:
        bias = [self.qkv_bias, self.merge_bias, self.up_bias, self.down_bias][step][layer]
        after = "gelu" if step == 2 else "none"
        result: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self.packed[4 * layer + step], bias, after, [], "none"
        )
        return result

    def rows(self, tokens: int) -> int:
        """oneDNN compiles and keeps a kernel for each size, so sizes are few."""
        step = 8 if tokens < 256 else 16
        return (tokens + step - 1) // step * step


class EightBitEncoder(Encoder):
    """Its products are of whole numbers, by oneDNN's private operators.

    Rounding magnifies the least difference, so nothing may depend on the rest of a batch: each
    token has a scale of its own, and each sentence is padded by its own length.
    """

    packed: list[Tensor]
    scales: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.packed, self.scales = [], []

    @torch.jit.export
    def prepare(self) -> None:
        for layer in range(self.qkv_bias.size(0)):
            for weight in [self.qkv_weight, self.merge_weight, self.up_weight, self.down_weight]:
                # Without VNNI, two products are added in 16 bits, which larger weights overflow.
                scales = weight[layer].abs().amax(1).clamp_min(1e-12) / 63
                whole = (weight[layer] / scales[:, None]).round().to(torch.int8)
                self.packed.append(torch.ops.onednn.qlinear_prepack(whole, [512, whole.size(1)]))
                self.scales.append(scales)

    def product(self, x: Tensor, layer: int, step: int) -> Tensor:
        bias = [self.qkv_bias, self.merge_bias, self.up_bias, self.down_bias][step][layer]
        packed, scales = self.packed[4 * layer + step], self.scales[4 * layer + step]
        most = torch.maximum(x.amax(1, keepdim=True), -x.amin(1, keepdim=True))
        units = most.clamp_min(1e-12) / 127
        # By way of 16 bits, libtorch uses vector instructions, and is six times as fast.
        whole = (x / units).add_(128.5).to(torch.int16).to(torch.uint8)
        zeros = torch.zeros([1], dtype=torch.long)
        result: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        result = result.mul_(units).add_(bias)
        return F.gelu(result) if step == 2 else result

    def rows(self, tokens: int) -> int:
        return (tokens + 15) // 16 * 16

    def length(self, tokens: int, longest: int) -> int:
        return (tokens + 7) // 8 * 8


class TunableEncoder(Encoder):
    """Each product's weight has a low-rank update: up [L, out, rank] times down [L, rank, in]."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv_down, self.qkv_up = unfilled(), unfilled()
        self.merge_down, self.merge_up = unfilled(), unfilled()
        self.up_down, self.up_up = unfilled(), unfilled()
        self.down_down, self.down_up = unfilled(), unfilled()

    def product(self, x: Tensor, layer: int, step: int) -> Tensor:
        weight = [self.qkv_weight, self.merge_weight, self.up_weight, self.down_weight][step]
        bias = [self.qkv_bias, self.merge_bias, self.up_bias, self.down_bias][step]
        down = [self.qkv_down, self.merge_down, self.up_down, self.down_down][step]
        up = [self.qkv_up, self.merge_up, self.up_up, self.down_up][step]
        x = F.linear(x, weight[layer], bias[layer]).addmm(F.linear(x, down[layer]), up[layer].T)
        return F.gelu(x) if step == 2 else x
