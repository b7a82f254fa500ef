"""The inside of a worker process: it takes pickled requests on stdin, and answers on stdout."""

import faulthandler
import pickle
import traceback
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, RunError
from optreward.processes.pipes import private_channel

MAKE_READY = "make ready"


def serve(scratch: Path) -> None:
    """A request is a problem to prepare, `MAKE_READY`, or a unit and its steps.

    Errors are sent back.
    """
    requests, answers = private_channel()
    faulthandler.enable()  # So that its owner can show where a crash happened.
    problem: Any = None
    while requests.peek(1):
        try:
            request = pickle.loads(pickle.load(requests))
            if isinstance(request, tuple):
                answer = problem.run(*request)
            elif isinstance(request, str):
                answer = problem.make_ready()
            else:
                problem = request
                answer = problem.prepare(scratch) if hasattr(problem, "prepare") else None
        except (InputError, RunError) as error:
            answer = error
        except OSError as error:
            answer = RunError(f"A worker process cannot go on: {error}.", resumes=True)
        except Exception:
            answer = RunError(f"A worker process failed.\n{traceback.format_exc()}")
        pickle.dump(answer, answers)
        answers.flush()
