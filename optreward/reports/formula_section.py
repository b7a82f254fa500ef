"""The formulas of a search or an evaluation: as mathematics, by their parts, and by size."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from markupsafe import Markup

from optreward.core.errors import InputError
from optreward.formulas.parser import read
from optreward.formulas.printer import text_of
from optreward.formulas.trees import NUMBER, Tree, parts_of, tidied
from optreward.formulas.vocabulary import FUNCTION_MEANINGS, MEANINGS, Vocabulary, dotted_identifier
from optreward.reports import facts, own_words, variations, wording
from optreward.reports.charts import BLUE, INK, KEPT, WIDE, Chart, ChartAxis
from optreward.reports.figures import Labels
from optreward.reports.mathematics import as_mathematics
from optreward.runs import StoredRun

LABEL = 44  # characters of a part on a chart

_OF_MACHINES = {
    "machine": "what the agent's machine pays for the step",
    "task": "what the task's own machine pays for the step",
}


class Typeset(NamedTuple):
    """A candidate's formula, with the values of its constants."""

    mathematics: Markup
    """Empty if the formula is too long to be read back."""
    text: str


def _finalist(run: StoredRun, key: str | int) -> Mapping[str, Any]:
    if isinstance(key, str):
        return dict(run.summary[key])
    return dict(run.summary["candidates"][key])


def _tree(candidate: Mapping[str, Any]) -> Tree | None:
    """The formula with its constants' values. None for a sum that is past the parser's limit."""
    text = candidate["formula"]
    names = set(re.findall(r"[^\s()+*/%<>=!,-]+", text))
    try:
        tree = read(text, Vocabulary(sorted(names), 0, constants=list(candidate["reward"])), "")
    except InputError:
        return None
    return tidied(tree.bound(candidate["reward"])) if candidate["reward"] else tree


def _typeset(candidate: Mapping[str, Any]) -> Typeset:
    tree = _tree(candidate)
    if tree is None:
        return Typeset(Markup(), candidate["formula"])
    return Typeset(as_mathematics(tree), text_of(tree))


def added_constant(candidate: Mapping[str, Any]) -> float:
    """What a candidate's formula adds to every step's reward."""
    tree = _tree(candidate)
    if tree is None:
        return 0
    return sum(float(text_of(part)) for part in parts_of(tree) if part.operation == NUMBER)


def written(candidate: Mapping[str, Any]) -> str:
    return _typeset(candidate).text


def content(run: StoredRun, labels: Labels) -> dict[str, Any]:
    explanation = run.summary.get("explanation") or {}
    front = explanation.get("front", [])
    finalists = {key: _finalist(run, key) for key in labels}
    return {
        "meanings": meanings(run, [*finalists.values(), *front]),
        "shown": {key: _typeset(finalist) for key, finalist in finalists.items()},
        "parts": _parts(run, explanation.get("parts", [])),
        "front": _front(run, front),
        "small": [(candidate, _typeset(candidate).mathematics) for candidate in front],
    }


def meanings(run: StoredRun, candidates: list[Mapping[str, Any]]) -> dict[str, str]:
    """What the names and functions in these formulas mean. The domain's hide ours."""
    text = " ".join(candidate["formula"] for candidate in candidates)
    names = set(re.findall(r"[\w.]+", text))
    functions = set(re.findall(r"(\w+)\(", text))
    hidden = run.record.get("about", {}).get("inputs", ())
    ours = _OF_MACHINES | MEANINGS if run.has("machines") else MEANINGS
    known = {
        dotted_identifier(name): meaning for name, meaning in own_words.meanings(run.record).items()
    }
    known |= {name: meaning for name, meaning in ours.items() if name not in hidden}
    found = {name: meaning for name, meaning in known.items() if name in names}
    return found | {
        name: meaning for name, meaning in FUNCTION_MEANINGS.items() if name in functions
    }


def _parts(run: StoredRun, parts: list[dict[str, Any]]) -> Chart:
    """What the winner loses without each part of its formula, or with an input at 0."""
    names = [part.get("part") or f"{part['input']} always 0" for part in parts]
    x = ChartAxis(facts.with_unit(run, "mean fitness lost"), include=[0])
    y = ChartAxis(names=[wording.shortened(name, LABEL) for name in names])
    chart = Chart("", x, y, width=WIDE, height=50 + 28 * len(parts))
    for row, part in enumerate(parts):
        chart.add("strokes", [part["worth"]["low"], part["worth"]["high"]], row, BLUE)
        chart.add("dots", part["worth"]["mean"], row, BLUE)
    if chart.marks:
        chart.add("dashes", 0, [-0.5, len(parts) - 0.5], INK)
    return chart


def _front(run: StoredRun, front: list[dict[str, Any]]) -> Chart:
    """The fitness of the best formula of each size, beside that of the tuned controls."""
    y = ChartAxis(facts.with_unit(run, "mean fitness"))
    chart = Chart("", ChartAxis("size", include=[0]), y, width=WIDE)
    sound = [candidate for candidate in front if not candidate["diverged"]]
    if not sound:
        return chart
    sizes = [candidate["size"] for candidate in sound]
    scores = [candidate["fitness"] for candidate in sound]
    means = [fitness["mean"] for fitness in scores]
    chart.add("line", sizes, means, BLUE, "the best formula of each size")
    chart.add("dots", sizes, means, BLUE)
    for size, fitness in zip(sizes, scores, strict=True):
        chart.add("strokes", size, [fitness["low"], fitness["high"]], BLUE)
    for name in ("weighted", "retuned"):
        if control := run.summary.get(name):
            chart.add("dashes", [0, sizes[-1]], control["fitness"]["mean"], KEPT[name], name)
    return chart


def findings(run: StoredRun) -> list[str]:
    """The parts that the winner of a search is shown to need, the costliest first."""
    parts = run.summary.get("explanation", {}).get("parts", [])
    needed = [part for part in parts if "part" in part and variations.matters(part)]
    if not needed:
        return []
    needed.sort(key=lambda part: -part["worth"]["mean"])
    losses = [
        f"{part['part']} ({wording.number(part['worth']['mean'])} less without it)"
        for part in needed
    ]
    sample = variations.on_sample(run, needed[0])
    return [f"{sample}The winner needs these parts of its formula: {wording.few(losses)}."]
