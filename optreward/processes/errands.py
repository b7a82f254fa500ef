"""Calling one function in a Python of its own, which may be set up otherwise, or may crash."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import cloudpickle

from optreward.core.errors import RunError
from optreward.processes.pipes import private_channel

T = TypeVar("T")

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def in_another_process(what: str, call: Callable[[], T], environment: Mapping[str, str] = {}) -> T:
    """`what` names the work in an error. `environment` is added to this process's."""
    done = subprocess.run(
        [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
        input=cloudpickle.dumps(call),
        env={**os.environ, **environment},
        capture_output=True,
    )
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RunError(f"{what} failed: {last_words}")
    answer: T = pickle.loads(done.stdout)
    return answer


def serve() -> None:
    requests, answers = private_channel()
    call: Callable[[], Any] = pickle.load(requests)
    pickle.dump(call(), answers)
    answers.flush()
