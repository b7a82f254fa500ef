"""Keeping a resume from being stale: checking a run's dependencies, and storing them as it goes."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.execution.interface import Executor, cards_of
from optreward.kinds.interface import Experiment
from optreward.problems.interface import Reply, Runner
from optreward.runs import jobs
from optreward.runs.files import write_whole
from optreward.runs.folder import Folder
from optreward.usercode.comparison import Comparison
from optreward.usercode.dependencies import FILE, PULSE, Dependencies, UserCode
from optreward.usercode.folders import Scope
from optreward.usercode.job_logs import job_logs
from optreward.usercode.tracker import Tracker

PULSE_EVERY = 1.0  # seconds
MOST_NAMED = 5  # changes


def _dependencies_of(run: Path) -> Dependencies | None:
    """What its jobs wrote after their driver was gone is their output too."""
    stored = Dependencies.of_run(run)
    if stored and stored.periods and (trained := jobs.period(run)):
        stored.periods[-1][1] = max(stored.periods[-1][1], trained[1])
    return stored


def changes_since(run: Path, experiment: Experiment) -> str:
    """What has changed of all that a run's results depend on, as the end of a sentence."""
    code = experiment.user_code()
    earlier = _dependencies_of(run)
    if code is None or earlier is None:
        return ""
    return _changes(run, experiment, code, earlier)


def _changes(run: Path, experiment: Experiment, code: UserCode, earlier: Dependencies) -> str:
    run = run.resolve()
    changes = Comparison(earlier, code, _scope(experiment, code, earlier, run), run).changes()
    if len(changes) > MOST_NAMED:
        changes[MOST_NAMED:] = [f"{len(changes) - MOST_NAMED:,} more things changed"]
    return ", and ".join(changes)


def refuse_if_stale(run: Path | None, experiment: Experiment) -> None:
    """This is also where a user's code is first tried, before any folder is made."""
    code = experiment.user_code()
    if code is None or run is None or experiment.spec.same_results:
        return
    stored = experiment.stored_in(run)
    if not stored:
        return
    if earlier := _dependencies_of(run):
        changes = _changes(run, experiment, code, earlier)
    else:
        changes = f"its {FILE} was lost, so anything may have changed"
    if changes:
        raise InputError(
            f"--out {run} holds {stored} from before {changes}. Nothing was changed. If results "
            "stay the same, add --set same_results=true to keep them. Otherwise choose another "
            f"--out. {code.advice}".strip()
        )


def _scope(
    experiment: Experiment, code: UserCode, earlier: Dependencies | None, run: Path
) -> Scope:
    scope = Scope(code.home or _usual_home(experiment, earlier), code.ignored, {run})
    if earlier:
        scope.left_out.update(map(scope.path_of, earlier.outputs))
    if code.uses_folder:
        scope.left_out.update(job_logs(), _holders_of_the_spec(experiment))
        scope.left_out.difference_update(code.files)
    return scope


def _usual_home(experiment: Experiment, earlier: Dependencies | None) -> Path:
    """It stays the same when the run is resumed from another folder, or by its own spec."""
    if earlier and earlier.home and Path(earlier.home).is_dir():
        return Path(earlier.home)
    return experiment.spec.home.resolve()


def _holders_of_the_spec(experiment: Experiment) -> Iterator[Path]:
    """Its file, or the notebook from which it was given."""
    main = vars(sys.modules["__main__"])
    notebook = main.get("__session__") or main.get("__vsc_ipynb_file__")
    for file in (experiment.spec.file, notebook):
        if file:
            yield Path(os.path.realpath(file))


@contextmanager
def tracked(executor: Executor, folder: Folder, experiment: Experiment) -> Iterator[Executor]:
    code = experiment.user_code()
    if code is None:
        yield executor
        return
    run = folder.path.resolve()
    earlier = _dependencies_of(run)
    scope = _scope(experiment, code, earlier, run)
    if earlier and not experiment.stored_in(run):
        earlier = Dependencies(periods=earlier.periods)
    elif earlier and experiment.spec.same_results:
        earlier.elsewhere = {}
    began = _disks_time(run)
    since, _ = jobs.period(run) or (began, began)
    tracking = _Tracking(executor, run, Tracker(code, scope, earlier, began, since))
    try:
        yield tracking
    finally:
        tracking.close()


def _disks_time(run: Path) -> int:
    """Files' times come from the disk's clock, which on a shared disk is not ours."""
    (run / PULSE).touch()
    return (run / PULSE).stat().st_mtime_ns


class _Tracking:
    """An executor whose replies are handed on only once what they depend on has been stored."""

    def __init__(self, executor: Executor, run: Path, tracker: Tracker) -> None:
        self._executor = executor
        self._run = run
        self._tracker = tracker
        self._pulse()
        self._save()

    @property
    def workers(self) -> int:
        return self._executor.workers

    @property
    def cards(self) -> int:
        return cards_of(self._executor)

    @property
    def room(self) -> int:
        return self._executor.room

    def submit(self, problem: Runner, unit: Any, steps: int, ticket: Any) -> None:
        self._tracker.look()
        self._executor.submit(problem, unit, steps, (ticket, time.time_ns()))

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        replies = self._executor.collect(timeout)
        self._tracker.look()
        for (_, submitted), reply in replies:
            if reply.usage:
                self._tracker.note(reply.usage, submitted)
        if replies and not self._tracker.is_saved:
            self._save()
        if time.monotonic() > self._pulsed + PULSE_EVERY:
            self._pulse()
        return [(ticket, reply) for (ticket, _), reply in replies]

    def drop_pending(self) -> None:
        self._executor.drop_pending()

    def _pulse(self) -> None:
        self._pulsed = time.monotonic()
        write_whole(self._run / PULSE, str(_disks_time(self._run)), synced=False)

    def _save(self) -> None:
        write_whole(self._run / FILE, self._tracker.as_json())

    def close(self) -> None:
        """The workers end first, so that nothing which they write comes after the attempt's end."""
        self._executor.close()
        with suppress(OSError):  # The pulse then stands for the end.
            self._tracker.close(_disks_time(self._run))
            self._save()
            (self._run / PULSE).unlink()
