"""The `fast` profile's encoder: a transformer's table of words, without its layers."""

from torch import Tensor, nn
from torch.nn import functional as F

from .encoder import unfilled


class Words(nn.Module):
    """Called as Encoder is."""

    def __init__(self) -> None:
        super().__init__()
        self.words = unfilled()

    def forward(self, tokens: Tensor, lengths: Tensor, heads: int, epsilon: float) -> Tensor:
        return F.embedding_bag(tokens, self.words, lengths.cumsum(0) - lengths, mode="sum").float()
