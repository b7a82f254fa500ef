"""Runs that are already on disk."""

from pathlib import Path

from optreward.core.errors import RunError
from optreward.reports.pages import render
from optreward.runs import Run
from optreward.runs.files import write_whole


def load(folder: str | Path) -> Run:
    """Open a finished run."""
    return Run(folder)


def report(run: Run | str | Path) -> Path:
    """Write a run's report.html from its stored tables, and return the file's path."""
    run = run if isinstance(run, Run) else Run(run)
    path = run.folder / "report.html"
    try:
        write_whole(path, render(run))
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.", resumes=True) from error
    return path
