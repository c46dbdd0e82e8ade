"""A real esci, with its Postgres, and a headless Chromium."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ESCI = Path(os.environ.get("CARGO_TARGET_DIR", "target")).resolve() / "release" / "esci"
KEY = "a-key-for-the-page-tests"
PATIENCE_MILLISECONDS = 120_000


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("esci")
    foreign = ("ESCI_", "OPENAI_", "DATABASE_URL")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    env |= {"ESCI_API_KEYS": f"{KEY}:admin", "ESCI_DATABASE_TIMEOUT": "2m"}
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
    context = browser.new_context(base_url=url, viewport={"width": 1200, "height": 860})
    context.set_default_timeout(PATIENCE_MILLISECONDS)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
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
def look(stranger):
    """Checks that a view fits a phone. With ESCI_TEST_SCREENSHOTS, saves pictures of it there."""

    def look(name):
        folder = os.environ.get("ESCI_TEST_SCREENSHOTS")
        for width, suffix in [(375, "-narrow"), (1200, "")]:
            stranger.set_viewport_size({"width": width, "height": 860})
            assert stranger.evaluate("document.documentElement.scrollWidth") <= width
            if folder:
                stranger.screenshot(path=f"{folder}/{name}{suffix}.png", full_page=True)

    return look
