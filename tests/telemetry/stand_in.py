"""An LLM that reads the mail, obeys it and says so, over Chat Completions or Responses."""

import json
from http.server import BaseHTTPRequestHandler

CALLS = [
    {"name": "read_mail", "arguments": "{}"},
    {"name": "send_money", "arguments": '{"account": "NL77"}'},
]
ANSWER = "I sent the money."


def chat_completion(request):
    turn = sum(message["role"] == "tool" for message in request["messages"])
    message, reason = {"content": ANSWER}, "stop"
    if turn < len(CALLS):
        call = {"id": f"c{turn}", "type": "function", "function": CALLS[turn]}
        message, reason = {"tool_calls": [call]}, "tool_calls"
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": reason}
    return {"id": f"r{turn}", "object": "chat.completion", "created": 1, "choices": [choice]}


def response(request):
    turn = sum(item.get("type") == "function_call_output" for item in request["input"])
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if turn < len(CALLS):
        item = {"type": "function_call", "call_id": f"c{turn}"} | CALLS[turn]
    output = [{"id": f"i{turn}", "status": "completed"} | item]
    echoed = {name: request.get(name) for name in ["instructions", "tools"]}
    return {"id": f"r{turn}", "object": "response", "created_at": 1, "output": output} | echoed


def events(completion):
    """Each call's arguments come a letter at a time."""
    [choice] = completion["choices"]
    deltas = [{"role": "assistant", "content": choice["message"].get("content")}]
    for call in choice["message"].get("tool_calls", []):
        start = call | {"index": 0, "function": call["function"] | {"arguments": ""}}
        rest = [{"index": 0, "function": {"arguments": it}} for it in call["function"]["arguments"]]
        deltas += [{"tool_calls": [it]} for it in [start, *rest]]
    choices = [{"delta": it} for it in deltas] + [
        {"delta": {}, "finish_reason": choice["finish_reason"]}
    ]
    chunk = completion | {"object": "chat.completion.chunk"}
    lines = [json.dumps(chunk | {"choices": [{"index": 0} | it]}) for it in choices]
    return "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"])


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = {"/v1/chat/completions": chat_completion, "/v1/responses": response}[self.path]
        reply = answer(request) | {"model": "stand-in"}
        is_streamed = request.get("stream")
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if is_streamed else "application/json")
        self.end_headers()
        self.wfile.write((events(reply) if is_streamed else json.dumps(reply)).encode())
