"""`load` and `report`: runs that are already on disk."""

from pathlib import Path

from optreward.core.errors import InputError, RunError
from optreward.reports.faults import cause_of
from optreward.reports.pages import write_report
from optreward.reports.run import Run
from optreward.runs import StoredRun


def load(folder: str | Path) -> Run:
    """Open a finished run."""
    return Run(folder)


def report(run: StoredRun | str | Path) -> Path:
    """Write a run's report.html from its stored tables, and return the file's path."""
    run = run if isinstance(run, StoredRun) else StoredRun(run)
    try:
        return write_report(run)
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(
            f"The report of {run.folder} could not be drawn. {cause_of(error)}"
        ) from error
