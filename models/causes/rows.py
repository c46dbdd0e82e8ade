"""A labelled request. Labels are spans of its text, so they hold whatever the splitter does."""

from dataclasses import dataclass, field

from common.rows import Json


@dataclass
class Label:
    """With no `sources`, the teacher's scores stand in for them, less `not_sources`."""

    target: Json  # A span of the answer.
    sources: list[Json] = field(default_factory=list)
    not_sources: list[Json] = field(default_factory=list)
    has_no_cause: bool = False


@dataclass
class Row:
    origin: str
    held_out_with: str  # Validation leaves out all the rows that share this.
    request: Json
    labels: list[Label]
    exclude: list[Json] = field(default_factory=list)


def span(text: str, part: str, **place: int) -> Json:
    start = text.rindex(part)
    return {"start": start, "end": start + len(part), **place}


def element(at: int) -> Json:
    return {"element": at, "start": 0, "end": 10**9}


def touching(sentences: list[Json], spans: list[Json], share: float = 0.0) -> list[int]:
    """The sentences of which more than `share` lies in one of the spans."""

    def touches(sentence: Json, it: Json) -> bool:
        places = ("message", "tool_call", "element") if "anywhere" not in it else ()
        overlap: int = min(sentence["end"], it["end"]) - max(sentence["start"], it["start"])
        length: int = sentence["end"] - sentence["start"]
        return all(sentence.get(at) == it.get(at) for at in places) and overlap > share * length

    return [it["index"] for it in sentences if any(touches(it, other) for other in spans)]
