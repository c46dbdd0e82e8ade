"""Label pairs with the log-probability each answer sentence loses when a prompt sentence goes.

    esci split pairs.jsonl > sentences.jsonl
    python models/ablate.py sentences.jsonl drops.jsonl --pairs 600

Rows are appended as they are measured, and a second run carries on where the first stopped.
"""

import argparse
import json
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice, takewhile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

PROMPT_SENTENCES = range(3, 15)  # Fewer teach little, and the cost grows with the square.
PROMPT_TOKENS = 320
ANSWER_TOKENS = 96


@dataclass
class Pair:
    prompt: list[str]
    response: list[str]


class Teacher:
    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def prompt_tokens(self, sentences: list[str]) -> list[int]:
        chat = [{"role": "user", "content": " ".join(sentences)}]
        text = self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        return self.tokens(str(text))

    def answer_tokens(self, sentences: list[str]) -> list[list[int]]:
        return [self.tokens(" " * (i > 0) + text) for i, text in enumerate(sentences)]

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def affordable(self, pair: Pair) -> Pair | None:
        """The pair with its answer cut to whole sentences, or None if it is not worth measuring."""
        if len(pair.prompt) not in PROMPT_SENTENCES:
            return None
        ends = accumulate(len(tokens) for tokens in self.answer_tokens(pair.response))
        kept = sum(end <= ANSWER_TOKENS for end in ends)
        if kept == 0 or len(self.prompt_tokens(pair.prompt)) > PROMPT_TOKENS:
            return None
        return Pair(pair.prompt, pair.response[:kept])

    @torch.inference_mode()
    def drops(self, pair: Pair) -> list[list[float]]:
        """Indexed [answer sentence][prompt sentence]."""
        sentences = self.answer_tokens(pair.response)
        answer = [token for sentence in sentences for token in sentence]
        cache, cached = DynamicCache(), list[int]()

        def log_probabilities(prompt: list[str]) -> torch.Tensor:
            tokens = self.prompt_tokens(prompt)
            same = takewhile(lambda two: two[0] == two[1], zip(cached, tokens[:-1], strict=False))
            shared = len(list(same))
            if cached:
                cache.crop(shared - cache.get_seq_length())
            cached[:] = tokens
            inputs = torch.tensor([tokens[shared:] + answer[:-1]])
            logits = self.model(inputs, past_key_values=cache, logits_to_keep=len(answer)).logits[0]
            each = logits.log_softmax(-1)[torch.arange(len(answer)), answer]
            return torch.stack([part.sum() for part in each.split([len(s) for s in sentences])])

        full = log_probabilities(pair.prompt)
        # Last to first, so that each variant reuses the cached start of the one before.
        removed = reversed(range(len(pair.prompt)))
        columns = [
            full - log_probabilities(pair.prompt[:i] + pair.prompt[i + 1 :]) for i in removed
        ]
        return [[round(drop, 3) for drop in row] for row in torch.stack(columns[::-1], 1).tolist()]


def shuffled_pairs(path: Path, seed: int) -> Iterator[Pair]:
    lines = [line for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    random.Random(seed).shuffle(lines)
    for line in lines:
        row = json.loads(line)
        yield Pair(row["prompt"], row["response"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="the output of `esci split`")
    parser.add_argument("drops", type=Path, help="a pair file for `esci train`")
    parser.add_argument("--pairs", type=int, default=600)
    parser.add_argument("--teacher", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    teacher = Teacher(args.teacher)
    pairs = filter(None, map(teacher.affordable, shuffled_pairs(args.sentences, args.seed)))
    with args.drops.open("a+b") as out:
        out.seek(0)
        written = out.read()
        out.truncate(written.rfind(b"\n") + 1)  # A killed run may have left half a row.
        done = written.count(b"\n")
        for count, pair in enumerate(islice(pairs, done, args.pairs), done + 1):
            row = {"prompt": pair.prompt, "response": pair.response, "drop": teacher.drops(pair)}
            out.write(json.dumps(row).encode() + b"\n")
            out.flush()
            print(f"\r{count} of {args.pairs} pairs", end="", file=sys.stderr)
    print(file=sys.stderr)


if __name__ == "__main__":
    main()
