"""The inside of a host, and of the process in which a trainer's function lives one lifetime."""

import errno
import faulthandler
import os
import pickle
import sys
import time
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

from optreward.core.errors import InputError, RunError
from optreward.processes import guardian
from optreward.processes.pipes import private_channel
from optreward.trainers.fork_exit import Ending
from optreward.trainers.forks import Origin
from optreward.trainers.function import TrainerFunction
from optreward.trainers.host import Loaded
from optreward.trainers.imports import warm_up_libraries
from optreward.trainers.life import Life
from optreward.trainers.program import outcome_of_error

LEAST_TIME_TO_END = 10.0
"""Seconds for a lifetime's threads and exit handlers, or as long as it took if that is more."""


def main(module: str, pickled: str) -> None:
    function: TrainerFunction = pickle.loads(Path(pickled).read_bytes())
    if module != "__main__":  # A child of a lifetime gets what the top of a script would do.
        sys.modules["__main__"] = sys.modules[module]  # As multiprocessing will do next.
        function.load_here()
        return
    requests, answers = private_channel()
    faulthandler.enable()  # So that a log shows where a crash happened.
    guardian.adopt_orphans()
    origin = Origin()
    try:
        function.load_here()
    except (InputError, RunError) as error:
        _send(error, answers)
        return
    forks = origin.can_fork(function.loaded)
    if forks:
        warm_up_libraries()
        forks = origin.can_fork()
    loaded = Loaded(origin.made_by_loading(), forks, function.findings())
    if forks:
        ending = Ending()
        _send(loaded, answers)
        _fork_for_each(function, requests, answers, ending)
        return
    guardian.adopt_orphans(False)
    _send(loaded, answers)
    life, answer = pickle.load(requests)
    requests.close()
    answers.close()
    _live(function, life, answer)


def _fork_for_each(
    function: TrainerFunction, requests: BufferedReader, answers: BinaryIO, ending: Ending
) -> None:
    while requests.peek(1):
        life, answer = pickle.load(requests)
        child = os.fork()
        if child == 0:
            os.setsid()  # So that it may signal its whole group.
            _live(function, life, answer)
            ending.end()
        status = _status_of(child)
        guardian.outlast_descendants()
        _send(status, answers)


def _send(answer: Any, answers: BinaryIO) -> None:
    answers.write(pickle.dumps(answer))
    answers.flush()


def _status_of(child: int) -> int:
    """Meanwhile the orphans that end are cleared away."""
    while True:
        ended, status = os.wait()
        if ended == child:
            return os.waitstatus_to_exitcode(status)


def _live(function: TrainerFunction, life: Life, answer: Path) -> None:
    """Here a lifetime's process begins."""
    process = os.getpid()
    began = time.monotonic()
    try:
        outcome = function.call(life)
    except BaseException as error:
        if os.getpid() != process:  # A fork that the trainer made ends as it would in a script.
            raise
        outcome = outcome_of_error(error)
    if os.getpid() != process:
        return
    with suppress(OSError):
        if outcome.traceback:
            os.write(2, outcome.traceback.encode() + b"\n")
    try:
        outcome.curve = life.thinned_curve()
        answer.write_bytes(pickle.dumps(outcome))
    except Exception as error:
        # The worker then knows that the trouble is ours, unless the trainer has left no descriptor.
        if getattr(error, "errno", None) != errno.EMFILE:
            answer.unlink(missing_ok=True)
        raise
    # It also shows in the log what the process was waiting for.
    patience = max(LEAST_TIME_TO_END, time.monotonic() - began)
    faulthandler.dump_traceback_later(patience, file=2, exit=True)
