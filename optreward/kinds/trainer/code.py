"""A trainer's program: finding its files, and trying it."""

import glob
import json
import sys
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, RunError, quote, refuse_past
from optreward.execution.worker_process import WorkerProcess
from optreward.kinds.trainer.settings import Trainer
from optreward.problems.interface import Needs
from optreward.trainers import event_files
from optreward.trainers.command import Command
from optreward.trainers.function import FromFile
from optreward.trainers.given import GivenFunction
from optreward.trainers.program import TrainerProgram
from optreward.usercode.dependencies import UserCode
from optreward.usercode.folders import is_run, walk
from optreward.usercode.projects import Project

MAX_FILES = 10_000

_ANY_FILE = "A command may read any file in its folder, so all of them count. "
_IGNORE = "Files that never matter go in trainer.ignore."


def program_of(
    trainer: Trainer, weighted: Collection[str], settings: Collection[str]
) -> TrainerProgram:
    """A function is loaded once on trial, in a process of its own. Nothing is trained."""
    if trainer.tensorboard:
        event_files.require_tensorboard()
    home = Path(trainer.folder)
    if not home.is_dir():
        raise InputError(f"trainer.folder: there is no folder {home}.")
    files = _files(trainer.files, home)
    if trainer.command:
        command = Command(trainer.command, weighted, settings, home, files)
        command.tags = trainer.tensorboard or {}
        return command
    kind = FromFile if isinstance(trainer.function, str) else GivenFunction
    function = kind(trainer.function, home, files)
    function.tags = trainer.tensorboard or {}
    loaded: set[Path] = set()

    def try_out() -> Any:
        with closing(WorkerProcess(Needs(trainer.cores, trainer.gpus))) as worker:
            try:
                findings = worker.prepare(function)
            except RunError as error:
                raise InputError(f"trainer.function cannot be loaded. {error}") from None
            usage = worker.usage()
        loaded.update(usage.read.keys() - usage.written)
        return findings

    function.complete(try_out)
    needed = [path for path in loaded if path.is_relative_to(home) or path.suffix == ".py"]
    function.project = Project(home, [*function.project.paths, *needed])
    return function


def _files(patterns: list[str], home: Path) -> list[Path]:
    """Those that `trainer.files` names, without what lies in runs or among Python's bytecode."""
    files = []
    for pattern in patterns:
        for path in _matches(pattern, home):
            for file in _files_at(path, home):
                files.append(file)
                refuse_past(MAX_FILES, len(files), "The files in trainer.files", "Name fewer.")
    return files


def _matches(pattern: str, home: Path) -> list[Path]:
    if (home / pattern).exists():
        return [home / pattern]
    names = glob.glob(pattern, root_dir=home, recursive=True)  # noqa: PTH207
    if not names:
        raise InputError(f"trainer.files: nothing in {home} matches {quote(pattern)}.")
    return [home / name for name in names]


def _files_at(path: Path, home: Path) -> Iterator[Path]:
    below_home = [place for place in (path, *path.parents) if home in place.parents]
    if any(map(_holds_outputs, below_home)):
        return
    if path.is_file():
        yield path
        return
    for _, files in walk(path, lambda inner: not (inner.is_symlink() or _holds_outputs(inner))):
        yield from files


def _holds_outputs(folder: Path) -> bool:
    return folder.name == "__pycache__" or is_run(folder)


def user_code_of(program: TrainerProgram, trainer: Trainer) -> UserCode:
    home = program.project.home
    files = program.project.paths
    if isinstance(program, Command):  # The files that its arguments name may be its outputs.
        files = _files(trainer.files, home)
        if program.executable.parent != Path(sys.executable).parent:
            files.append(program.executable)
    identity = program.identity
    if trainer.tensorboard:
        identity += json.dumps(trainer.tensorboard, sort_keys=True)
    return UserCode(
        home=home,
        files=files,
        definitions={"the trainer": identity, **program.definitions},
        imports=program.packages,
        uses_folder=True,
        unseen=isinstance(program, Command),
        ignored=trainer.ignore,
        advice=_ANY_FILE + _IGNORE if trainer.command else _IGNORE,
    )
