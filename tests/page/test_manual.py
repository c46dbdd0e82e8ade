"""The manual's programs, as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "explain.md"


def test_the_backends_program_prints_an_origin(url, key, tmp_path):
    (tmp_path / "call.py").write_text(re.search("```python\n(.*?)```", MANUAL.read_text(), re.S)[1])
    env = os.environ | {"ESCI_URL": url, "ESCI_API_KEY": key, "NO_PROXY": "127.0.0.1"}
    said = subprocess.check_output([sys.executable, tmp_path / "call.py"], env=env, text=True)
    assert said == "get_weather came from user\n"
