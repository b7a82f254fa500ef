"""A report's tables and figures, as files of their own."""

import re
from dataclasses import replace

import pandas as pd

from optreward.core.sheets import as_text
from optreward.reports.charts import CHARACTER, Chart
from optreward.reports.gallery import figures_of
from optreward.reports.pages import TEMPLATES
from optreward.reports.sheets import Sheet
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
WORDY = 30  # characters; a column with a longer cell wraps


def as_csv(run: StoredRun) -> dict[str, str]:
    """The report's tables unrounded, and the stored tables that they are excerpts of."""
    view = view_of(run)
    tables = {sheet.name: sheet.table for sheet in view.sheets(run)}
    tables |= {name: run.table(name) for name in run.record.get("written", view.stored)}
    tables |= {name: run.table(name) for name in ("trainings", "curves") if run.has(name)}
    return {f"{name}.csv": csv_text(table) for name, table in tables.items()}


def csv_text(table: pd.DataFrame) -> str:
    """In which a spreadsheet takes no text for a formula."""
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = [as_text(cell) if isinstance(cell, str) else cell for cell in table[name]]
    return table.to_csv(index=False, header=[as_text(str(name)) for name in table])


def as_latex(run: StoredRun) -> dict[str, str]:
    """Columns that are the same in every row are left out, so that a table fits a page."""
    return {
        f"{sheet.name}.tex": _latex(
            replace(sheet, table=sheet.table.drop(columns=[*sheet.shared], errors="ignore"))
        )
        for sheet in view_of(run).sheets(run)
    }


def _latex(sheet: Sheet) -> str:
    def line(cells: list[str]) -> str:
        texts = (re.sub(r"(?<![\w-])-(?=\d)", "$-$", cell.translate(_LATEX)) for cell in cells)
        return " & ".join(texts) + r" \\"

    headings, rows = sheet.cells()
    wordy = [max(map(len, column)) > WORDY for column in zip(headings, *rows, strict=True)]
    wrapped = f"p{{{0.6 / max(2, sum(wordy)):.2f}\\linewidth}}"
    columns = "".join(wrapped if wide else "r" if at else "l" for at, wide in enumerate(wordy))
    head = [f"\\begin{{tabular}}{{{columns}}}", r"\toprule", line(headings), r"\midrule"]
    foot = [r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *head, *map(line, rows), *foot])


def as_svg(run: StoredRun) -> dict[str, str]:
    chart, sketch = map(TEMPLATES.get_template, ("chart.svg", "sketch.svg"))
    return {
        f"{name}.svg": chart.render(chart=own, legend=_legend(own))
        if isinstance(own, Chart)
        else sketch.render(sketch=own)
        for name, own in figures_of(run).items()
    }


def _legend(chart: Chart) -> list[tuple[float, int, str, str]]:
    """Each entry's x, line, label and colour."""
    entries, x, line = [], 0.0, 0
    for label, colour in chart.legend.items():
        width = 28 + CHARACTER * len(label)
        x, line = (0.0, line + 1) if x and x + width > chart.width else (x, line)
        entries.append((round(x, 1), line, label, colour))
        x += width
    return entries
