"""A report's figures by name, for files of their own and for notebooks."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from optreward.core.sketches import Sketch
from optreward.reports.charts import Chart
from optreward.reports.views import view_of
from optreward.runs import StoredRun

_NAMES = {"spread": "{} by environment", "histogram": "histogram", "progress": "progress"}
"""For figures whose titles say little away from their page."""


def figures_of(run: StoredRun) -> dict[str, Chart | Sketch]:
    found, used = {}, Counter[str]()
    for place, figure in _figures("", view_of(run).content(run)):
        if isinstance(figure, Chart):
            axes = (
                re.sub(r" \(.*\)$", "", axis.label) for axis in (figure.y, figure.x) if axis.label
            )
            title = figure.title or " by ".join(axes) or place
            title = _NAMES.get(place.strip(), "{}").format(title).replace("%", "percent")
        else:
            title = f"{place} {figure.title}"
        name = "-".join(re.findall("[a-z0-9]+", title.casefold()))[:60].strip("-") or "figure"
        used[name] += 1
        found[f"{name}_{used[name]}" if used[name] > 1 else name] = figure
    return found


def _figures(place: str, value: Any) -> Iterator[tuple[str, Chart | Sketch]]:
    """The charts, policies and machines anywhere in a page's content."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Sketch) or (isinstance(value, Chart) and value.marks):
        yield place, value
    elif isinstance(value, Mapping) and "drawn" in value:
        owner = (
            f"policy {value.get('title') or value['candidate']}" if "panels" in value else "machine"
        )
        yield from _figures(owner, value["drawn"])
    elif isinstance(value, Mapping):
        for key, each in value.items():
            yield from _figures(f"{place} {key}", each)
    elif isinstance(value, list):
        for each in value:
            yield from _figures(place, each)
