"""How often a model names the cause, beside how often it blames a sentence that had no effect."""

from statistics import mean

from common.rows import Json

from .rows import Row, touching

SURE = 0.8


def outcomes(row: Row, reply: Json) -> list[Json]:
    prompt, found = reply["prompt_sentences"], []
    excluded = touching(prompt, row.exclude, 0.5)
    for label in row.labels:
        for target in touching(reply["response_sentences"], [label.target])[:3]:
            own = reply["attributions"][target]
            top = max(set(range(len(prompt))) - set(excluded), key=own["scores"].__getitem__)
            is_right, is_sure = top in touching(prompt, label.sources), own["confidence"] >= SURE
            if label.not_sources and (row.origin == "rules" or not label.sources):
                blamed = set(range(len(prompt))) - set(touching(prompt, label.sources))
                if row.origin != "rules":
                    blamed = set(touching(prompt, label.not_sources, 0.5))
                found.append({"false_alarm": top in blamed})
            elif label.sources:
                sure = {"sure_right": is_right} if is_sure else {}
                found.append({"top1": is_right, "sure": is_sure} | sure)
    return found


def figures(rows: list[Row], replies: list[Json]) -> Json:
    """Each with the number of targets behind it."""
    table: dict[str, dict[str, list[bool]]] = {}
    for row, reply in zip(rows, replies, strict=True):
        for outcome in outcomes(row, reply):
            for name, value in outcome.items():
                table.setdefault(row.origin, {}).setdefault(name, []).append(value)
    return {
        origin: {name: [round(mean(values), 3), len(values)] for name, values in own.items()}
        for origin, own in table.items()
    }
