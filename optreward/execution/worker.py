"""The inside of a worker process: it takes pickled requests on stdin, and answers on stdout."""

import faulthandler
import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, RunError
from optreward.core.problem import LOG, Job


def serve(scratch: Path) -> None:
    """A request is a problem to prepare, or a unit and its steps. Errors are sent back."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()  # So that a log shows where a crash happened.
    problem: Any = None
    while requests.peek(1):
        try:
            request = pickle.loads(pickle.load(requests))
            if isinstance(request, tuple):
                with _logged(request[0]):
                    answer = problem.run(*request)
            else:
                problem = request
                answer = problem.prepare(scratch) if hasattr(problem, "prepare") else None
        except (InputError, RunError) as error:
            answer = error
        except Exception:
            answer = RunError(f"A worker process failed.\n{traceback.format_exc()}")
        pickle.dump(answer, answers)
        answers.flush()


@contextmanager
def _logged(unit: Any) -> Iterator[None]:
    """Meanwhile a job's log takes all output, also that of compiled libraries."""
    if not isinstance(unit, Job):
        yield
        return
    usual = os.dup(2)
    with (unit.folder / LOG).open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    try:
        yield
    finally:
        for stream, buffered in ((1, sys.stdout), (2, sys.stderr)):
            with suppress(OSError, ValueError):
                buffered.flush()
            os.dup2(usual, stream)
        os.close(usual)
