"""Check `verify` and teaching against exhaustive ablation of a real LLM.

PYTHONPATH=benches:models python -m real_llm verify teach
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

from benchmark.server import Server, serving
from benchmark.timing import show

from . import truth
from .applications import prompts
from .llm import BATCH, Llm
from .truth import Body, Target

VERIFIED, WORKERS, CALLS, RESAMPLES = 56, 13, 1000, 2000
REPLY_TOKENS = 40


def finished(server: Server, path: str, body: Body) -> Body:
    job: Body = json.loads(server.ok(path, body))
    while not job["finished_at"]:
        time.sleep(0.2)
        job = json.loads(server.ok(f"/jobs/{job['id']}"))
    if job["state"] != "succeeded":
        raise SystemExit(job["error"])
    return job


def explained(server: Server, pairs: list[Body], target: Target, model: str) -> Body:
    pair = pairs[target.prompt]
    # By place, since an answer may repeat a sentence and a quoted target must occur once.
    start = pair["response"].index(target.text)
    span = {"start": start, "end": start + len(target.text)}
    asked = pair | {"target": span, "top_k": 1, "model": model}
    reply: Body = json.loads(server.explain(asked))
    return reply


@contextmanager
def workers(esci: Path, server: Server, flags: list[str]) -> Iterator[None]:
    """Each runs one verification at a time, and the LLM is far quicker on several at once."""
    command = [str(esci), "worker", f"--data-dir={server.data}", "--threads=1", *flags]
    started = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(WORKERS)]
    try:
        yield
    finally:
        for process in started:
            process.terminate()
            process.wait()


def verify(server: Server, pairs: list[Body], targets: list[Target]) -> None:
    def checked(target: Target) -> tuple[str, bool, float]:
        """The verdict, whether ablation agrees, and its calls over ablation's."""
        record = explained(server, pairs, target, "default")
        finished(server, f"/explanations/{record['id']}/verify", {"attribution": 0})
        found = json.loads(server.ok(f"/explanations/{record['id']}"))["attributions"][0]
        verdict, calls = found["verification"]["verdict"], found["verification"]["calls"]
        agrees = (verdict == "confirmed") == (found["selected"][0] in target.causes)
        return verdict, agrees, calls / (len(record["prompt_sentences"]) + 1)

    with ThreadPoolExecutor(WORKERS + 1) as pool:
        results = list(pool.map(checked, random.Random(0).sample(targets, VERIFIED)))
    decided = [it for it in results if it[0] != "inconclusive"]
    show("verdicts", dict(Counter(verdict for verdict, _, _ in results)))
    show("  that agree with ablation", mean(float(agrees) for _, agrees, _ in decided))
    show("  calls, over ablation's", mean(share for _, _, share in decided))


def compare(server: Server, pairs: list[Body], targets: list[Target], models: list[str]) -> None:
    """The interval resamples whole prompts."""
    before, after = (
        [
            explained(server, pairs, it, model)["attributions"][0]["selected"][0] in it.causes
            for it in targets
        ]
        for model in models
    )
    gains: dict[int, list[int]] = {}
    for target, was, now in zip(targets, before, after, strict=True):
        gains.setdefault(target.prompt, []).append(now - was)
    draw, groups = random.Random(0), list(gains.values())
    means = sorted(
        mean(it for group in draw.choices(groups, k=len(groups)) for it in group)
        for _ in range(RESAMPLES)
    )
    low, high = means[RESAMPLES // 40], means[-RESAMPLES // 40]
    show(
        " to ".join(models),
        f"top-1 {mean(before):.3f} to {mean(after):.3f}, gain [{low:.3f}, {high:.3f}]",
    )
    show("  share of the errors removed", (sum(after) - sum(before)) / before.count(False))


def elsewhere(esci: Path, server: Server, model: str, labelled: Path) -> float:
    """Mean top-1 on labelled files, which shows what a fine-tune forgot."""
    with tempfile.TemporaryDirectory() as folder:
        bundle = f"{folder}/bundle"
        export = ["model", "export", model, bundle, f"--data-dir={server.data}"]
        subprocess.run([esci, *export], check=True, stdout=subprocess.DEVNULL)
        measure = ["eval", str(labelled), "--json", "--measure=labels", f"--model={bundle}"]
        sections = json.loads(subprocess.check_output([esci, *measure]))["sections"]
    means = [it for it in sections if it["columns"][0] == "top-1"][-1]
    return float(means["rows"][0]["cells"][0]["value"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["verify", "teach"])
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--start", default="default", help="the model to fine-tune")
    parser.add_argument(
        "--settings", type=json.loads, nargs="*", default=[{}], help="a fine-tune for each"
    )
    parser.add_argument("--labelled", type=Path, help="score each fine-tune on these files too")
    parser.add_argument("--esci", type=Path, default=Path("target/release/esci"))
    parser.add_argument("--replies", type=Path, default=Path("target/replies.jsonl"))
    args = parser.parse_args()
    llm, held_out = Llm(args.llm, args.replies, REPLY_TOKENS), prompts(held_out=True)
    pairs, every = truth.pairs(llm, held_out), truth.targets(llm, held_out)
    # A target that any change loses, or none does, has no source to find.
    telling = [it for it in every if 0 < len(it.causes) <= len(held_out[it.prompt]) / 2]
    show("targets; those with a cause to find", f"{len(every)}; {len(telling)}")
    show("  chance", mean(len(it.causes) / len(held_out[it.prompt]) for it in telling))
    show("  always the question", mean(len(held_out[it.prompt]) - 1 in it.causes for it in telling))
    os.environ |= {
        "OPENAI_BASE_URL": llm.serve(),
        "OPENAI_API_KEY": "none",
        "NO_PROXY": "127.0.0.1",
    }
    flags = [
        f"--upstream-model={args.llm}",
        f"--upstream-reply-tokens={REPLY_TOKENS}",
        f"--upstream-concurrency={BATCH}",
        "--upstream-timeout=10m",
    ]
    with serving(args.esci.resolve(), *flags) as server:
        for part in args.parts:
            if part == "verify":
                with workers(args.esci, server, flags):
                    verify(server, pairs, every)
                continue
            server.ok(f"/datasets/{part}/pairs", truth.pairs(llm, prompts(held_out=False)))
            shared = {"dataset": part, "from": args.start}
            finished(server, "/jobs", shared | {"kind": "ground", "max_calls": CALLS})
            for number, settings in enumerate(args.settings):
                name = f"{part}-{number}"
                job = finished(
                    server,
                    "/jobs",
                    shared | {"kind": "fine_tune", "name": name, "settings": settings},
                )
                show(f"{name} {settings}", json.dumps(job["result"]["gate"]))
                compare(server, pairs, telling, [args.start, name])
                if args.labelled:
                    top1 = elsewhere(args.esci, server, name, args.labelled)
                    show("  top-1 on the labelled files", f"{top1:.3f}")


if __name__ == "__main__":
    main()
