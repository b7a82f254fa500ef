"""A trainer's program: finding its files, trying it, and noticing that it has changed."""

import glob
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from optreward.core import projects
from optreward.core.errors import InputError, RunError, quote, refuse_past
from optreward.core.problem import Needs
from optreward.core.projects import Project
from optreward.execution.worker_process import WorkerProcess
from optreward.kinds.trainer.settings import Trainer
from optreward.runs.trainings import stored
from optreward.trainers.command import Command
from optreward.trainers.function import FromFile, Given
from optreward.trainers.program import Program

MAX_FILES = 10_000


def program_of(trainer: Trainer, names: Collection[str]) -> Program:
    """A function is loaded once on trial, in a process of its own. Nothing is trained."""
    if not (home := Path(trainer.folder)).is_dir():
        raise InputError(f"trainer.folder: there is no folder {home}.")
    files = list(_files(trainer.files, home))
    if trainer.command:
        return Command(trainer.command, names, home, files)
    kind = FromFile if isinstance(trainer.function, str) else Given
    function = kind(trainer.function, home, files)
    with closing(WorkerProcess(Needs(trainer.cores, trainer.gpus))) as worker:
        try:
            used = worker.prepare(function)
        except RunError as error:
            raise InputError(f"trainer.function cannot be loaded. {error}") from None
    known = [home / name for name in function.project.hashes]
    function.project, function.on_trial = Project(home, [*known, *used]), False
    return function


def _files(patterns: list[str], home: Path) -> Iterator[Path]:
    count = 0
    for pattern in patterns:
        names = [pattern] if (home / pattern).exists() else []
        names = names or glob.glob(pattern, root_dir=home, recursive=True)  # noqa: PTH207
        if not names:
            raise InputError(f"trainer.files: nothing in {home} matches {quote(pattern)}.")
        for name in names:
            for path in (home / name).rglob("*") if (home / name).is_dir() else [home / name]:
                if path.is_file() and not _is_output(path, home):
                    count += 1
                    refuse_past(MAX_FILES, count, "The files in trainer.files", "Name fewer.")
                    yield path


def _is_output(path: Path, home: Path) -> bool:
    """Whether it lies in a run's folder, or among Python's bytecode."""
    folders = [folder for folder in path.parents if folder.is_relative_to(home) and folder != home]
    return any(each.name == "__pycache__" or (each / "run.json").is_file() for each in folders)


def state_of(program: Program, run: Path | None) -> dict[str, Any]:
    """The program as it is now, with the files that a run's lifetimes were seen to read."""
    home = program.project.home
    read = {home / name for record in (stored(run) if run else ()) for name in record["read"]}
    files = projects.hashes(read, home) | program.project.hashes | program.definitions
    return {"program": program.identity, "files": files}


def check_unchanged(program: Program, run: Path, before: Mapping[str, Any]) -> None:
    """`before` is the state at the start of the last attempt."""
    if not (records := [record for record in stored(run) if not record["failure"]]):
        return
    now = state_of(program, run)
    then = {name: own for record in records for name, own in record["read"].items()}
    then |= before.get("files", {})
    changed = [name for name, own in now["files"].items() if then.get(name, own) != own]
    if changed or before.get("program") != now["program"]:
        raise InputError(
            f"--out {run} holds {len(records):,} lifetime(s) that were trained before "
            f"{changed[0] if changed else 'the trainer'} changed. Nothing was touched. If the edit "
            "does not change results, add --set trainer.same_results=true to keep them. Otherwise "
            "choose another --out."
        )
