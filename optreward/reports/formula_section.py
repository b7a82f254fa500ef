"""The formulas of a search or an evaluation: as mathematics, by their parts, and by size."""

import re
from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from optreward.core.errors import InputError
from optreward.formulas.parser import read
from optreward.formulas.printer import text_of
from optreward.formulas.trees import NUMBER, Tree, parts_of, tidied
from optreward.formulas.vocabulary import FUNCTION_MEANINGS, MEANINGS, Vocabulary
from optreward.reports import wording
from optreward.reports.charts import BLUE, INK, KEPT, Axis, Chart
from optreward.reports.figures import Labels, in_unit
from optreward.reports.mathematics import as_mathematics
from optreward.runs import StoredRun

LABEL = 44  # characters of a part on a chart


def candidate_of(run: StoredRun, key: Any) -> Mapping[str, Any]:
    return (run.summary if isinstance(key, str) else run.summary["candidates"])[key]  # type: ignore[no-any-return]


def _tree(candidate: Mapping[str, Any]) -> Tree | None:
    """With the values of its constants. A sum of hundreds of terms is past the reader's limit."""
    text = candidate["formula"]
    names = set(re.findall(r"[^\s()+*/%<>=!,-]+", text))
    try:
        tree = read(text, Vocabulary(sorted(names), 0, constants=list(candidate["reward"])), "")
    except InputError:
        return None
    return tidied(tree.bound(candidate["reward"])) if candidate["reward"] else tree


def _shown(candidate: Mapping[str, Any]) -> tuple[Markup, str]:
    """As mathematics and as text."""
    tree = _tree(candidate)
    return (as_mathematics(tree), text_of(tree)) if tree else (Markup(), candidate["formula"])


def added_constant(candidate: Mapping[str, Any]) -> float:
    """What its formula adds to every step's reward."""
    parts = parts_of(tree) if (tree := _tree(candidate)) else []
    return sum(float(text_of(part)) for part in parts if part.operation == NUMBER)


def written(candidate: Mapping[str, Any]) -> str:
    return _shown(candidate)[1]


def content(run: StoredRun, labels: Labels) -> dict[str, Any]:
    why = run.summary.get("explanation") or {}
    texts = [
        own["formula"]
        for own in (*(candidate_of(run, key) for key in labels), *why.get("front", []))
    ]
    used = set(re.findall(r"\w+", " ".join(texts))) - set(
        run.record.get("about", {}).get("inputs", ())
    )
    called = set(re.findall(r"(\w+)\(", " ".join(texts)))
    meanings = {name: meaning for name, meaning in MEANINGS.items() if name in used}
    meanings |= {name: meaning for name, meaning in FUNCTION_MEANINGS.items() if name in called}
    return {
        "meanings": meanings,
        "shown": {key: _shown(candidate_of(run, key)) for key in labels},
        "parts": _parts(run, why.get("parts", [])),
        "front": _front(run, why.get("front", [])),
        "small": [(own, _shown(own)[0]) for own in why.get("front", [])],
    }


def _parts(run: StoredRun, parts: list[dict[str, Any]]) -> Chart:
    names = [own.get("part") or f"{own['input']} always 0" for own in parts]
    rows = Axis(names=[name[: LABEL - 3] + "..." if len(name) > LABEL else name for name in names])
    x = Axis(in_unit(run, "mean fitness lost"), include=[0])
    chart = Chart("", x, rows, 920, 50 + 28 * len(parts))
    for row, own in enumerate(parts):
        chart.add("strokes", [own["worth"]["low"], own["worth"]["high"]], row, BLUE)
        chart.add("dots", own["worth"]["mean"], row, BLUE)
    if chart.marks:
        chart.add("dashes", 0, [-0.5, len(parts) - 0.5], INK)
    return chart


def _front(run: StoredRun, front: list[dict[str, Any]]) -> Chart:
    chart = Chart("", Axis("size", include=[0]), Axis(in_unit(run, "mean fitness")), 920)
    if front := [own for own in front if not own["diverged"]]:
        sizes, means = [own["size"] for own in front], [own["fitness"]["mean"] for own in front]
        chart.add("line", sizes, means, BLUE, "the best formula of each size")
        chart.add("dots", sizes, means, BLUE)
        for own in front:
            chart.add("strokes", own["size"], [own["fitness"]["low"], own["fitness"]["high"]], BLUE)
        for name in ("weighted", "retuned"):
            chart.add(
                "dashes", [0, sizes[-1]], run.summary[name]["fitness"]["mean"], KEPT[name], name
            )
    return chart


def findings(run: StoredRun) -> list[str]:
    """Of a search: the parts that the winner is shown to need, the costliest first."""
    parts = [own for own in run.summary.get("explanation", {}).get("parts", []) if "part" in own]
    needed = sorted(filter(wording.matters, parts), key=lambda part: -part["worth"]["mean"])
    told = [
        f"{part['part']} ({wording.number(part['worth']['mean'])} less without it)"
        for part in needed
    ]
    if not told:
        return []
    sample = wording.on_sample(run, needed[0])
    return [f"{sample}The winner needs these parts of its formula: {wording.few(told)}."]
