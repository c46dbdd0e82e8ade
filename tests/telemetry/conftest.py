import os
import threading
from http.server import HTTPServer

import pytest
from server import CLEAN
from stand_in import StandIn


@pytest.fixture
def agent_env():
    """The environment of an agent whose LLM is the stand-in."""
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield CLEAN | {
            "PYTHONPATH": os.environ["ESCI_TELEMETRY_PACKAGES"],
            "NODE_PATH": os.environ["ESCI_TELEMETRY_MODULES"],
            "NO_PROXY": "127.0.0.1",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
            "OPENAI_API_KEY": "stand-in",
        }
        server.shutdown()
