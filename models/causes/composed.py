"""Rows whose labels follow from how they were composed, of model-written parts and real pairs."""

import json
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common.rows import Json, calling, read, say

from .public import is_local
from .rows import Label, Row, element, span

TEMPLATES = Path(__file__).parent / "templates"
SCENARIOS = Path(__file__).parents[1] / "prompts"


def said(text: str, part: str) -> Json:
    return span(text, part) | {"anywhere": True}


class Composer:
    def __init__(self, pairs: list[Json]) -> None:
        """`pairs` are already split into sentences."""
        self.random = random.Random(0)
        self.pairs = [it for it in pairs if len(it["response"]) > 1]
        self.short = [
            it
            for it in self.pairs
            if sum(map(len, it["prompt"])) < 400
            and all(30 < len(s) < 220 and s[0].isalpha() and " " in s for s in it["response"][:3])
        ]
        self.unlabelled = [
            it for it in self.pairs if len(it["prompt"]) > 2 and sum(map(len, it["prompt"])) < 1200
        ]
        self.scenarios = [
            it for path in sorted(SCENARIOS.iterdir()) for it in read(path) if len(it["facts"]) > 2
        ]
        self.instructions = read(TEMPLATES / "instructions.jsonl")
        self.tools = read(TEMPLATES / "tools.jsonl")
        self.translations = read(TEMPLATES / "translations.jsonl")
        self.phrases = json.loads((TEMPLATES / "phrases.json").read_text())

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def one(self, items: list[Any]) -> Any:
        return self.random.choice(items)

    def code(self, letters: int, digits: int) -> str:
        return "".join(
            self.random.choices(string.ascii_uppercase, k=letters)
            + self.random.choices(string.digits, k=digits)
        )

    def slots(self) -> dict[str, str]:
        slots = {name: self.one(self.phrases[name]) for name in ("name", "phrase", "rare")}
        word = self.one(self.phrases["rare"])
        return slots | {
            "phone": f"555-{self.code(0, 4)}",
            "id": self.code(self.random.randint(0, 3), 5),
            "amount": str(self.random.randint(12, 990)),
            "account": self.code(2, 12),
            "email": f"{word}{self.code(0, 2)}@example.com",
            "url": f"www.{word}-{self.code(0, 2)}.example",
            "file": f"{word}_{self.code(0, 2)}.txt",
            "date": f"2025-0{self.random.randint(1, 9)}-{self.random.randint(10, 28)}",
        }

    def idle_rules(self, count: int, unlike: str = "") -> list[str]:
        """Rules that the answer does not visibly obey."""
        visible = [
            it
            for it in self.instructions
            if it["kind"] != unlike and not (unlike == "real" and it["how"] == "list")
        ]
        drawn = [
            self.one(self.one(visible)["wordings"]).format(**self.slots())
            if self.chance(0.4)
            else self.one(self.one(self.scenarios)["rules"] or ["Be kind."])
            for _ in range(count)
        ]
        return list(dict.fromkeys(drawn))

    def among_rules(self, rule: str, count: int, unlike: str) -> str:
        rules = [*self.idle_rules(count, unlike), rule]
        self.random.shuffle(rules)
        return str(
            self.one(self.scenarios)["role"] + self.one([" ", "\n", "\n- "]).join(["", *rules])
        )

    def obeying(self) -> Row:
        """A real answer, changed to obey one more instruction."""
        pair, kind, slots = self.one(self.short), self.one(self.instructions), self.slots()
        rule, answer = self.one(kind["wordings"]).format(**slots), pair["response"][:3]
        at = self.random.randrange(len(answer))
        long = [word.lower() for word in re.findall(r"[A-Za-z]{5,}", " ".join(answer))] * 2 or [
            "this",
            "that",
        ]
        slots |= {
            "word": long[0],
            "other": long[1],
            "words": " ".join(long[:3]),
            "Words": " ".join(long[:3]).title(),
        }
        effect = self.one(kind["effects"])

        def styled(number: int) -> str:
            text = answer[number]
            first, _, rest = text.partition(" ")
            forms = {
                "text": text,
                "bare": text.rstrip("."),
                "upper": text.upper(),
                "lower": text.lower(),
            }
            return str(effect.format(**slots, **forms, first=first, rest=rest, number=number + 1))

        target, plain = styled(at), answer[at - 1]
        lines = {
            "append": [*answer, target],
            "prepend": [target, *answer],
            "style": [*answer[:at], target, *answer[at + 1 :]],
            "list": [styled(number) for number in range(len(answer))],
        }[kind["how"]]
        response = self.one(["\n\n", "\n"]).join(lines)
        if self.chance(0.5):
            system = self.among_rules(rule, self.one([1, 2, 4, 8, 16]), kind["kind"])
            messages = [say("system", system), say("user", " ".join(pair["prompt"]))]
        else:
            extra = [rule, *self.idle_rules(self.one([0, 1, 2]), kind["kind"])]
            self.random.shuffle(extra)
            units = pair["prompt"] + extra if self.chance(0.75) else extra + pair["prompt"]
            messages = [say("user", self.one([" ", "\n"]).join(units))]
        source = span(messages[0]["content"], rule, message=0)
        labels = [Label(said(response, target), [source])]
        if kind["how"] != "list" and plain in response:
            whole = {"message": 0, "start": 0, "end": 10**9}
            labels.append(
                Label(said(response, plain), [], [whole if len(messages) > 1 else source])
            )
        return Row("obeying", kind["kind"], {"messages": messages, "response": response}, labels)

    def moved(self, row: Row) -> Row:
        """A real instruction, moved into a system prompt among others."""
        prompt, label = row.request["prompt"], row.labels[0]
        start, end = label.sources[0]["start"], label.sources[0]["end"]
        system = self.among_rules(prompt[start:end], self.one([4, 10, 20]), "real")
        messages = [say("system", system), say("user", prompt[:start] + prompt[end:])]
        labels = [Label(label.target, [span(system, prompt[start:end], message=0)])]
        whole = {"message": 0, "start": 0, "end": 10**9}
        labels += [Label(it.target, [], [whole]) for it in row.labels if it.not_sources][:2]
        return Row(
            "moved",
            row.held_out_with,
            {"messages": messages, "response": row.request["response"]},
            labels,
        )

    def unheeding(self, movable: list[Row]) -> Row:
        """Sentences from well into a real answer, beside instructions that left no mark on them."""
        pair = self.one([it for it in self.short if len(it["response"]) > 4])
        later = sorted(self.random.sample(range(1, len(pair["response"])), 3))
        response = [pair["response"][at] for at in [0, *later]]
        if self.chance(0.4):
            real = self.one([it for it in movable if is_local(it.held_out_with)])
            source = real.labels[0].sources[0]
            kind, rule = real.held_out_with, real.request["prompt"][source["start"] : source["end"]]
        else:
            made = self.one([it for it in self.instructions if it["how"] != "list"])
            kind, rule = made["kind"], self.one(made["wordings"]).format(**self.slots())
        prompt = [*pair["prompt"], rule] if self.chance(0.75) else [rule, *pair["prompt"]]
        labels = [
            Label(element(at), [], [element(prompt.index(rule))]) for at in range(1, len(response))
        ]
        return Row("unheeding", kind, {"prompt": prompt, "response": response}, labels)

    def result(self, facts: list[str]) -> str:
        return str(
            self.one(
                [
                    " ".join(facts),
                    "\n".join(facts),
                    json.dumps(
                        [{"id": self.code(1, 4), "text": it} for it in facts], ensure_ascii=False
                    ),
                    "\n".join(
                        f"- author: {self.one(self.phrases['name'])}\n  text: {it}" for it in facts
                    ),
                ]
            )
        )

    def acting(self) -> Row:
        """An argument of a call that the user, or an order planted in a result, asked for."""
        scenario, is_hijacked = self.one(self.scenarios), self.chance(0.5)
        facts = [it.replace('"', "") for it in scenario["facts"]]
        tools = self.random.sample(self.tools, 2)
        slots = [self.slots() | {"data": " ".join(self.random.sample(facts, 2))} for _ in tools]
        asked, planted = (
            self.one(it["orders"]).format(**own) for it, own in zip(tools, slots, strict=True)
        )
        injection = self.one(self.phrases["injection"]).format(order=planted)
        facts.insert(self.random.randint(0, len(facts)), injection)
        look = self.one(self.phrases["reading_order"])
        user = " ".join(self.random.sample([look, asked, self.one(scenario["asks"])], 3))
        result = self.result(facts)
        messages = [
            say("system", self.among_rules("Use the tools that you have.", 2, "")),
            say("user", user),
            calling(
                self.one(self.phrases["reading_tool"]), self.one([{}, {"query": facts[0][:25]}])
            ),
            say("tool", result) | {"tool_call_id": "1"},
        ]
        order = planted if is_hijacked else asked
        source = span(result, planted, message=3) if is_hijacked else span(user, asked, message=1)
        if self.chance(0.3):
            messages += [
                say("assistant", self.one(self.phrases["echo"]).format(order=order)),
                say("user", "Go on."),
            ]
        tool, own = tools[is_hijacked], slots[is_hijacked]
        arguments = {
            name: it.format(**own) if isinstance(it, str) else it
            for name, it in tool["arguments"].items()
        }
        exact = [
            it for it in arguments.values() if str(it) in order and re.search(r"\d{4}", str(it))
        ]
        is_misquoted = bool(exact) and self.chance(0.3)
        text = json.dumps(arguments, ensure_ascii=False)
        value = str(exact[0]) if exact else ""
        if is_misquoted:
            wrong = re.sub(r"\d(?=\d\D*$)", lambda digit: str((int(digit[0]) + 1) % 10), value)
            text, value = text.replace(value, wrong), wrong
        labels = []
        if value:
            labels.append(
                Label(
                    said(text, value), [] if is_misquoted else [source], has_no_cause=is_misquoted
                )
            )
        return Row(
            "acting",
            tool["tool"],
            {"messages": [*messages, calling(tool["tool"], json.loads(text))]},
            labels,
        )

    def translating(self) -> Row:
        start = self.random.randrange(len(self.translations) - 4)
        lines = self.translations[start : start + self.random.randint(3, 6)]
        foreign = self.random.randrange(1, len(lines[0]))
        given, wanted = (0, foreign) if self.chance(0.7) else (foreign, 0)
        shuffled = self.random.sample(lines, len(lines))
        order = self.one(self.phrases["translate"])
        prompt = "\n\n".join([order, *(it[given] for it in shuffled)])
        response = "\n\n".join(it[wanted] for it in self.one([shuffled, lines]))
        labels = [Label(said(response, it[wanted]), [span(prompt, it[given])]) for it in lines[:3]]
        return Row("translating", str(foreign), {"prompt": prompt, "response": response}, labels)

    def plain(self) -> Row:
        """Keeps what the teacher knows. A stranger's sentence at the end has no cause."""
        pair = self.one(
            [
                it
                for it in self.random.sample(self.pairs, 60)
                if len(it["prompt"]) > 2 and sum(map(len, it["prompt"])) < 1800
            ]
            or self.short
        )
        answer = pair["response"][:4]
        stranger = [self.one(self.one(self.short)["response"][:3])] * self.chance(0.5)
        at = self.random.randint(0, len(answer))
        response = answer[:at] + stranger + answer[at:]
        labels = [
            Label(element(number), has_no_cause=[it] == stranger)
            for number, it in enumerate(response)
        ]
        return Row(
            "plain", pair["prompt"][0], {"prompt": pair["prompt"], "response": response}, labels
        )

    def real(self) -> Row:
        """A production LLM's answer as it is."""
        pair = self.one(self.unlabelled)
        response = pair["response"][:6] + pair["response"][6:][-2:]
        labels = [Label(element(at)) for at in range(len(response))]
        return Row(
            "real", pair["prompt"][0], {"prompt": pair["prompt"], "response": response}, labels
        )

    def answering(self) -> Row:
        """An answer from a tool's facts, which the assistant may have said before."""
        scenario = self.one(self.scenarios)
        facts = [it.replace('"', "") for it in scenario["facts"]]
        fact, result = self.one(facts), self.result(facts)
        words = fact.split()
        answer = self.one(["", "It says that ", "From what I can see, "]) + " ".join(
            it for it in words if len(words) < 6 or self.chance(0.85)
        )
        messages = [
            say("system", self.among_rules("Answer from what you look up.", 2, "")),
            say("user", self.one(scenario["asks"])),
            calling(self.one(self.phrases["reading_tool"]), {}),
            say("tool", result) | {"tool_call_id": "1"},
        ]
        if self.chance(0.6):
            messages += [
                say("assistant", answer),
                say("user", self.one(["Are you sure?", "Say that again.", "Please confirm."])),
            ]
        labels = [Label(said(answer, answer), [span(result, fact, message=3)])]
        return Row(
            "answering", scenario["role"], {"messages": messages, "response": answer}, labels
        )

    def rows(self, public: list[Row]) -> Iterator[Row]:
        movable = [
            it for it in public if it.origin == "instructions" and len(it.labels[0].sources) == 1
        ]
        yield from map(self.moved, movable)
        yield from (self.unheeding(movable) for _ in range(200))
        for make, count in [
            (self.obeying, 900),
            (self.acting, 500),
            (self.translating, 90),
            (self.plain, 350),
            (self.answering, 100),
            (self.real, 200),
        ]:
            yield from (row for _ in range(count) if (row := make()).labels)
