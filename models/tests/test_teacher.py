import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM

from ablate import read, with_spaces
from teacher.decoder import Decoder, batches

PROMPTS = [[5, 9, 2, 7, 7, 1], [3], [8, 4, 6], [1, 2, 3, 4, 5, 6, 7, 8, 9]]


def tiny_llama():
    torch.manual_seed(0)
    sizes = {"vocab_size": 24, "hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 2}
    config = LlamaConfig(
        **sizes, num_attention_heads=6, num_key_value_heads=2, initializer_range=0.3
    )
    return LlamaForCausalLM(config).eval()


def test_batched_replies_are_those_of_transformers_one_at_a_time():
    model, end = tiny_llama(), 0
    expected = []
    for prompt in PROMPTS:
        tokens = list(prompt)
        while len(tokens) < len(prompt) + 12:
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
        reply = [*tokens[len(prompt) :], end]
        expected.append(reply[: reply.index(end)])
    assert len({tuple(reply) for reply in expected}) == len(PROMPTS)
    for budget in [50, 1000]:
        assert Decoder(model, budget).greedy(PROMPTS, 12, end) == expected


def test_batched_log_probabilities_are_those_of_transformers():
    model = tiny_llama()
    rows = [(prompt, [4, 11, 20][: at + 1]) for at, prompt in enumerate(PROMPTS)]
    measured = Decoder(model, 200).log_probabilities(rows)
    for (prompt, answer), found in zip(rows, measured, strict=True):
        logits = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
        assert torch.allclose(found, logits.log_softmax(1)[range(len(answer)), answer], atol=1e-4)


def test_batches_keep_to_the_budget_but_never_drop_a_row():
    assert list(batches([2, 9, 3, 2], 6)) == [[1], [2, 0], [3]]


def test_pieces_keep_the_layout_between_sentences():
    assert with_spaces("Go.\n\n- Go. Cut", ["Go.", "- Go."]) == ["Go.", "\n\n- Go."]


@pytest.mark.parametrize(
    "row", ['{"prompt": "Go. Now."}', '{"prompt": ["Go."], "response": "No."}']
)
def test_text_that_is_not_in_sentences_is_refused(tmp_path, row):
    (tmp_path / "rows").write_text('{"prompt": ["Go."]}\n' + row)
    with pytest.raises(SystemExit, match=r"row 2.*esci split"):
        read(tmp_path / "rows")
