import torch
from transformers import AutoModelForSequenceClassification

from networks.entailer import VERDICTS
from support import tuning


@torch.no_grad()
def test_before_tuning_its_chances_are_those_of_transformers():
    # Long enough for the distances to reach the logarithmic buckets.
    texts = ["The ferry sails at 7:40 from pier 4. " * 14, "It leaves in the evening."]
    entailer = tuning.Tunable()
    tokens = torch.tensor([entailer.tokenizer.encode(*texts).ids])
    theirs = AutoModelForSequenceClassification.from_pretrained(tuning.folder()).eval()
    expected = theirs(tokens).logits[0, VERDICTS].log_softmax(0)
    assert tokens.numel() > 128
    assert (entailer.logs(texts) - expected).abs().max() < 1e-3
