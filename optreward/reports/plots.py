"""A report's figures in matplotlib, from the same descriptions as the page's."""

import io
import math
import warnings
from typing import Any

import numpy as np

from optreward.core.errors import InputError, quote, suggest
from optreward.core.sketches import Sketch
from optreward.reports.charts import Chart
from optreward.reports.gallery import figures_of
from optreward.runs import StoredRun

try:
    import matplotlib
    from matplotlib import patches, transforms
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError:
    raise InputError(
        "Figures in matplotlib, PDF or PNG need matplotlib: pip install 'optreward[plots]'. "
        "--format svg needs nothing."
    ) from None

PIXELS_AN_INCH = 135  # So a chart is as wide as one column or as two.
DOTS_AN_INCH = 300

_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.unicode_minus": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    # Users' names are only text.
    "text.parse_math": False,
    "text.usetex": False,
}
_MARKS: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.2},
    "strokes": {"linewidth": 1.2},
    "dashes": {"linewidth": 0.8, "linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 3.5},
    "specks": {"linestyle": "", "marker": ".", "markersize": 2, "alpha": 0.6},
}


class Plot(Figure):
    """A figure that a notebook shows although pyplot has never been used."""

    def _repr_png_(self) -> bytes:
        return saved(self, "png", 144)


def plot(run: StoredRun, name: str | None) -> Figure:
    """The figure with this name, or the only one whose name holds it. By default the first."""
    figures = figures_of(run)
    if not figures:
        raise InputError(f"The report of {run.folder} has no figures.")
    wanted = "-".join(str(name).casefold().split()) if name else next(iter(figures))
    matches = [wanted] if wanted in figures else [known for known in figures if wanted in known]
    if len(matches) != 1:
        raise InputError(
            f"This run has no one figure {quote(name)}. {suggest(wanted, matches or figures)}"
        )
    return drawn(figures[matches[0]])


def files(run: StoredRun, kind: str) -> dict[str, bytes]:
    return {
        f"{name}.{kind}": saved(drawn(figure), kind) for name, figure in figures_of(run).items()
    }


def saved(figure: Figure, kind: str, dots: int = DOTS_AN_INCH) -> bytes:
    file = io.BytesIO()
    undated = {"CreationDate": None} if kind == "pdf" else None
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=kind, dpi=dots, metadata=undated)
    return file.getvalue()


def drawn(described: Chart | Sketch) -> Figure:
    with matplotlib.rc_context(_STYLE):
        return _chart(described) if isinstance(described, Chart) else _sketch(described)


def _chart(chart: Chart) -> Figure:
    entry_width = 50 + 7 * max(map(len, chart.legend), default=0)
    legend_columns = max(1, int(chart.width / entry_width))
    height = chart.height + 22 * math.ceil(len(chart.legend) / legend_columns) + 30
    if chart.title:
        height += 24
    figure = Plot((chart.width / PIXELS_AN_INCH, height / PIXELS_AN_INCH), layout="constrained")
    axes = figure.add_subplot(xlabel=chart.x.label, ylabel=chart.y.label)
    if chart.x.knee:
        axes.set_xscale("symlog", linthresh=chart.x.knee)
    elif chart.x.logarithmic:
        axes.set_xscale("log")
    for mark, shift in zip(chart.marks, chart.shifts(), strict=True):
        _mark(axes, chart, mark, shift / PIXELS_AN_INCH)
    axes.update_datalim([(x, 0) for x in chart.x.include], updatey=False)
    axes.update_datalim([(1, y) for y in chart.y.include], updatex=False)
    axes.autoscale_view()
    _label(axes, chart)
    if chart.legend:
        _legend(figure, chart, legend_columns)
    return figure


def _mark(axes: Axes, chart: Chart, mark: dict[str, Any], inches_aside: float) -> None:
    x, y = np.array(mark["points"]).T
    x = chart.x.value_at(x)
    if mark["kind"] == "area":
        axes.fill(x, y, color=mark["colour"], alpha=0.2, linewidth=0)
        return
    if mark["kind"] == "strokes":
        breaks = np.arange(2, len(x), 2)
        x = np.insert(x, breaks, np.nan)
        y = np.insert(y, breaks, np.nan)
    (line,) = axes.plot(x, y, color=mark["colour"], **_MARKS[mark["kind"]])
    if inches_aside:
        aside = transforms.ScaledTranslation(
            inches_aside, inches_aside, axes.figure.dpi_scale_trans
        )
        line.set_transform(axes.transData + aside)


def _legend(figure: Figure, chart: Chart, columns: int) -> None:
    keys = [patches.Patch(color=colour) for colour in chart.legend.values()]
    legend = figure.legend(keys, ["x"] * len(keys), loc="outside lower center", ncols=columns)
    for text, label in zip(legend.get_texts(), chart.legend, strict=True):
        text.set_text(label)  # A label that starts with _ would have been left out.


def _label(axes: Axes, chart: Chart) -> None:
    axes.set_title(chart.title, wrap=True)
    if chart.y.names:
        axes.set_yticks(range(len(chart.y.names)), chart.y.names)
        axes.set_ylim(len(chart.y.names) - 0.5, -0.5)
    else:
        axes.yaxis.set_major_formatter("{x:,.10g}")
    if chart.x.names:
        widest = 8 * max(map(len, chart.x.names)) + 10
        low, high, ticks = chart.x.ticks([], max(2, (chart.width - 70) // widest))
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set_xlim(low, high)
    elif chart.x.values:
        widest = 8 * max(map(len, chart.x.labels())) + 10
        ticks = chart.x.ticks([], max(2, (chart.width - 70) // widest)).labels
        axes.set_xticks(chart.x.value_at(np.array(list(ticks))), list(ticks.values()))
        axes.set_xticks([], minor=True)
    else:
        axes.xaxis.set_major_formatter("{x:,.10g}")
        if chart.x.logarithmic:
            axes.xaxis.set_minor_formatter("")
        else:
            axes.locator_params(axis="x", nbins=chart.width // 100)


def _sketch(sketch: Sketch) -> Figure:
    scale = 1.3 / PIXELS_AN_INCH  # inches a pixel
    above = 20 if sketch.title else 0  # pixels
    figure = Plot((sketch.width * scale, (sketch.height + above) * scale))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, sketch.width), ylim=(sketch.height, -above))
    axes.set_axis_off()
    axes.text(sketch.width / 2, -above / 2, sketch.title, ha="center", va="center")
    for order, shape in enumerate(sketch.shapes):
        size = 72 * scale * shape.size
        style: Any = {"color": shape.colour, "alpha": shape.opacity, "zorder": order}
        if shape.kind == "polygon":
            axes.add_patch(patches.Polygon(shape.points, linewidth=0, **style))
        elif shape.kind == "disc":
            axes.add_patch(patches.Circle(shape.points[0], shape.size, linewidth=0, **style))
        elif shape.kind == "line":
            axes.plot(*np.array(shape.points).T, linewidth=size, **style)
        else:
            axes.text(*shape.points[0], shape.text, size=size, ha="center", va="center", **style)
    return figure
