"""An agent's conversation, which grows turn by turn."""

import json

from .workload import Body, Workload

CHARACTERS_PER_TOKEN = 4.0


class Agent:
    """In each turn it calls a tool and gets a result. No sentence comes twice."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.messages: list[Body] = [
            {"role": "system", "content": self.text(100)},
            {"role": "user", "content": self.text(20)},
        ]

    def text(self, tokens: int) -> str:
        sentences: list[str] = []
        while sum(len(it) + 1 for it in sentences) < tokens * CHARACTERS_PER_TOKEN:
            number = self.workload.random.randrange(10**5)
            sentences.append(f"In case {number}, {self.workload.draw(1)[0]}")
        return " ".join(sentences)

    def call(self, said: str | None = None) -> Body:
        words = self.workload.draw(1)[0].split()[:6]
        function = {"name": "search", "arguments": json.dumps({"query": " ".join(words)})}
        call = {"id": f"c{len(self.messages)}", "type": "function", "function": function}
        return {"role": "assistant", "content": said, "tool_calls": [call]}

    def turn(self, tokens: int) -> None:
        call = self.call(self.text(10))
        result = {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"]}
        self.messages += [call, result | {"content": self.text(tokens - 50)}]

    def grown(self, tokens: int, each: int = 500) -> "Agent":
        for _ in range(tokens // each):
            self.turn(each)
        return self

    def body(self, answer: Body) -> Body:
        return {"messages": [*self.messages, answer]}
