"""`load` and `report`: runs that are already on disk."""

from pathlib import Path

from optreward.core.errors import InputError, RunError
from optreward.reports.faults import cause_of
from optreward.reports.pages import write_report
from optreward.runs import Run


def load(folder: str | Path) -> Run:
    """Open a finished run."""
    return Run(folder)


def report(run: Run | str | Path) -> Path:
    """Write a run's report.html from its stored tables, and return the file's path."""
    run = run if isinstance(run, Run) else Run(run)
    try:
        return write_report(run)
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(
            f"The report of {run.folder} could not be drawn. {cause_of(error)}"
        ) from error
