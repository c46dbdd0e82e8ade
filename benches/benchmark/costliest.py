"""What the costliest bodies, and the readers of the largest trace, add to a server's memory."""

import gzip
import io
import json
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from .server import Server, serving
from .timing import show, timed
from .workload import Body, Workload

MEGABYTE = 1 << 20
MOST_FOR_A_BODY, MOST_FOR_READERS, READERS = 150, 500, 8
UPLOAD, OTLP = "/datasets/packed/pairs", "/v1/traces"
JSON, PROTOBUF = "application/json", "application/x-protobuf"

Case = tuple[str, str, str, bytes]


def added(server: Server, work: Callable[[], object]) -> int:
    """Megabytes at its peak, over those before it."""
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # Resets the peak.
    before = server.megabytes("VmRSS")
    work()
    return server.megabytes() - before


def send(server: Server, method: str, path: str, kind: str = JSON, body: bytes = b"") -> str:
    """The status, and the reply's size and end. The rest is not kept."""
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path, body, {"content-type": kind})
    reply, size, end = connection.getresponse(), 0, b""
    while chunk := reply.read(MEGABYTE):
        size, end = size + len(chunk), chunk
    return f"{reply.status}, {size} bytes: {end[-150:].decode(errors='replace')!r}"


def field(number: int, content: bytes) -> bytes:
    length, size = bytearray(), len(content)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


def exports(name: str, spans: list[dict[str, str]]) -> Iterator[Case]:
    """In both encodings, and as an upload."""
    listed, packed = [], b""
    for number, attributes in enumerate(spans, 1):
        pairs = attributes.items()
        own = [{"key": key, "value": {"stringValue": text}} for key, text in pairs]
        listed.append({"traceId": "ab" * 16, "spanId": f"{number:016x}", "attributes": own})
        span = field(1, b"\xcd" * 16) + field(2, number.to_bytes(8))
        for key, text in pairs:
            span += field(9, field(1, key.encode()) + field(2, field(1, text.encode())))
        packed += field(2, span)
    export = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}).encode()
    yield f"{name}, JSON", OTLP, JSON, gzip.compress(export, 1)
    yield f"{name}, protobuf", OTLP, PROTOBUF, gzip.compress(field(1, field(2, packed)), 1)
    yield f"{name}, uploaded", UPLOAD, JSON, gzip.compress(export, 1)


def call(messages: str, answers: int = 1) -> dict[str, str]:
    said = json.dumps([{"role": "assistant", "content": "Yes."}] * answers)
    return {"gen_ai.input.messages": messages, "gen_ai.output.messages": said}


def chat(content: object) -> str:
    return json.dumps([{"role": "user", "content": content}])


def workbook(strings: str, row: str) -> bytes:
    header = "".join(f'<c t="inlineStr"><is><t>{it}</t></is></c>' for it in ["prompt", "response"])
    sheet = f"<worksheet><sheetData><row>{header}</row><row>{row}</row></sheetData></worksheet>"
    own = {"xl/sharedStrings.xml": f"<sst>{strings}</sst>", "xl/worksheets/sheet1.xml": sheet}
    file = io.BytesIO()
    with (
        zipfile.ZipFile("tests/fixtures/log.xlsx") as original,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as book,
    ):
        for name in {*original.namelist(), *own}:
            book.writestr(name, own.get(name) or original.read(name))
    return file.getvalue()


def cases() -> Iterator[Case]:
    """Some are far over a limit. Others pass the first, so that a later one refuses them."""
    padding = [{"note": "a" * (7 * MEGABYTE)}] * 7
    parts = [{"type": "text", "text": "a"}] * 45_000
    yield from exports("128 answers", [call(chat("rope " * 700_000), 128)])
    yield from exports("an array in a string", [call("[" + "0," * 30_000_000 + "0]")])
    yield from exports("the most bytes", [*padding, call(chat("rope " * 1_600_000))])
    yield from exports("the most objects", [*padding, call(chat(parts))])
    yield from exports("the most values", [*padding, call(chat(["a"] * 240_000))])
    yield from exports("the most lines", [*padding, call(chat("A b c.\n\n" * 240_000))])
    uploads = {
        "one long line": json.dumps({"prompt": "rope " * 12_000_000}),
        "a line of values": '{"prompt": [' + "0," * 30_000_000 + "0]}",
        "a line of brackets": '{"prompt": ' + "[" * 60_000_000,
        "a row of commas": "prompt,response\n" + "," * 200_000_000,
        "an open quote": 'prompt,response\n"' + "rope " * 40_000_000,
        "a cell of Python": 'prompt,response\n"[' + "'a'," * 1_900_000 + ']",No.',
        "many large lines": (json.dumps({"prompt": "a" * 5_000_000, "response": "a"}) + "\n") * 60,
    }
    for name, text in uploads.items():
        yield name, UPLOAD, JSON, gzip.compress(text.encode(), 1)
    shared = '<c t="s"><v>0</v></c>'
    for name, book in {
        "a string in every cell": (f"<si><t>{'a' * 4_000_000}</t></si>", shared * 1000),
        "countless strings": ("<si><t/></si>" * 19_000_000, shared),
        "the most strings": (f"<si><t>{'a' * 7_000_000}</t></si>" * 9, shared * 3),
        "one huge cell": ("<si/>", f'<c t="inlineStr"><is><t>{"a" * 250_000_000}</t></is></c>'),
    }.items():
        yield f"workbook: {name}", UPLOAD, JSON, workbook(*book)
    bodies: dict[str, Body] = {
        "lines": {"prompt": "a\n" * 1_300_000},
        "the most sentences": {"prompt": "A b! " * 240_000},
        "the most parts": {"messages": [{"role": "user", "content": ["a"] * 240_000}]},
        "the most messages": {
            "messages": [{"role": "u" * 60}] * 49_000 + json.loads(chat("A b! " * 99_000))
        },
        "parts in several messages": {
            "messages": [{"role": "user", "content": ["a"] * 48_000}] * 5
        },
        "the most units": {"prompt": ["a"] * 50_000},
        "a long name on each part": {"messages": [{"role": "🍐" * 512, "content": ["a"] * 49_000}]},
    }
    for name, body in bodies.items():
        yield f"/explain: {name}", "/explain", JSON, json.dumps(body | {"response": "a"}).encode()


def bodies(workload: Workload) -> None:
    """Each gets a new server, which has freed nothing that it could use again."""
    most = 0
    for name, path, kind, body in cases():
        with serving(workload.esci, "--database-timeout=1m") as server:
            server.explain({"prompt": "Hi.", "response": "Yes."})
            replies: list[str] = []
            megabytes = added(server, partial(post, replies, server, path, kind, body))
            show(f"{name}, {len(body) // 1000} kB: MB", f"{megabytes}  {replies[0]}")
            most = max(most, megabytes)
    show(f"the most, which must be under {MOST_FOR_A_BODY} MB", most)
    if most >= MOST_FOR_A_BODY:
        raise SystemExit("a body took too much memory")


def post(replies: list[str], server: Server, path: str, kind: str, body: bytes) -> None:
    replies.append(send(server, "POST", path, kind, body))


def largest_trace() -> Body:
    """Within 3% of --max-trace-bytes, and at --max-turns."""
    prompt = " ".join(f"Crate {at} holds {'tarred rope and ' * 4}nails." for at in range(3300))
    messages = [{"role": "system", "content": prompt}]
    for turn in range(256):
        messages.append({"role": "user", "content": f"And crate {turn}?"})
        messages.append({"role": "assistant", "content": f"Crate {turn} holds rope."})
    return {"messages": messages, "model": "fast"}


def readers(workload: Workload) -> None:
    flags = ["--database-timeout=1m", "--request-timeout=10m"]
    with serving(workload.esci, *flags) as server, ThreadPoolExecutor(READERS) as pool:
        small = workload.bodies(1, 8, answers=2) * 100
        timed(server.explain, small)
        show("8 sentences, cached, idle", timed(server.explain, small))

        def beside(what: str, count: int, method: str, path: str, body: bytes = b"") -> None:
            sent = [pool.submit(send, server, method, path, JSON, body) for _ in range(count)]
            timing = timed(server.explain, small)
            while not all(it.done() for it in sent):
                time.sleep(0.5)
                timing += timed(server.explain, small[:10])
            show(f"  beside {what}", timing)
            show("  whose reply was", sent[0].result()[:24])

        trace = json.dumps(largest_trace()).encode()
        posting = partial(beside, "the largest trace", 1, "POST", "/explain/trace", trace)
        show("posting it adds, MB", added(server, posting))
        listed = json.loads(server.ok("/explanations?text=and+crate+255&limit=1"))["items"]
        path = f"/traces/{listed[0]['trace_id']}"
        megabytes = added(server, partial(beside, f"{READERS} readers", READERS, "GET", path))
        show(f"they add, which must be under {MOST_FOR_READERS} MB", megabytes)
        if megabytes >= MOST_FOR_READERS:
            raise SystemExit("the readers took too much memory")
