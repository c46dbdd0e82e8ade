"""Linear classifiers of what sort a sentence is: a claim, and a filler."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from common.rows import Json

GRAMS = 1 << 15  # As in src/text/grams.rs.
RIDGE = 1e-5
VECTOR_SCALE = 2.0
# So often the vector is hidden, since a model with another encoder must do without it.
BY_GRAMS_ALONE = 0.15


def minimise(loss: Callable[[], Tensor], weights: Tensor) -> Tensor:
    optimiser = torch.optim.LBFGS([weights], max_iter=150, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        (value := loss()).backward()
        return value

    optimiser.step(step)
    return weights.detach()


def scorer(sentences: list[Json]) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """From weights for the grams, a bias and the vector, to logits without and with the vector."""
    grams = torch.tensor([at for it in sentences for at in it["grams"]])
    counts = torch.tensor([len(it["grams"]) for it in sentences])
    owners = torch.repeat_interleave(counts)
    vectors = torch.tensor([it["vector"] for it in sentences]) * VECTOR_SCALE

    def logits(weights: Tensor) -> tuple[Tensor, Tensor]:
        sums = torch.zeros(len(counts)).index_add(0, owners, weights.index_select(0, grams))
        alone = sums / counts.sqrt() + weights[GRAMS]
        return alone, alone + vectors @ weights[GRAMS + 1 :]

    return logits


def fit(sentences: list[Json], truth: list[bool], by_grams_alone: float = BY_GRAMS_ALONE) -> Tensor:
    logits, wanted = scorer(sentences), torch.tensor(truth).float()
    weights = torch.zeros(GRAMS + 1 + len(sentences[0]["vector"]), requires_grad=True)

    def loss() -> Tensor:
        alone, both = (F.binary_cross_entropy_with_logits(it, wanted) for it in logits(weights))
        return torch.lerp(both, alone, by_grams_alone) + RIDGE * weights.square().sum()

    return minimise(loss, weights)
