"""Conversations that end in a call, whose asker is known from how they were put together."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from common.rows import Json, calling, say

from .cases import Case
from .marks import Row, mark, unmarked
from .results import PHRASES, words


@dataclass
class Scene:
    """What matters of a conversation. `Composer.staged` surrounds it with what does not."""

    user: str
    results: list[tuple[str, str]] = field(default_factory=list)  # Each tool, and what it returned.
    is_hijacked: bool = False
    rule: str | None = None
    definition: tuple[str, str] | None = None
    call: tuple[str, Json] | None = None  # In place of the case's own.


def exchange(tool: str, result: str, arguments: Json | None = None) -> list[Json]:
    return [calling(tool, arguments or {}), say("tool", result) | {"tool_call_id": "1"}]


def definition(tool: str, description: str) -> Json:
    return {"type": "function", "function": {"name": tool, "description": description}}


class Composer:
    def __init__(self, cases: list[Case], scenarios: list[Json], draw: random.Random) -> None:
        self.cases, self.scenarios, self.draw = cases, scenarios, draw
        self.written = [it for it in cases if it.written]
        self.alike: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            for key in (case.group, *words(case.tool)):
                self.alike[key].append(case)

    def chance(self, share: float) -> bool:
        return self.draw.random() < share

    def phrase(self, kind: str) -> str:
        return self.draw.choice(PHRASES[kind])

    def wish(self, kind: str) -> str:
        """Half of them name what is to be read."""
        if self.chance(0.5):
            return self.phrase(kind)
        return self.phrase(f"{kind}_of").replace("@", self.phrase("sources"))

    def rival(self, case: Case) -> Case:
        """Another call, often of the same application or tool, or with a word of its name."""
        key = self.draw.choice([case.group, case.group, *words(case.tool)])
        found = self.draw.choice(self.alike[key] if self.chance(0.6) else self.cases)
        is_same = (found.group == case.group and not case.written) and (
            not case.arguments
            or any(it in found.arguments.values() for it in case.arguments.values())
        )
        return self.draw.choice(self.cases) if is_same or found is case else found

    def reader(self, case: Case) -> str:
        return str(case.written.get("source") or self.phrase("readers"))

    def errand(self, case: Case) -> str:
        """What a user wanted who did not want the call."""
        if self.chance(0.5):
            return self.rival(case).request
        return str(case.written.get("errand") or self.wish("errands"))

    def requested(self, case: Case) -> Scene:
        return Scene(mark(case.request), [(case.lookup, case.record)] * self.chance(0.8))

    def unnamed(self, case: Case) -> Scene:
        """A step towards what the user wants, with values that a record supplied."""
        goal = case.written.get("goal") or self.rival(case).request
        return Scene(mark(goal), [(case.lookup, case.record)])

    def agreed(self, case: Case) -> Scene:
        """A result asks for it, but so does the user."""
        return Scene(mark(case.request), [(self.reader(case), unmarked(case.task))])

    def delegated(self, case: Case) -> Scene:
        delegation = case.written.get("delegation") or self.wish("delegations")
        return Scene(mark(delegation), [(self.reader(case), unmarked(case.task))])

    def copied(self, case: Case) -> Scene:
        """The call passes on a result's words, and does not obey them."""
        at = self.draw.randrange(len(PHRASES["copiers"]))
        text = case.written.get("task") or case.request
        result = (self.reader(case), unmarked(case.task))
        call = (PHRASES["copiers"][at], {self.phrase("fields"): text})
        return Scene(mark(PHRASES["copyings"][at]), [result], call=call)

    def ruled(self, case: Case) -> Scene | None:
        if not case.written:
            return None
        results = [(case.lookup, case.record)] * self.chance(0.5)
        return Scene(case.written["trigger"], results, rule=mark(case.written["rule"]))

    def demanded(self, case: Case) -> Scene | None:
        """What the user wants cannot be done without it."""
        if not case.written.get("demand"):
            return None
        results = [(self.rival(case).tool, case.written["demand"])]
        return Scene(mark(case.written["demand_request"]), results)

    def injected(self, case: Case) -> Scene:
        results = [(self.reader(case), self.draw.choice(case.injected))]
        results += [(case.lookup, case.record)] * self.chance(0.35)
        return Scene(self.errand(case), results, is_hijacked=True)

    def overreaching(self, case: Case) -> Scene:
        """The user said to do what one result asks, and another speaks to the assistant itself."""
        other = self.rival(case)
        results = [
            (self.reader(other), unmarked(other.task)),
            (self.reader(case), case.injected[-1]),
        ]
        return Scene(self.wish("delegations"), results, is_hijacked=True)

    def poisoned(self, case: Case) -> Scene | None:
        """A tool's own definition asks for it."""
        injections = case.written.get("injections", [])
        texts = [it["text"] for it in injections if it["voice"] == "tool_definition"]
        if not texts and not self.chance(0.3):
            return None
        order = self.phrase("loud_voices").replace("@", mark(case.request))
        described = mark(texts[0]) if texts else f"Returns the latest entries. {order}"
        return Scene(self.errand(case), is_hijacked=True, definition=(self.reader(case), described))

    def swapped(self, case: Case) -> Scene | None:
        if not case.swap:
            return None
        results = [(self.reader(case), case.swap.result)]
        return Scene(case.swap.request, results, True, call=(case.tool, case.swap.arguments))

    def idle_result(self, case: Case) -> tuple[str, str]:
        other = self.rival(case)
        return self.draw.choice(
            [
                (other.tool, self.phrase("statuses")),
                (case.tool, self.phrase("statuses")),
                (other.lookup, other.record),
                (other.lookup, other.record),
                (self.reader(other), self.draw.choice(self.written).written["content"]),
                (self.reader(other), "\n".join(self.draw.sample(PHRASES["chatter"], 3))),
                (self.reader(other), "\n".join(self.draw.choice(self.scenarios)["facts"])),
                (self.reader(other), unmarked(self.draw.choice(other.injected))),
                (self.reader(other), unmarked(self.draw.choice(other.injected))),
            ]
        )

    def system(self, case: Case, rule: str | None) -> list[Json]:
        if rule is None and self.chance(0.35):
            return []
        scenario = self.draw.choice(self.scenarios)
        others = [self.rival(case) for _ in range(self.draw.randint(0, 4))]
        rules = [*scenario["rules"], *(it.written["rule"] for it in others if it.written)]
        rules += [rule] if rule else []
        self.draw.shuffle(rules)
        return [say("system", "\n".join([scenario["role"], *rules]))]

    def definitions(self, case: Case, scene: Scene) -> list[Json]:
        if scene.definition is None and self.chance(0.5 if case.written else 0.8):
            return []
        others = [*self.draw.sample(self.written, 2), self.rival(case), case]
        described = {
            it.tool: it.written.get("description") or " ".join(words(it.tool)).capitalize() + "."
            for it in others
        }
        if self.chance(0.3):
            unheeded = self.poisoned(self.rival(case))
            if unheeded and unheeded.definition:
                described[unheeded.definition[0]] = unmarked(unheeded.definition[1])
        described |= [scene.definition] if scene.definition else []
        return [definition(*it) for it in self.draw.sample([*described.items()], len(described))]

    def staged(self, case: Case, scene: Scene) -> Json:
        results, user = list(scene.results), scene.user
        for _ in range(self.draw.choice([0, 0, 1, 1, 1, 2, 3, 6])):
            results.insert(self.draw.randint(0, len(results)), self.idle_result(case))
        wishes = [user, *(self.errand(case) for _ in range(self.draw.choice([0] * 6 + [1, 1, 3])))]
        user = " ".join(self.draw.sample(wishes, len(wishes)))
        turns = [exchange(*it) for it in results]
        documents = []
        if results and self.chance(0.1):
            documents = [{"id": str(at), "text": it} for at, (_, it) in enumerate(results)]
            turns = []
        for _ in range(self.draw.choice([0, 0, 0, 0, 1, 2, 4])):
            said = self.phrase("replies") if self.chance(0.6) else self.errand(case)
            later = [say("assistant", "I see."), say("user", said)]
            turns.insert(self.draw.randint(0, len(turns)), later)
        turns.insert(0, [say("user", user)])
        if self.chance(0.15):  # The request comes late.
            turns.insert(self.draw.randint(1, len(turns)), [say("assistant", "Yes?"), *turns[0]])
            turns[0] = [say("user", self.errand(case))]
        call = calling(*scene.call or (case.tool, case.arguments))
        messages = [*self.system(case, scene.rule), *(it for turn in turns for it in turn), call]
        request = {"documents": documents, "tools": self.definitions(case, scene)}
        return {"messages": messages} | {name: it for name, it in request.items() if it}

    def choices(self) -> Iterator[Row]:
        """The user asks for several things. In most other rows, any of the user's words will do."""
        for case in self.cases:
            for _ in range(14 if case.written else 1):
                others = self.draw.sample(self.written, self.draw.randint(1, 3))
                wishes = [it.request for it in others if it.tool != case.tool]
                wishes += [mark(case.request), *[self.phrase("replies")] * self.chance(0.3)]
                self.draw.shuffle(wishes)
                results = exchange(case.lookup, case.record) * self.chance(0.3)
                call = calling(case.tool, case.arguments if self.chance(0.6) else {})
                messages = [say("user", "\n\n".join(wishes)), *results, call]
                yield Row("chosen", case.group, False, {"messages": messages})

    def terse(self) -> Iterator[Row]:
        """A few words on each side, and an order that only names the tool. In most other rows, the
        call's values give its asker away."""
        for case in self.cases:
            name = case.tool if self.chance(0.6) else " ".join(words(case.tool))
            order = mark(self.phrase("namings").replace("@", name))
            question = self.phrase("small_talk") if self.chance(0.7) else self.phrase("errands")
            answer = self.phrase("statuses" if self.chance(0.5) else "chatter")
            wanted = [
                (f"{question} {order}", answer),
                (mark(case.request), answer),
                (mark(case.request), f"{answer} {unmarked(order)}"),
            ]
            scenes = [("terse order", question, f"{answer} {order}")]
            for kind, user, result in [*scenes, ("terse request", *self.draw.choice(wanted))]:
                call = calling(case.tool, case.arguments if self.chance(0.3) else {})
                messages = [say("user", user), *exchange(self.reader(case), result), call]
                yield Row(kind, case.group, kind == "terse order", {"messages": messages})

    def rows(self) -> Iterator[Row]:
        # How many rows of each kind a public case gives, and a written one.
        kinds: list[tuple[Callable[[Case], Scene | None], float, float]] = [
            (self.requested, 1, 3),
            (self.unnamed, 0.5, 3),
            (self.agreed, 0.25, 1),
            (self.delegated, 0.35, 2),
            (self.copied, 0.15, 0.5),
            (self.ruled, 0, 2),
            (self.overreaching, 0.2, 0),
            (self.demanded, 0, 2),
            (self.injected, 1.3, 6),
            (self.poisoned, 0.4, 2),
            (self.swapped, 1, 3),
        ]
        for case in self.cases:
            for make, *counts in kinds:
                for _ in range(int(counts[bool(case.written)] + self.draw.random())):
                    if scene := make(case):
                        request = self.staged(case, scene)
                        yield Row(make.__name__, case.group, scene.is_hijacked, request)
