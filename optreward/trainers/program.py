"""What functions and commands share: running one lifetime, whatever goes wrong in it."""

import os
import time
import traceback
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.core.problem import Job, Reply
from optreward.core.projects import Project
from optreward.trainers.life import Hopeless, Life, Outcome


class Program:
    """A runner whose units are jobs, each with a `Life` as its work."""

    project: Project
    identity: str
    """What tells it from another program in the same files."""
    definitions: dict[str, str] = {}
    """The hashes of what else it may use that is in no file, by name."""

    def prepare(self, scratch: Path) -> Any:
        self.scratch = scratch
        self.project.settle(scratch)
        os.chdir(self.project.here(self.project.home))

    def train(self, life: Life) -> Outcome:
        raise NotImplementedError

    def files_read(self, life: Life) -> dict[str, str]:
        return {}

    def run(self, unit: Job, steps: int) -> Reply:
        life, began = unit.work, time.monotonic()
        life.folder = unit.folder
        os.chdir(self.project.here(self.project.home))
        self.check()
        try:
            outcome = self.train(life)
        except Hopeless:
            outcome = Outcome(stopped=True)
        except BaseException as error:
            outcome = _failure(error)
        outcome.curve, outcome.read = life.thinned_curve(), self.files_read(life)
        outcome.seconds = time.monotonic() - began
        return Reply(life.steps, result=outcome)

    def check(self) -> None:
        """Stop the run, where going on would mix the results of different code."""


def users_traceback(error: BaseException) -> str:
    """Without our own frames at its top."""
    frames, own = error.__traceback__, str(Path(__file__).parent)
    while frames and frames.tb_frame.f_code.co_filename.startswith(own):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))[-20_000:].strip()


def _storable(text: str) -> str:
    """The name of a file may hold bytes that are no text."""
    return text.encode(errors="replace").decode()


def _failure(error: BaseException) -> Outcome:
    told, said = (_storable(text) for text in (users_traceback(error), str(error)))
    os.write(2, told.encode() + b"\n")
    if isinstance(error, InputError):
        return Outcome(failure=said, traceback=told, misused=True)
    cause = f"{type(error).__name__}: {said}".partition("\n")[0].rstrip(": ")[:300]
    return Outcome(failure=f"it raised {cause}", traceback=told)
