"""Runs a real esci, and reads from it."""

import json
import os
import re
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

ESCI = Path(os.environ.get("CARGO_TARGET_DIR", "target")).resolve() / "release" / "esci"
FOREIGN = ("ESCI_", "OPENAI_", "OTEL_", "DATABASE_URL")
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}


@contextmanager
def serving(folder, *flags):
    with (folder / "log").open("w") as log:
        command = [ESCI, "serve", "--port=0", "--database-timeout=2m", f"--data-dir={folder}/data"]
        server = subprocess.Popen([*command, *flags], stderr=log, env=CLEAN)
    try:
        while "INFO ready" not in (said := (folder / "log").read_text()):
            assert server.poll() is None, said
            time.sleep(0.1)
        yield server, re.search(r"listening on (\S+)", said)[1]
    finally:
        server.terminate()
        server.wait()


def get(url):
    with urlopen(url) as reply:
        return json.load(reply)


def span_outcomes(url):
    with urlopen(f"{url}/metrics") as reply:
        found = re.findall(
            r'^esci_spans_total\{outcome="(\w+)"} (\d+)', reply.read().decode(), re.M
        )
    return Counter({outcome: int(count) for outcome, count in found})


def wait_until(condition, folder):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, (folder / "log").read_text()
        time.sleep(0.2)
