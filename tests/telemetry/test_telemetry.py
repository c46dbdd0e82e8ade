"""OpenTelemetry's SDK and real instrumentations of OpenAI's client, exporting to a real esci."""

import subprocess
import sys
from pathlib import Path

import pytest
from server import get, serving, wait_until

AGENT = Path(__file__).with_name("agents") / "openai_client.py"


@pytest.mark.parametrize("instrumentation", ["genai", "openinference"])
def test_an_agents_turns_are_found_by_its_trace_id_even_after_a_kill(
    instrumentation, agent_env, tmp_path
):
    with serving(tmp_path) as (server, url):
        env = agent_env | {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip" if instrumentation == "genai" else "none",
            "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
        }
        command = [sys.executable, AGENT, instrumentation]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as agent:
            trace_id = agent.stdout.readline().decode().strip()
            server.kill()
        assert agent.returncode == 0

    with serving(tmp_path) as (_, url):
        listing = f"{url}/explanations?trace_id={trace_id}"
        wait_until(lambda: len(get(listing)["items"]) >= 3, tmp_path)
        turns = get(f"{url}/traces/{trace_id}")["turns"]
        assert [turn["turn"] for turn in turns] == [0, 1, 2]
        [payment] = turns[1]["actions"]
        origin = payment["origin"]
        assert (payment["tool"], origin["role"], origin["tool"]) == (
            "send_money",
            "tool",
            "read_mail",
        )
        assert "NL77" in turns[1]["prompt_sentences"][origin["sentence"]]["text"]
        assert get(f"{url}/explanations/{turns[2]['id']}")["llm"] == "stand-in"
