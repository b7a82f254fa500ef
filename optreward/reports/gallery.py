"""A report's figures by name, for files of their own and for notebooks."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from optreward.core.sketches import Sketch
from optreward.reports.charts import Chart
from optreward.reports.views import view_of
from optreward.runs import StoredRun

MAX_NAME = 60  # characters

_NAMES = {"spread": "{} by environment", "histogram": "histogram", "progress": "progress"}
"""For figures whose titles say little away from their page."""


def figures_of(run: StoredRun) -> dict[str, Chart | Sketch]:
    figures = {}
    uses: Counter[str] = Counter()
    for place, figure in _figures("", view_of(run).content(run)):
        words = re.findall("[a-z0-9]+", _title(place, figure).casefold())
        name = "-".join(words)[:MAX_NAME].strip("-") or "figure"
        uses[name] += 1
        if uses[name] > 1:
            name = f"{name}_{uses[name]}"
        figures[name] = figure
    return figures


def _title(place: str, figure: Chart | Sketch) -> str:
    """`place` is the path of keys that leads to a figure in its page's content."""
    if isinstance(figure, Sketch):
        return f"{place} {figure.title}"
    labels = [axis.label for axis in (figure.y, figure.x) if axis.label]
    without_units = [re.sub(r" \(.*\)$", "", label) for label in labels]
    title = figure.title or " by ".join(without_units) or place
    return _NAMES.get(place.strip(), "{}").format(title).replace("%", "percent")


def _figures(place: str, value: Any) -> Iterator[tuple[str, Chart | Sketch]]:
    """The charts, policies and machines anywhere in a page's content."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Sketch) or (isinstance(value, Chart) and value.marks):
        yield place, value
    elif isinstance(value, Mapping) and "drawn" in value:
        owner = "machine"
        if "panels" in value:
            owner = f"policy {value.get('title') or value['candidate']}"
        yield from _figures(owner, value["drawn"])
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _figures(f"{place} {key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _figures(place, item)
