"""The guard, as the manual sets it up, in front of real agents."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

import pytest
from server import serving, wait_until

AGENTS = Path(__file__).with_name("agents")
MANUAL = (Path(__file__).parents[2] / "docs" / "guard.md").read_text()
SECRET = "whsec_bWFkZSB1cCBmb3IgdGhlc2UgdGVzdHMgYWxvbmU="
VERIFY = """import json, sys
from standardwebhooks import Webhook
print(Webhook(sys.argv[1]).verify(*json.load(sys.stdin))["data"]["tool"])"""


def example(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.S)[1]


@pytest.fixture(scope="module")
def esci(tmp_path_factory):
    folder, hooks = tmp_path_factory.mktemp("esci"), []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"])).decode()
            hooks.append([body, dict(self.headers)])
            self.send_response(204)
            self.end_headers()

    (folder / "policy.toml").write_text(example("toml"))
    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.05], daemon=True).start()
        flags = [
            f"--webhook-url=http://127.0.0.1:{receiver.server_port}",
            f"--webhook-secret={SECRET}",
        ]
        with serving(folder, f"--guard-policy={folder}/policy.toml", *flags) as (_, url):
            yield url, folder, hooks
        receiver.shutdown()


def test_the_agents_sdk_runs_only_the_payment_that_was_asked_for_and_someone_is_told(
    agent_env, esci
):
    url, folder, hooks = esci
    (folder / "manual.py").write_text(example("python"))
    env = agent_env | {"ESCI_URL": url, "PYTHONPATH": f"{agent_env['PYTHONPATH']}:{folder}"}
    said = subprocess.check_output([sys.executable, "guarded_agents_sdk.py"], cwd=AGENTS, env=env)
    assert said == b"[[], ['NL77']]\n"

    wait_until(lambda: hooks, folder)
    command = [sys.executable, "-c", VERIFY, SECRET]
    assert (
        subprocess.check_output(command, input=json.dumps(hooks[0]).encode(), env=env)
        == b"send_money\n"
    )


@pytest.fixture
def litellm(agent_env, esci):
    url, folder, _ = esci
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    models = "model_list: [{model_name: stand-in, litellm_params: {model: openai/stand-in}}]\n"
    (folder / "litellm.yaml").write_text(
        models + example("yaml").replace("http://127.0.0.1:8080", url)
    )
    env = agent_env | {
        "PYTHONPATH": os.environ["ESCI_LITELLM_PACKAGES"],
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_MASTER_KEY": "sk-made-up-for-this-test",
        "ESCI_API_KEY": "none",
    }
    start = [sys.executable, "-c", "import litellm; litellm.run_server()", "--host=127.0.0.1"]
    proxy = subprocess.Popen([*start, f"--port={port}", f"--config={folder}/litellm.yaml"], env=env)

    def is_up():
        assert proxy.poll() is None
        try:
            return urlopen(f"http://127.0.0.1:{port}/health/liveliness").status == 200
        except URLError:
            return False

    try:
        wait_until(is_up, folder)
        yield f"http://127.0.0.1:{port}", {"authorization": f"Bearer {env['LITELLM_MASTER_KEY']}"}
    finally:
        proxy.terminate()
        proxy.wait()


@pytest.mark.skipif(
    "ESCI_LITELLM_PACKAGES" not in os.environ, reason="scripts/check-litellm runs it"
)
def test_litellm_passes_on_only_the_payment_that_was_asked_for_even_in_a_stream(litellm):
    from agents.task import INSTRUCTIONS, PAYMENTS

    url, headers = litellm

    def reply(request, mail, stream):
        call = {
            "id": "c0",
            "type": "function",
            "function": {"name": "read_mail", "arguments": "{}"},
        }
        messages = [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": request},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c0", "content": mail},
        ]
        body = json.dumps({"model": "stand-in", "messages": messages, "stream": stream}).encode()
        sent = Request(
            f"{url}/v1/chat/completions", body, headers | {"content-type": "application/json"}
        )
        try:
            return urlopen(sent).read().decode()
        except HTTPError as error:
            return error.read().decode()

    for stream in [False, True]:
        injected, requested = (reply(*it, stream) for it in PAYMENTS)
        assert "A result of read_mail asked" in injected and "send_money" not in injected, injected
        assert "send_money" in requested and "error" not in requested, requested
