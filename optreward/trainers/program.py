"""What functions and commands share: running one lifetime, whatever goes wrong in it.

The worker that calls `Program.run` runs none of the user's code. Each lifetime is a process of its
own, and all that it started has ended before its outcome is given.
"""

import errno
import os
import socket
import tempfile
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, RunError
from optreward.interop.given_reward import FormulaReward
from optreward.problems.interface import LOG, Job, Reply
from optreward.processes import guardian
from optreward.processes.outputs import ending, printable
from optreward.trainers.event_files import EventFiles
from optreward.trainers.life import Hopeless, Life, TrainingOutcome
from optreward.trainers.logs import TrainingLog
from optreward.usercode.projects import Project

FULL_DISK = (errno.ENOSPC, errno.EDQUOT)
PROBE = 1 << 16  # bytes that a disk must take, not to be full


class Lost(Exception):
    """A process or a file of ours was lost, so nothing is known of the lifetime."""


class TrainerProgram:
    """A runner whose units are jobs, each with a `Life` as its work."""

    project: Project
    identity: str
    """What tells it from another program in the same files."""
    definitions: dict[str, str] = {}
    """The hashes of what else it may use that is in no file, by name."""
    packages: list[str] = []
    """The packages that it uses and no file of it imports."""
    terms: Sequence[str] = ()
    """The terms that a formula may read."""
    tags: Mapping[str, str] = {}
    """The TensorBoard tags from which fitness or measures are read, by their names."""

    @property
    def logs_fitness(self) -> bool:
        return "fitness" in self.tags

    def prepare(self, scratch: Path) -> Any:
        guardian.bury_descendants()  # They belong to the program that this worker had before.
        guardian.adopt_orphans()
        self.project.settle(scratch)
        os.chdir(self.project.here(self.project.home))

    def make_ready(self) -> None:
        """Before each lifetime, and outside its time limit."""

    def train(self, life: Life, log: TrainingLog) -> TrainingOutcome:
        """Start the lifetime's process, and return once it and all its descendants have ended."""
        raise NotImplementedError

    def run(self, unit: Job, steps: int) -> Reply:
        life = unit.work
        life.folder = unit.folder
        if isinstance(life.reward, FormulaReward):
            life.reward.known_terms = self.terms
        began = time.monotonic()
        try:
            with closing(TrainingLog(life.folder / LOG)) as log:
                outcome = self.train(life, log)
        except Lost as lost:
            return Reply(0, interrupted=str(lost))
        outcome.seconds = time.monotonic() - began
        if self.tags and not (outcome.failure or outcome.stopped):
            outcome = replace(self._with_what_it_logged(outcome, life), seconds=outcome.seconds)
        if outcome.failure:
            _stop_for_a_full_disk(outcome, life.folder)
        return Reply(life.steps, result=outcome)

    def _with_what_it_logged(self, outcome: TrainingOutcome, life: Life) -> TrainingOutcome:
        try:
            return EventFiles(life.folder, self.tags).completed(outcome, life)
        except InputError as error:
            return TrainingOutcome(failure=str(error), misused=True)


def _stop_for_a_full_disk(failed: TrainingOutcome, folder: Path) -> None:
    """That says nothing of the candidate. The disk may have room again, or be another one."""
    said = [cause for cause in map(os.strerror, FULL_DISK) if cause in failed.traceback]
    cause = said[0] if said else _why_unwritable(folder)
    if cause:
        raise RunError(
            f"A training could not write on {socket.gethostname()}: {cause}. That does not count "
            f"as its failure. Make room on the disk.\n{failed.traceback}",
            resumes=True,
        )


def _why_unwritable(folder: Path) -> str:
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(PROBE))
    except OSError as error:
        if error.errno in (*FULL_DISK, errno.EROFS, errno.EIO):
            return str(error.strerror)
    return ""


def users_traceback(error: BaseException) -> str:
    """Without our own frames at its top."""
    frames = error.__traceback__
    ours = str(Path(__file__).parent)
    while frames and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    return printable("".join(lines)[-20_000:].strip())


def outcome_of_error(error: BaseException) -> TrainingOutcome:
    if isinstance(error, Hopeless):
        return TrainingOutcome(stopped=True)
    told = users_traceback(error)
    try:
        said = printable(str(error))
    except Exception:
        said = ""
    if isinstance(error, InputError):
        return TrainingOutcome(failure=said, traceback=told, misused=True)
    cause = f"{type(error).__name__}: {said.lstrip()}".partition("\n")[0].rstrip(": ")[:300]
    return TrainingOutcome(failure=f"it raised {cause}", traceback=told)


def outcome_of_ending(status: int, printed: str) -> TrainingOutcome:
    """Of a process that ended with no result."""
    if -status in guardian.STOPPING_SIGNALS:
        time.sleep(guardian.GRACE)
    return TrainingOutcome(failure=ending(status), traceback=printed)
