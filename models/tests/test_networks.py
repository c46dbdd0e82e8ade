import subprocess
import sys
from pathlib import Path

import pytest
import torch

from networks import default, encoder, paper

MODELS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def randomised(network):
    """Paths that start switched off would hide their faults."""
    network.initialise()
    for parameter in network.parameters():
        parameter.detach().add_(0.1 * torch.randn_like(parameter))
    return network.eval()


def vectors(count, width=default.EMBEDDING):
    return torch.nn.functional.normalize(torch.randn(count, width))


def test_the_committed_graphs_are_those_of_the_source(tmp_path):
    subprocess.run([sys.executable, MODELS / "export.py", tmp_path], check=True)
    exported = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    committed = {path.name: path.read_bytes() for path in (MODELS / "graphs").iterdir()}
    stale = [name for name in exported | committed if exported.get(name) != committed.get(name)]
    assert not stale, "run `make graphs`"


@pytest.mark.parametrize("length", [5, 70])
def test_a_mask_of_zero_equals_deletion(length):
    energy, sentences = randomised(default.Energy()), vectors(length + 2)
    prompt, response = torch.arange(length)[None], torch.tensor([[length, length + 1]])
    features = torch.rand(1, 2, length, default.LOCAL_FEATURES)
    kept = torch.arange(length) % 3 != 1

    def of(prompt, mask, features):
        return energy(sentences, prompt, mask[None].float(), response, features).item()

    masked = of(prompt, kept, features)
    assert masked == pytest.approx(of(prompt[:, kept], kept[kept], features[:, :, kept]), abs=1e-5)
    assert masked != pytest.approx(of(prompt, torch.ones(length), features), abs=1e-3)
    empty = of(torch.tensor([[-1]]), torch.zeros(1), features[:, :, :1])
    assert of(prompt, torch.zeros(length), features) == pytest.approx(empty, abs=1e-5)


def test_attention_in_runs_equals_attention_over_a_band():
    concepts, sentences = randomised(default.Concepts()), vectors(45)
    indices, log_mask = torch.arange(45)[None], torch.rand(1, 45).log()
    x = concepts.project(sentences * default.EMBEDDING**0.5)[None]
    bias = torch.full([default.HEADS, 45, 45], -torch.inf)
    for i in range(45):
        for j in range(max(0, i - default.WINDOW), min(45, i + default.WINDOW + 1)):
            bias[:, i, j] = concepts.distances[j - i + default.WINDOW] + log_mask[0, j]
    expected = concepts.block(x, x, bias)
    torch.testing.assert_close(concepts(sentences, indices, log_mask), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("profile", "width"), [(default, default.EMBEDDING), (paper, paper.WIDTH)])
def test_padding_changes_no_score(profile, width):
    interpreter, sentences = profile.Interpreter(), vectors(6, width)
    interpreter.initialise()
    interpreter = randomised(interpreter) if profile is default else interpreter.eval()
    features = torch.rand(1, 2, 5, default.FEATURES)

    def scores(prompt, response, target):
        cut = features[:, : len(target), : len(prompt)]
        prompt, response, target = (torch.tensor([row]) for row in (prompt, response, target))
        return interpreter(sentences, prompt, response, torch.tensor([0]), target, cut).softmax(1)

    padded = scores([0, 1, 2, -1, -1], [3, 4, -1], [1, -1])
    torch.testing.assert_close(padded[:, :3], scores([0, 1, 2], [3, 4], [1]), atol=1e-5, rtol=0)
    assert padded[0, 3:].tolist() == [0, 0]


def test_learning_whether_there_is_a_cause_does_not_upset_which_one():
    interpreter, features = randomised(default.Interpreter()), torch.rand(1, 1, 3, default.FEATURES)
    rows = [torch.tensor(it) for it in ([[0, 1, 2]], [[3]], [0], [[0]])]
    interpreter(vectors(4), *rows, features).logsumexp(1).backward()
    gradients = {name: it.grad for name, it in interpreter.named_parameters()}
    moved = {name for name, it in gradients.items() if it is not None and it.abs().max() > 1e-3}
    assert {name.split(".")[0] for name in moved} == {"level"}


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="it is only used on x86")
def test_the_encoder_gives_the_same_sums_by_onednn_and_for_each_sentence_alone():
    plain, faster, width = encoder.Encoder(), encoder.OneDnnEncoder(), 16
    shapes = {"words": [50, width], "positions": [40, width], "distances": [0]}
    for name, outputs, inputs in [("qkv", 3, 1), ("merge", 1, 1), ("up", 4, 1), ("down", 1, 4)]:
        shapes[f"{name}_weight"] = [2, outputs * width, inputs * width]
        shapes[f"{name}_bias"] = [2, outputs * width]
    for name, parameter in plain.named_parameters():
        shape = shapes.get(name, [width] if name.startswith("input") else [2, width])
        parameter.data = getattr(faster, name).data = 0.5 * torch.randn(shape)
    faster.prepare()
    lengths = torch.tensor([30, 27, 9, 8, 3])
    tokens = torch.randint(50, [int(lengths.sum())])
    parts = zip(tokens.split(lengths.tolist()), lengths[:, None], strict=True)
    alone = torch.cat([plain(part, length, 2, 1e-12) for part, length in parts])
    for network in (plain, faster):
        torch.testing.assert_close(network(tokens, lengths, 2, 1e-12), alone, atol=1e-4, rtol=0)
