"""`finish`: end a search's choosing where it stands, and confirm its leader."""

import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from optreward.api.search import searched
from optreward.core.errors import InputError
from optreward.execution.ending import NoLeader
from optreward.kinds.registry import resolve
from optreward.kinds.search_defaults import for_search
from optreward.reports.run import Run
from optreward.runs import StoredRun, finishing, status
from optreward.runs.records import is_trained_by_hand, read_record
from optreward.runs.requests import in_turn
from optreward.runs.trainings import stored
from optreward.spec.reader import dotted
from optreward.workflows.lifecycle import Options

LOOK = 0.25  # seconds between looks at a run that another process is finishing

_INSTEAD = {
    "evolve": "To end its worlds sooner, repeat its command with a lower evolution.steps.",
    "sweep": "Name one of its subfolders, or repeat it with fewer values.",
}


def finish(
    run: StoredRun | str | Path,
    *,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Run:
    """Stop choosing, confirm the leader on fresh lifetimes, and write the usual report.

    If the search is going, its own workers do that, and this waits for them. If it is trained by
    hand, `ask` then gives the trainings that confirm. Repeating the search goes on choosing.

    Args:
        run: a search's folder.
        settings: any code that the run's spec.toml cannot give, as `{"trainer.function": train}`.
        workers, ray, progress: as for `search`.
    """
    folder = run.folder if isinstance(run, StoredRun) else Path(run).expanduser()
    options = Options(folder, workers, ray, progress, finishing=True)
    record = read_record(folder)
    if status.is_finished(folder):
        return Run(folder)
    if record["command"] != "search":
        instead = _INSTEAD.get(record["command"], "Repeat its command to resume it.")
        raise InputError(
            f"finish is for a search, and {folder} is of {record['command']}. {instead}"
        )
    if is_trained_by_hand(record):
        _ask_by_hand(folder)
        return Run(folder)
    if status.is_writing(folder):
        _wait_for_its_driver(folder, record, progress)
        if status.is_finished(folder):
            return Run(folder)
    settings = dotted(settings)
    if missing := [key for key in record.get("python_only") or () if key not in settings]:
        raise InputError(
            f"This run was given its {' and '.join(missing)} in Python, which its folder cannot "
            f"hold. Call optreward.finish with settings={{{missing[0]!r}: ...}}."
        )
    experiment = for_search(resolve(folder / "spec.toml", settings))
    if not experiment.stored_in(folder):
        raise NoLeader
    return searched(experiment.changed(replace(experiment.spec, title=record["title"])), options)


def _ask_by_hand(folder: Path) -> None:
    with in_turn(folder):
        record = read_record(folder)
        told = stored(folder)
        if all(each["failure"] for each in told):
            raise NoLeader
        if not finishing.request(folder, record):
            finishing.ask(folder, record, results=told[-1]["number"] + 1)


def _wait_for_its_driver(folder: Path, record: dict[str, Any], progress: bool) -> None:
    finishing.ask(folder, record)
    if progress:
        print(
            "The search is going, and has been asked to confirm its leader. It does so even if "
            "you stop waiting here.",
            file=sys.stderr,
        )
    while status.is_writing(folder):
        time.sleep(LOOK)
