"""`load` and `report`: runs that are already on disk."""

from pathlib import Path

from optreward.core.errors import InputError, RunError
from optreward.reports.faults import cause_of
from optreward.reports.pages import write_report
from optreward.reports.run import Run
from optreward.runs import StoredRun


def load(folder: str | Path) -> Run:
    """Open a run. One that is going or was stopped has `finished` false, and its `leaders`."""
    return Run(folder)


def report(run: StoredRun | str | Path) -> Path:
    """Write a run's report.html from its stored tables, and return the file's path."""
    if not (isinstance(run, StoredRun) and run.finished):
        run = Run(run.folder if isinstance(run, StoredRun) else run)
    page = run.folder / "report.html"
    if not run.finished and run.so_far["writing"] and page.is_file():
        return page  # Its driver keeps it current.
    try:
        return write_report(run)
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(
            f"The report of {run.folder} could not be drawn. {cause_of(error)}"
        ) from error
