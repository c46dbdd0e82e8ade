"""Give the built-in models new weights for support, on a CPU. A second run resumes the first.

PYTHONPATH=models python -m support DATA
"""

import argparse
import json
import random
import zlib
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from causes.rules import RULES
from common.esci import Esci, digest, manifest, seal
from common.rows import MODELS, Json, read

from . import cases, sorts, tuning, verdicts
from .cases import DATA, NOT_A_CLAIM, SUPPORTED, Case

NAMES = ["default", "fast", "deep"]
TRAINED_ON = ("chats", "summary", "passages")
# For this share of its cases the entailer has learned too little to fit verdicts on its chances.
UNSETTLED_SHARE = 0.3
# A filler is left unexplained, so it must be this many times as likely as not, in log-odds.
FILLER_MARGIN = 0.5
SHORT_COURTESY = 45  # Characters. A longer one is about something.
Found = tuple[Case, Json]


def is_held_out(group: str) -> bool:
    return zlib.crc32(group.encode()) % 8 == 0


@dataclass
class Builder:
    esci: Esci

    def inputs(self, bundle: Path, requests: list[Json]) -> list[list[Json]]:
        return [it["sentences"] for it in self.esci.output(["inputs"], bundle, requests)]

    def found(self, all_cases: list[Case]) -> list[Found]:
        requests = list({json.dumps(it.request): it.request for it in all_cases}.items())
        given = self.inputs(MODELS / "default", [it for _, it in requests])
        by_request = {key: it for (key, _), it in zip(requests, given, strict=True)}
        return [(it, own_sentence(it, by_request[json.dumps(it.request)])) for it in all_cases]

    def alone(self, bundle: Path, texts: list[str]) -> list[Json]:
        batches = [texts[at : at + 50] for at in range(0, len(texts), 50)]
        given = self.inputs(bundle, [{"prompt": "Answer.", "response": it} for it in batches])
        return [it for batch in given for it in batch]

    def entailer(self, trained: list[Found], others: list[Found]) -> dict[str, Tensor]:
        """Its updates, and under `logs` its chances for each case from before it learned it."""
        labelled = [(it["texts"], case.verdict) for case, it in trained]
        key = digest(repr([labelled, [it["texts"] for _, it in others]]).encode())
        path = self.esci.work / f"entailer-{key[:16]}.safetensors"
        if not path.exists():
            torch.manual_seed(0)
            entailer = tuning.Tunable()
            logs = list(tqdm(tuning.tune(entailer, labelled), total=len(labelled), mininterval=30))
            with torch.no_grad():
                logs += [entailer.logs(it["texts"]) for _, it in others]
            save_file(entailer.stacked_updates() | {"logs": torch.stack(logs)}, path)
        return load_file(path)

    def claims(self, bundle: Path, all_cases: list[Case]) -> dict[str, Tensor]:
        written = [it for it in all_cases if it.origin != "summary" and isinstance(it.place, int)]
        rows = [(it["text"], it["sort"] == "claim", "") for it in read(DATA / "sentences.jsonl")]
        rows += [(text_of(it), it.verdict != NOT_A_CLAIM, it.group) for it in written]
        rows += [(text_of(it), True, "") for it in all_cases if it.origin == "summary"]
        rows += [(it["text"], not it["filler"], "") for it in read(DATA / "fillers.jsonl")]
        sentences = self.alone(bundle, [text for text, _, _ in rows])
        truth = torch.tensor([is_claim for _, is_claim, _ in rows])
        held = torch.tensor([bool(group) and is_held_out(group) for _, _, group in rows])
        kept = [it for it, is_held in zip(sentences, held, strict=True) if not is_held]
        is_claim = sorts.scorer(sentences)(sorts.fit(kept, truth[~held].tolist()))[1] > 0
        right = [float((is_claim == truth)[held & (truth == it)].float().mean()) for it in (1, 0)]
        print(f"{bundle.name}: held-out claims and others that are told right: {right}")
        weights = sorts.fit(sentences, truth.tolist())[None]
        by_grams, by_vector = weights[:, : sorts.GRAMS + 1], weights[:, sorts.GRAMS + 1 :]
        return {
            "claim_by_grams": by_grams.half(),
            "claim_by_vector": by_vector * sorts.VECTOR_SCALE,
        }

    def fillers(self) -> bytes:
        """What a rule causes is no filler, however polite."""
        rows = [(it["text"], it["filler"]) for it in read(DATA / "fillers.jsonl")] * 5
        for it in read(DATA / "sentences.jsonl"):
            if it["sort"] != "courtesy" or len(it["text"]) <= SHORT_COURTESY:
                rows.append((it["text"], it["sort"] == "courtesy"))
        rows += [(it["effect"], False) for it in RULES]
        sentences = self.alone(MODELS / "parents/fast", [text for text, _ in rows])
        weights = sorts.fit(sentences, [it for _, it in rows], by_grams_alone=1.0)[
            : sorts.GRAMS + 1
        ]
        weights[-1] -= FILLER_MARGIN
        return bytes(weights.numpy().astype("<f4").tobytes())


def text_of(case: Case) -> str:
    answer, place = case.request["response"], case.place
    return str(answer[place] if isinstance(place, int) else answer[place.start : place.stop])


def own_sentence(case: Case, sentences: list[Json]) -> Json:
    place = case.place
    if isinstance(place, int):
        return sentences[place]
    return max(sentences, key=lambda it: min(it["end"], place.stop) - max(it["start"], place.start))


def in_training_order(found: list[Found]) -> list[Found]:
    """A group's cases come close together, so that none is judged after its twin was learned."""
    draw = random.Random(0)
    places = {it: draw.random() for it in sorted({case.group for case, _ in found})}
    return sorted(found, key=lambda it: places[it[0].group])


def weights_of_verdicts(found: list[Found], logs: Tensor, trained: int) -> dict[str, Tensor]:
    all_cases = [case for case, _ in found]
    signals = torch.tensor([list(it["signals"].values()) for _, it in found])
    weights = {}
    for name, inputs in [
        ("verdicts", torch.cat([signals, logs], 1)),
        ("verdicts_by_signals", signals),
    ]:
        fitted = slice(int(trained * UNSETTLED_SHARE) if name == "verdicts" else 0, trained)
        weights[name] = verdicts.fit(inputs[fitted], all_cases[fitted])
        print(name, verdicts.figures(inputs[trained:] @ weights[name].T, all_cases[trained:]))
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds gold/train and real/train")
    parser.add_argument("--esci", type=Path, default=Path("target/release/esci"))
    parser.add_argument("--work", type=Path, default=Path("target/models/support"))
    args = parser.parse_args()
    builder = Builder(Esci(args.esci, args.work))
    all_cases = [
        *cases.chats(),
        *cases.summaries(args.data / "real/train"),
        *cases.passages(args.data / "gold/train"),
    ]
    claims = [
        it for it in builder.found(all_cases) if it[0].verdict != NOT_A_CLAIM and it[1]["texts"]
    ]
    trained, others = [], []
    for number, it in enumerate(claims):
        if it[0].origin not in TRAINED_ON or is_held_out(it[0].group):
            others.append(it)
        elif it[0].origin != "summary" or it[0].verdict != SUPPORTED or number % 3:
            trained.append(it)
    trained = in_training_order(trained)
    updates = builder.entailer(trained, others)
    weights = weights_of_verdicts(trained + others, updates.pop("logs"), len(trained))
    fields = {"support": {"entailer": tuning.source(), "signals": list(claims[0][1]["signals"])}}
    usable = [it for it in all_cases if it.origin in TRAINED_ON]
    of_claims = {it: builder.claims(MODELS / it, usable) for it in ("default", "fast")}
    for name in NAMES:
        own = weights | of_claims.get(name, of_claims["default"])
        save_file(
            {key: it.contiguous() for key, it in own.items()}, MODELS / name / "support.safetensors"
        )
        save_file(updates, MODELS / name / "entailer-updates.safetensors")
        seal(MODELS / name, manifest(MODELS / name) | fields)
    (MODELS / "fillers.bin").write_bytes(builder.fillers())


if __name__ == "__main__":
    main()
