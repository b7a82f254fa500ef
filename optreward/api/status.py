"""`status`: how a run stands."""

from pathlib import Path
from typing import Any

from optreward.runs import StoredRun
from optreward.runs.records import read_record
from optreward.runs.status import status_of


def status(run: StoredRun | str | Path) -> dict[str, Any]:
    """How a run stands just now, whether it is going, stopped or finished. It changes nothing.

    The keys are `finished`, `confirmed`, `writing`, `stage`, `done` (a share), `seconds_left`,
    `updated`, `leaders`, `failed` and `failures`. `evolve` adds `worlds`, and `sweep` and
    `reproduce` add `runs`.
    """
    folder = run.folder if isinstance(run, StoredRun) else Path(run).expanduser()
    return status_of(folder, read_record(folder))
