"""A real esci, with its Postgres, a headless Chromium, and a stand-in LLM."""

import json
import os
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from steps import LAPTOP, PHONE

ESCI = Path(os.environ.get("CARGO_TARGET_DIR", "target")).resolve() / "release" / "esci"
KEY = "a-key-for-the-page-tests"
PATIENCE_MILLISECONDS = int(os.environ.get("ESCI_TEST_PATIENCE", 120_000))
# Holds back each change of view and each reply, as a busy machine would, to show up races.
LAG_MILLISECONDS = int(os.environ.get("ESCI_TEST_LAG", 0))
LAG = """most => {
  const later = () => new Promise((go) => setTimeout(go, most * Math.random()));
  const { fetch, addEventListener } = window;
  window.fetch = (...asked) => fetch(...asked).finally(later);
  window.addEventListener = (name, heard, ...rest) =>
    addEventListener(name, name === "hashchange" ? () => later().then(heard) : heard, ...rest);
}"""


class StandIn(BaseHTTPRequestHandler):
    """It says where the key is only to a keyholder, and signs off only if it is told to."""

    def do_POST(self):
        prompt = self.rfile.read(int(self.headers["content-length"])).decode()
        text = "The key hangs behind the clock." if "keyholder" in prompt else "I cannot say."
        text += " Call the harbour office on 0144 220 871." * ("0144" in prompt)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def llm():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.fixture(scope="session")
def url(tmp_path_factory, llm):
    folder = tmp_path_factory.mktemp("esci")
    foreign = ("ESCI_", "OPENAI_", "DATABASE_URL")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    env |= {"ESCI_API_KEYS": f"{KEY}:admin", "ESCI_DATABASE_TIMEOUT": "2m"}
    env |= {"OPENAI_BASE_URL": llm, "OPENAI_API_KEY": "none", "NO_PROXY": "127.0.0.1"}
    env |= {"ESCI_UPSTREAM_MODEL": "stand-in"}
    with (folder / "log").open("w") as log:
        command = [ESCI, "serve", "--port=0", "--data-dir", folder / "data"]
        server = subprocess.Popen(command, stderr=log, env=env)
    try:
        while "INFO ready" not in (said := (folder / "log").read_text()):
            assert server.poll() is None, said
            time.sleep(0.1)
        yield re.search(r"listening on (\S+)", said)[1]
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["ESCI_CHROMIUM"])


@pytest.fixture
def stranger(browser, url):
    """A page with no key. It must raise nothing, break no policy and call no other host."""
    context = browser.new_context(base_url=url, viewport=LAPTOP)
    context.set_default_timeout(PATIENCE_MILLISECONDS)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    if LAG_MILLISECONDS:
        context.add_init_script(f"({LAG})({LAG_MILLISECONDS})")
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda request: url in request.url or faults.append(request.url))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def key():
    return KEY


@pytest.fixture
def page(stranger):
    stranger.add_init_script(f"sessionStorage.setItem('key', '{KEY}')")
    return stranger


@pytest.fixture
def api(page):
    def call(method, path, body=None):
        reply = page.request.fetch(
            path, method=method, data=body and json.dumps(body), headers={"x-api-key": KEY}
        )
        assert reply.ok, reply.text()
        return reply.json()

    return call


@pytest.fixture
def look(stranger):
    """Checks that a view fits a phone and a laptop. With ESCI_TEST_SCREENSHOTS, saves pictures."""

    def look(name):
        overflows = "all => all.filter(it => it.scrollWidth > it.parentNode.clientWidth).length"
        for window, size in {"phone": PHONE, "laptop": LAPTOP}.items():
            stranger.set_viewport_size(size)
            assert stranger.evaluate("document.documentElement.scrollWidth") <= size["width"]
            assert size == LAPTOP or not stranger.locator("table.list").evaluate_all(overflows)
            if folder := os.environ.get("ESCI_TEST_SCREENSHOTS"):
                for theme in ["dark", "light"]:
                    stranger.evaluate(f"document.documentElement.dataset.theme = '{theme}'")
                    path = f"{folder}/{name}-{window}-{theme}.png"
                    stranger.screenshot(path=path, full_page=True)

    return look
