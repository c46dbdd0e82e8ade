"""An esci of the benchmark's own."""

import json
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

NO_CACHE = "--sentence-cache-bytes=0"


class Server:
    def __init__(self, pid: int, port: int, data: str) -> None:
        self.data = data
        self.pid, self.port, self.local = pid, port, threading.local()

    def send(self, path: str, body: Any = None, method: str = "POST") -> tuple[int, bytes]:
        """Each thread keeps its own connection."""
        if not hasattr(self.local, "connection"):
            self.local.connection = HTTPConnection("127.0.0.1", self.port)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.local.connection.request("GET" if body is None else method, path, data)
        reply = self.local.connection.getresponse()
        return reply.status, reply.read()

    def ok(self, path: str, body: Any = None, method: str = "POST") -> bytes:
        status, reply = self.send(path, body, method)
        if status >= 300:
            raise SystemExit(f"{path} answered {status}: {reply[:500]!r}")
        return reply

    def explain(self, body: Any) -> bytes:
        return self.ok("/explain", body)

    def sql(self, statement: str) -> str:
        runtime = subprocess.check_output(["scripts/setup", "runtime"], text=True).strip()
        command = [f"{runtime}/bin/psql", "-At", "-U", "esci", "-h", f"{self.data}/postgres"]
        return subprocess.check_output([*command, "-c", statement, "postgres"], text=True).strip()

    def megabytes(self, field: str = "VmHWM") -> int:
        """Resident memory: VmHWM is the peak, and VmRSS the present."""
        return megabytes(self.pid, field)


def megabytes(pid: int, field: str = "VmHWM") -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 // 10**6


@contextmanager
def serving(esci: Path, *flags: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
        command = [str(esci), "serve", "--port=0", f"--data-dir={folder}/data", *flags]
        process = subprocess.Popen([*command, "--client-timeout=1h"], stderr=log)
        try:
            while "INFO ready" not in (said := Path(log.name).read_text()):
                if process.poll() is not None:
                    raise SystemExit(Path(log.name).read_text())
                time.sleep(0.1)
            port = int(re.findall(r"listening on .*:(\d+)", said)[0])
            yield Server(process.pid, port, f"{folder}/data")
        finally:
            process.terminate()
            process.wait()
