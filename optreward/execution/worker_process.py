"""A worker process as its owner sees it. It may crash, or be killed, without harm to the owner."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from optreward.core.errors import RunError
from optreward.execution.gpus import NO_GPUS, VISIBLE
from optreward.execution.worker import MAKE_READY
from optreward.problems.interface import Job, Needs, Reply, Runner
from optreward.processes import guardian
from optreward.processes.outputs import ending, tail
from optreward.usercode.journal import Journal, Usage

THREAD_LIMITS = [
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")),
    *("VECLIB_MAXIMUM_THREADS", "TF_NUM_INTRAOP_THREADS"),
]
"""The variables that BLAS, torch and their like obey."""

_START = (
    "import pathlib, sys; scratch, *sys.path[:] = sys.argv[1:]; "
    "from optreward.execution.worker import serve; serve(pathlib.Path(scratch))"
)


class _Lost(Exception):
    pass


class _TimedOut(Exception):
    pass


class WorkerProcess:
    """A worker for one thread, which starts when first needed and again after each death."""

    def __init__(self, needs: Needs, environment: Mapping[str, str] = os.environ) -> None:
        self.needs = needs
        self._environment = {
            "PYTHONHASHSEED": "0",
            **environment,
            **dict.fromkeys(THREAD_LIMITS, str(needs.cores)),
            "PYTHONUNBUFFERED": "1",
        }
        if needs.gpus == 0:
            self._environment[VISIBLE] = NO_GPUS
        self._process: Any = None
        self._scratch = ""
        self._journal: Any = None
        self._problem: Runner | None = None
        self._reader = ThreadPoolExecutor(1, "optreward-worker")
        self._closed = threading.Event()
        self._lock = threading.Lock()

    def prepare(self, problem: Runner) -> Any:
        """Hand it the problem that it is to run, and give what that one's `prepare` gave."""
        if self._process is None or self._process.poll() is not None:
            self._start()
        try:
            answer = self._ask(problem, None)
        except _Lost as lost:
            said = tail(self._output)
            raise RunError(f"A worker could not start: {lost}.\n{said}", resumes=True) from None
        self._problem = problem
        return answer

    def run(self, problem: Runner, unit: Any, steps: int) -> Reply:
        if problem is not self._problem or self._process.poll() is not None:
            self.prepare(problem)
        try:
            if isinstance(unit, Job):
                self._ask(MAKE_READY, None)
            reply: Reply = self._ask((unit, steps), self.needs.timeout)
        except _TimedOut:
            reply = Reply(0, lost=f"it ran past the time limit of {self.needs.timeout:g} s")
        except _Lost as lost:
            if not isinstance(unit, Job):
                raise RunError(f"A worker was lost: {lost}.", resumes=True) from None
            reply = Reply(0, interrupted=str(lost))
        private = [unit.folder] if isinstance(unit, Job) else []
        return replace(reply, usage=self.usage(private))

    def usage(self, private: Collection[Path] = ()) -> Usage:
        """What it has done with files since the last call, but for those in `private` folders."""
        usage: Usage = self._journal.taken(private)
        return usage

    def close(self) -> None:
        """End it and all that it started. Any thread may call this."""
        with self._lock:
            self._closed.set()
            self._end()

    def _start(self) -> None:
        with self._lock:
            self._end()
            if self._closed.is_set():
                raise RunError("The run has stopped.")
            scratch = tempfile.mkdtemp(prefix="optreward-")
            self._scratch = scratch
            if self._journal:
                self._journal.close()
            self._journal = Journal(Path(scratch))
            self._output = tempfile.TemporaryFile()  # noqa: SIM115 - what it prints
            python = [sys.executable, "-P"]
            paths = map(os.path.abspath, sys.path)
            watched = [*python, guardian.__file__, str(os.getpid()), scratch]
            self._process = subprocess.Popen(
                [*watched, *python, "-c", _START, scratch, *paths],
                env=self._environment | self._journal.environment(self._environment),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                **guardian.APART,
            )

    def _end(self) -> None:
        self._problem = None
        while self._process and self._process.poll() is None:
            guardian.kill_descendants(self._process.pid)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.1)
        if self._scratch:  # In a venv on Windows, the guardian is itself such a descendant.
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch = ""

    def _exchange(self, request: bytes) -> Any:
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def _ask(self, request: Any, timeout: float | None) -> Any:
        began = time.monotonic()
        asked = self._reader.submit(self._exchange, pickle.dumps(request))
        while not wait([asked], 0.05).done:  # Ray can cancel a task only between waits.
            if timeout is not None and time.monotonic() - began > timeout:
                self._end()
                raise _TimedOut
        try:
            answer = asked.result()
        except (EOFError, OSError, pickle.UnpicklingError):
            raise _Lost(self._cause_of_death()) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        signalled = status - guardian.SIGNALLED if os.name != "nt" else 0
        if signalled in guardian.STOPPING_SIGNALS:
            self._closed.wait(guardian.GRACE)
        if self._closed.is_set():
            raise RunError("The run has stopped.")
        return ending(-signalled if signalled > 0 else status)
