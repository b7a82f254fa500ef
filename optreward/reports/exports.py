"""A report's tables and figures, as files of their own."""

import re
from dataclasses import replace

import pandas as pd

from optreward.core.sheets import as_text
from optreward.reports.charts import Chart
from optreward.reports.gallery import figures_of
from optreward.reports.pages import TEMPLATES
from optreward.reports.sheets import Sheet
from optreward.reports.svg import legend
from optreward.reports.views import view_of
from optreward.runs import StoredRun

_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # They would belong to the last row's \\.
        **dict.fromkeys(map(chr, [*range(32), 127]), " "),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")
WORDY = 30  # characters; a column with a longer cell wraps


def as_csv(run: StoredRun) -> dict[str, str]:
    """The report's tables unrounded, and the stored tables that they are excerpts of."""
    view = view_of(run)
    tables = {sheet.name: sheet.table for sheet in view.sheets(run)}
    if run.finished:
        tables |= {name: run.table(name) for name in run.record.get("written", view.stored)}
    elif run.has("replicates"):
        tables["replicates"] = run.replicates
    tables |= {name: run.table(name) for name in ("trainings", "curves") if run.has(name)}
    return {f"{name}.csv": csv_text(table) for name, table in tables.items()}


def csv_text(table: pd.DataFrame) -> str:
    """A table as CSV, in which a spreadsheet takes no text for a formula."""
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = [as_text(cell) if isinstance(cell, str) else cell for cell in table[name]]
    return table.to_csv(index=False, header=[as_text(str(name)) for name in table])


def as_latex(run: StoredRun) -> dict[str, str]:
    """The report's tables. Columns that are the same in every row are left out, to fit a page."""
    files = {}
    for sheet in view_of(run).sheets(run):
        table = sheet.table.drop(columns=list(sheet.shared), errors="ignore")
        files[f"{sheet.name}.tex"] = _latex(replace(sheet, table=table))
    return files


def _latex(sheet: Sheet) -> str:
    headings, rows = sheet.cells()
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{_alignments([headings, *rows])}}}",
        r"\toprule",
        _latex_row(headings),
        r"\midrule",
        *map(_latex_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _alignments(rows: list[list[str]]) -> str:
    """Wordy columns wrap. Of the others, the first is set to the left and the rest to the right."""
    wordy = [max(map(len, column)) > WORDY for column in zip(*rows, strict=True)]
    alignments = ""
    for place, is_wordy in enumerate(wordy):
        if is_wordy:
            alignments += rf"p{{{0.6 / max(2, sum(wordy)):.2f}\linewidth}}"
        else:
            alignments += "l" if place == 0 else "r"
    return alignments


def _latex_row(cells: list[str]) -> str:
    texts = (_MINUS.sub("$-$", cell.translate(_LATEX)) for cell in cells)
    return " & ".join(texts) + r" \\"


def as_svg(run: StoredRun) -> dict[str, str]:
    files = {}
    for name, figure in figures_of(run).items():
        if isinstance(figure, Chart):
            text = TEMPLATES.get_template("chart.svg").render(chart=figure, legend=legend(figure))
        else:
            text = TEMPLATES.get_template("sketch.svg").render(sketch=figure)
        files[f"{name}.svg"] = text
    return files
