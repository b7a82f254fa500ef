"""A trainer that is a program in any language. No shell ever sees its arguments."""

import itertools
import json
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, RunError, quote, suggest
from optreward.processes import guardian
from optreward.processes.pipes import OutputPipe
from optreward.trainers.life import Life, TrainingOutcome
from optreward.trainers.logs import TrainingLog
from optreward.trainers.printed import Printed
from optreward.trainers.program import TrainerProgram, outcome_of_ending, outcome_of_error
from optreward.usercode import projects
from optreward.usercode.modules import is_installed
from optreward.usercode.projects import Project

ERRORS = "errors.log"
OF_LIFE = ("seed", "steps", "folder", "formula")
"""The placeholders besides terms and learner settings, which hide any of the same name."""


def _placeholders(names: Iterable[str]) -> re.Pattern[str]:
    """`{name}`, `{name:format}` for a known name, or `{{name}}`. Other braces are plain text."""
    known = "|".join(map(re.escape, names))
    word = r"[^\W\d][\w.-]*"
    return re.compile(
        rf"\{{\{{(?P<kept>{known}|{word})\}}\}}|\{{(?P<name>{known})(?::(?P<format>[^{{}}]*))?\}}"
        rf"|\{{(?P<unknown>{word})\}}"
    )


def has_placeholder(words: Sequence[str], name: str) -> bool:
    return any(match["name"] for word in words for match in _placeholders([name]).finditer(word))


def check_placeholders(words: Sequence[str], names: Collection[str]) -> set[str]:
    """Gives those that the command uses."""
    known = [*names, *OF_LIFE]
    found = [match for word in words for match in _placeholders(known).finditer(word)]
    for match in found:
        if unknown := match["unknown"]:
            raise InputError(
                f"trainer.command: the placeholder {match[0]} names no term or learner setting. "
                f"{suggest(unknown, known)} For that text itself, write {{{match[0]}}}."
            )
    return {match["name"] for match in found}


class Command(TrainerProgram):
    def __init__(
        self, words: Sequence[str], names: Collection[str], home: Path, files: Iterable[Path]
    ) -> None:
        """`names` are the terms, constants and learner settings that it may be told."""
        self.words = list(words)
        self.names = list(names)
        self.identity = json.dumps(words)
        by_name = not os.path.dirname(words[0])  # noqa: PTH120
        program = shutil.which(words[0] if by_name else str(home / words[0]))
        if not program:
            mend = "Give each argument as an item of its own." if " " in words[0] else ""
            if by_name and os.path.isfile(home / words[0]):  # noqa: PTH113
                mend = f"For the file in {home}, write ./{words[0]}."
            raise InputError(
                f"trainer.command: there is no program {quote(words[0])}, or it may not be "
                f"executed. {mend}".strip()
            )
        if os.name == "nt" and Path(program).suffix.lower() in (".bat", ".cmd"):
            raise InputError(
                f"trainer.command: Windows would hand {quote(words[0])} and its arguments to a "
                "shell. Name the program that it starts instead."
            )
        used = check_placeholders(words, names)
        expected = ["seed"] if "formula" in used else [*names, "seed"]
        unused = [f"{{{name}}}" for name in expected if name not in used]
        if unused:
            logging.getLogger(__name__).warning(
                "trainer.command has no %s, so the trainer is not told that.", " or ".join(unused)
            )
        self.executable = Path(os.path.abspath(program))  # noqa: PTH100
        in_a_venv = (self.executable.parent.parent / "pyvenv.cfg").exists()
        scripts = list(_named_files(words[1:], home))
        if self.executable.is_relative_to(home) and not in_a_venv:
            scripts.append(self.executable)
        folders = [home, *(script.parent for script in scripts)]
        self.project = Project(home, projects.with_imports([*scripts, *files], folders))

    def _filled(self, life: Life) -> list[str]:
        values = dict.fromkeys(self.names, 0.0)  # A control's formula lacks the constants.
        values |= {**life.reward, **life.learner}

        def text(match: re.Match[str]) -> str:
            if match["kept"]:
                return f"{{{match['kept']}}}"
            name = match["name"]
            value = values[name] if name in values else getattr(life, name)
            if match["format"]:
                try:
                    return format(value, match["format"])
                except (TypeError, ValueError) as error:
                    raise InputError(f"trainer.command: {match[0]} is wrong: {error}.") from None
            return _as_argument(value)

        here = [str(self.project.here(Path(w))) if os.path.isabs(w) else w for w in self.words]  # noqa: PTH117
        return [_placeholders([*values, *OF_LIFE]).sub(text, word) for word in here]

    def train(self, life: Life, log: TrainingLog) -> TrainingOutcome:
        try:
            words = self._filled(life)
        except InputError as error:
            return outcome_of_error(error)
        with (
            closing(TrainingLog(life.folder / ERRORS)) as errors,
            closing(OutputPipe()) as stdout,
            closing(OutputPipe()) as stderr,
        ):
            process = _start(words, stdout, stderr)
            printed = Printed(life)

            def follow(output: bytes) -> None:
                log.write(output)
                if not printed.add(output):
                    guardian.kill_descendants()

            with stdout.copied_to(follow), stderr.copied_to(errors.write):
                status = process.wait()
                guardian.outlast_descendants()
        if status and not printed.cut_short:
            outcome = outcome_of_ending(status, errors.tail() or log.tail())
        else:
            outcome = printed.outcome()
        outcome.curve = life.thinned_curve()
        return outcome


def _as_argument(value: Any) -> str:
    if isinstance(value, str | Path):
        return str(value)
    if not isinstance(value, float):
        return json.dumps(value)
    # Without an exponent, since argparse takes -3e-05 for a flag, and YAML takes it for text.
    digits = format(Decimal(json.dumps(value)), "f")
    return digits if "." in digits else f"{digits}.0"


def _start(words: list[str], stdout: OutputPipe, stderr: OutputPipe) -> "subprocess.Popen[bytes]":
    """In a process group of its own, which a script may signal as a whole."""
    try:
        return subprocess.Popen(words, stdout=stdout.inlet, stderr=stderr.inlet, **guardian.APART)
    except (OSError, ValueError) as error:
        raise RunError(f"trainer.command could not be started: {error}.", resumes=True) from None


def _named_files(arguments: Sequence[str], home: Path) -> Iterator[Path]:
    """Any of them may be needed on a machine that lacks it."""
    pieces = [piece for word in arguments if " " in word for piece in word.split()]
    for before, word in itertools.pairwise(["", *arguments, *pieces]):
        if before == "-m":
            yield from projects.imported([f"{word}.__main__"], home)
        path = os.path.normpath(home / word.rpartition("=")[2])
        if os.path.isfile(path) and not is_installed(Path(path)):  # noqa: PTH113
            yield Path(path)
