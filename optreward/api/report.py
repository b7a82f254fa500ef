"""`load` and `report`: runs that are already on disk."""

from pathlib import Path

from optreward.reports.pages import write_report
from optreward.runs import Run


def load(folder: str | Path) -> Run:
    """Open a finished run."""
    return Run(folder)


def report(run: Run | str | Path) -> Path:
    """Write a run's report.html from its stored tables, and return the file's path."""
    return write_report(run if isinstance(run, Run) else Run(run))
