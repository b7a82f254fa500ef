"""A host is a fresh Python that has loaded a trainer's function. This is its worker's side.

Where a fork of it is as good as a fresh Python, it forks once for each lifetime. Elsewhere it lives
one lifetime itself, and the worker starts another. `lifetime.py` is its inside.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from optreward.core.errors import RunError
from optreward.processes import guardian
from optreward.processes.outputs import ending, last_lines
from optreward.processes.pipes import OutputPipe
from optreward.trainers.life import Life, TrainingOutcome
from optreward.trainers.logs import TrainingLog
from optreward.trainers.program import Lost, TrainerProgram, outcome_of_ending

SCRIPT = """\
import sys as _sys
if __name__ == "__main__":
    _sys.path[:] = {paths!a}
from optreward.trainers import lifetime as _lifetime
_lifetime.main(__name__, {pickled!a})
"""
"""The host's main module. `multiprocessing` runs it again in each Python that it starts."""

_SILENCE = (EOFError, OSError, pickle.UnpicklingError)


class Loaded(NamedTuple):
    """What a host says once it has loaded the function."""

    made: list[Path]
    forks: bool
    findings: Any


class Host:
    _loaded: Loaded

    def __init__(self, function: TrainerProgram, scratch: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._script = self._folder / "trainer.py"
        pickled = self._folder / "trainer.pickle"
        pickled.write_bytes(pickle.dumps(function))
        self._script.write_text(SCRIPT.format(paths=sys.path, pickled=str(pickled)))
        self._output = OutputPipe()
        self._process: Any = None

    def is_ready(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            return False
        return all(map(os.path.exists, self._loaded.made))

    def start(self) -> Any:
        """Gives the function's findings."""
        self._end()
        self._printed_by_loading = bytearray()
        with self._output.copied_to(self._printed_by_loading.extend):
            self._process = subprocess.Popen(
                [sys.executable, "-P", self._script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output.inlet,
                **guardian.APART,
            )
            try:
                answer = pickle.load(self._process.stdout)
            except _SILENCE:
                answer = None
        if answer is None:
            cause = ending(self._process.wait())
            printed = last_lines(bytes(self._printed_by_loading))
            answer = RunError(
                f"The trainer's process could not start: {cause}.\n{printed}", resumes=True
            )
        if isinstance(answer, Exception):
            self._end()
            raise answer
        self._loaded = Loaded(*answer)
        return self._loaded.findings

    def live(self, life: Life, log: TrainingLog) -> TrainingOutcome:
        """The outcome comes back in a file that is made for this lifetime alone."""
        descriptor, name = tempfile.mkstemp(dir=self._folder)
        os.close(descriptor)
        answer = Path(name)
        log.write(bytes(self._printed_by_loading))
        with self._output.copied_to(log.write):
            status = self._status_of(life, answer)
        try:
            content = answer.read_bytes()
            answer.unlink()
        except FileNotFoundError:
            raise Lost(f"its result could not be written in {self._folder}") from None
        try:
            outcome: TrainingOutcome = pickle.loads(content)
        except _SILENCE:
            return outcome_of_ending(status, log.tail())
        return outcome

    def _status_of(self, life: Life, answer: Path) -> int:
        """Run the lifetime, until all its processes have ended."""
        try:
            self._process.stdin.write(pickle.dumps((life, answer)))
            self._process.stdin.flush()
            if self._loaded.forks:
                return int(pickle.load(self._process.stdout))
        except _SILENCE:
            cause = ending(self._process.wait())
            self._end()
            raise Lost(cause) from None
        status: int = self._process.wait()
        guardian.outlast_descendants()
        return status

    def _end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process.stdout.close()
            with suppress(OSError):
                self._process.stdin.close()
            self._process = None
            guardian.outlast_descendants(0)
