"""A trainer that is a program in any language. No shell ever sees its arguments."""

import itertools
import json
import logging
import math
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from optreward.core import projects
from optreward.core.errors import InputError, quote, suggest
from optreward.core.outputs import ending, tail
from optreward.core.problem import LOG
from optreward.core.projects import Project
from optreward.trainers.life import Life, Outcome, outcome_of
from optreward.trainers.program import Program

ERRORS = "errors.log"
OWN = ("seed", "steps", "folder")
"""The placeholders besides terms and learner settings."""

CODE = {
    *(".py", ".r", ".jl", ".sh", ".js", ".mjs", ".ts", ".m", ".lua", ".rb", ".pl", ".jar"),
    *(".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin"),
}
"""An argument that names such a file is part of the program. Others may be its output."""
_OUTPUT = re.compile(r"out|log|save|result|metric|^-o$|>")

MAX_LINE = 1_000_000


def _placeholders(names: Iterable[str]) -> re.Pattern[str]:
    """`{name}`, `{name:format}` for a known name, or `{{name}}`. Other braces are plain text."""
    known, word = "|".join(map(re.escape, names)), r"[^\W\d][\w.-]*"
    return re.compile(
        rf"\{{\{{(?P<kept>{known}|{word})\}}\}}|\{{(?P<name>{known})(?::(?P<format>[^{{}}]*))?\}}"
        rf"|\{{(?P<unknown>{word})\}}"
    )


def check_placeholders(words: Sequence[str], names: Collection[str]) -> set[str]:
    """Gives those that the command uses."""
    found = [match for word in words for match in _placeholders([*names, *OWN]).finditer(word)]
    for match in found:
        if unknown := match["unknown"]:
            raise InputError(
                f"trainer.command: the placeholder {match[0]} names no term or learner setting. "
                f"{suggest(unknown, [*names, *OWN])} For that text itself, write {{{match[0]}}}."
            )
    return {match["name"] for match in found}


class Command(Program):
    def __init__(
        self, words: Sequence[str], names: Collection[str], home: Path, files: Iterable[Path]
    ) -> None:
        self.words, self.identity = list(words), json.dumps(words)
        by_name = not os.path.dirname(words[0])  # noqa: PTH120
        if not (program := shutil.which(words[0] if by_name else str(home / words[0]))):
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
        if unused := [f"{{{name}}}" for name in (*names, "seed") if name not in used]:
            logging.getLogger(__name__).warning(
                "trainer.command has no %s, so the trainer is not told that.", " or ".join(unused)
            )
        own = Path(os.path.normpath(program))
        installed = not own.is_relative_to(home) or (own.parent.parent / "pyvenv.cfg").exists()
        scripts = [*_scripts(words, home), *([] if installed else [own])]
        folders = [home, *(script.parent for script in scripts)]
        self.project = Project(home, projects.with_imports([*scripts, *files], folders))

    def check(self) -> None:
        self.project.settle(self.scratch)

    def _filled(self, life: Life) -> list[str]:
        values = {**{name: getattr(life, name) for name in OWN}, **life.reward, **life.learner}

        def text(match: re.Match[str]) -> str:
            if match["kept"]:
                return f"{{{match['kept']}}}"
            value = values[match["name"]]
            if match["format"]:
                try:
                    return format(value, match["format"])
                except (TypeError, ValueError) as error:
                    raise InputError(f"trainer.command: {match[0]} is wrong: {error}.") from None
            return str(value) if isinstance(value, str | Path) else json.dumps(value)

        here = [str(self.project.here(Path(w))) if os.path.isabs(w) else w for w in self.words]  # noqa: PTH117
        return [_placeholders(values).sub(text, word) for word in here]

    def train(self, life: Life) -> Outcome:
        with (
            (life.folder / LOG).open("ab") as output,
            (life.folder / LOG).open("rb") as printed,
            (life.folder / ERRORS).open("a+b") as errors,
        ):
            process = subprocess.Popen(self._filled(life), stdout=output, stderr=errors)
            try:
                last = _follow(process, printed, life)
            finally:
                _kill(process)
            if process.returncode:
                return Outcome(
                    failure=ending(process.returncode), traceback=tail(errors) or tail(printed)
                )
        with suppress(ValueError):
            return outcome_of(float(last))
        if not isinstance(result := _json(last), dict):
            raise InputError(
                f"The last line that the trainer printed is {quote(last)}, which is not a number. "
                'It should be the fitness, or JSON such as {"fitness": 1.5}.'
            )
        return outcome_of({key: math.nan if x is None else x for key, x in result.items()})


def _scripts(words: Sequence[str], home: Path) -> Iterator[Path]:
    pieces = [piece for word in words for piece in (word.split() if " " in word else ())]
    for before, word in itertools.pairwise(["", *words, *pieces]):
        flag = word.partition("=")[0] if "=" in word else before
        if flag.startswith(("-", ">")) and _OUTPUT.search(flag) and not word.endswith(".py"):
            continue
        if before == "-m":
            yield from projects.imported([f"{word}.__main__"], home)
        path = os.path.normpath(home / word.rpartition("=")[2])
        if Path(path).suffix.lower() in CODE and os.path.isfile(path):  # noqa: PTH113
            yield Path(path)


def _json(line: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(line)


def _follow(process: "subprocess.Popen[bytes]", printed: IO[bytes], life: Life) -> str:
    """Report its curve as it prints that, and give its last line."""
    last, pending, ended = "", b"", False
    while not ended:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
        ended = process.returncode is not None
        while (more := printed.read(MAX_LINE)) or (ended and pending):
            *lines, pending = re.split(b"[\r\n]", pending[-MAX_LINE:] + (more or b"\n"))
            for line in filter(None, map(bytes.strip, lines)):
                last = line.decode("utf-8-sig", errors="replace")
                point = _json(last) if last.startswith("{") else None
                if isinstance(point, Mapping) and {"step", "fitness"} <= point.keys():
                    fitness = math.nan if point["fitness"] is None else point["fitness"]
                    life.report(point["step"], fitness)
    return last


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
        process.wait()
