"""Weighs the signals and the entailer's chances into a verdict's, and measures the result."""

import torch
from torch import Tensor
from torch.nn import functional as F

from common.rows import Json

from .cases import SUPPORTED, Case
from .sorts import minimise

RIDGE = 3e-4
# The written chats hold about two false claims for each true one, and traffic holds far fewer.
WEIGHT_OF_WRITTEN_FALSE = 0.15
WEIGHT_OF_SUMMARIES = 2.0


def weight(case: Case) -> float:
    if case.origin == "summary":
        return WEIGHT_OF_SUMMARIES
    return 1.0 if case.verdict == SUPPORTED else WEIGHT_OF_WRITTEN_FALSE


def fit(inputs: Tensor, cases: list[Case]) -> Tensor:
    """[verdicts, inputs]."""
    truth, counts = (
        torch.tensor([it.verdict for it in cases]),
        torch.tensor(list(map(weight, cases))),
    )
    weights = torch.zeros(3, inputs.size(1), requires_grad=True)

    def loss() -> Tensor:
        misfit = F.cross_entropy(inputs @ weights.T, truth, reduction="none")
        return misfit @ counts / counts.sum() + RIDGE * weights[:, 1:].square().sum()

    return minimise(loss, weights)


def figures(logits: Tensor, cases: list[Case]) -> Json:
    table = {}
    scores = logits.softmax(1)[:, SUPPORTED].tolist()
    for origin in sorted({it.origin for it in cases}):
        own = [
            (it.verdict, score)
            for it, score in zip(cases, scores, strict=True)
            if it.origin == origin
        ]
        true, false = (
            torch.tensor([score for verdict, score in own if (verdict == SUPPORTED) == side])
            for side in (True, False)
        )
        shares = {"auroc": true[:, None] > false, "caught": false < 0.5, "false_alarms": true < 0.5}
        table[origin] = {name: round(float(it.float().mean()), 3) for name, it in shares.items()}
    return table
