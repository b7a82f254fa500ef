"""Runs that are already on disk."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from optreward.core.errors import InputError, RunError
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
    with writing(path):
        write_whole(path, render(run))
    return path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.", resumes=True) from error


def refuse_to_replace(paths: Iterable[Path], force: bool) -> None:
    """For files at a place that the user named."""
    for path in paths:
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise InputError(f"{blocker} is a file, not a folder. Choose another --out.")
        if path.is_dir():
            raise InputError(f"{path} is a folder, not a file. Choose another --out.")
        if path.exists() and not force:
            raise InputError(f"{path} exists. Choose another --out, or replace it with --force.")
