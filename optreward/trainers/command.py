"""A trainer that is a program in any language. No shell ever sees its arguments."""

import itertools
import json
import logging
import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from optreward.core.errors import InputError, RunError, quote
from optreward.processes import guardian
from optreward.processes.pipes import OutputPipe
from optreward.trainers.event_files import EventFiles
from optreward.trainers.life import Hopeless, Life, TrainingOutcome
from optreward.trainers.logs import TrainingLog
from optreward.trainers.placeholders import OF_LIFE, filled, has_placeholder, told_names
from optreward.trainers.printed import Printed
from optreward.trainers.program import TrainerProgram, outcome_of_ending, outcome_of_error
from optreward.usercode import projects
from optreward.usercode.modules import is_installed
from optreward.usercode.projects import Project

ERRORS = "errors.log"
POLL = 2.0  # seconds between looks at a curve that may prove hopeless


class Command(TrainerProgram):
    def __init__(
        self,
        words: Sequence[str],
        weighted: Collection[str],
        settings: Collection[str],
        home: Path,
        files: Iterable[Path],
    ) -> None:
        """It may be told the `weighted` terms or constants, and the learner's `settings`."""
        self.words = list(words)
        self.weighted = list(weighted)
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
        used = told_names(words, weighted, settings)
        expected = ["seed"] if "formula" in used else [*weighted, *settings, "seed"]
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
        reward = dict.fromkeys(self.weighted, 0.0)  # A control's formula lacks the constants.
        reward |= life.reward
        of_life = {
            name: getattr(life, name) for name in OF_LIFE if has_placeholder(self.words, name)
        }
        here = [str(self.project.here(Path(w))) if os.path.isabs(w) else w for w in self.words]  # noqa: PTH117
        return filled(here, reward, life.learner, of_life)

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
                if not self.logs_fitness and not printed.add(output):
                    guardian.kill_descendants()

            with stdout.copied_to(follow), stderr.copied_to(errors.write):
                is_hopeless = self.logs_fitness and self._proves_hopeless(process, life)
                status = process.wait()
                guardian.outlast_descendants()
        if is_hopeless:
            outcome = TrainingOutcome(stopped=True)
        elif status and not printed.cut_short:
            outcome = outcome_of_ending(status, errors.tail() or log.tail())
        elif self.logs_fitness:
            outcome = TrainingOutcome()
        else:
            outcome = printed.outcome()
        outcome.curve = life.thinned_curve()
        return outcome

    def _proves_hopeless(self, process: "subprocess.Popen[bytes]", life: Life) -> bool:
        """Follow its logged curve while there is a bar to clear, and end it if it does not.

        The verdict is the same however soon the points are seen, even after it has ended.
        """
        events = EventFiles(life.folder, self.tags)
        while life.bar.steps:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL)
            has_ended = process.returncode is not None
            try:
                events.report_to(life)
            except Hopeless:
                guardian.kill_descendants()
                return True
            except InputError:  # It is raised again when the result is read.
                break
            if has_ended:
                break
        return False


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
