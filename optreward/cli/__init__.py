"""The command `optreward`: how it starts and how it ends. `commands` has what it does."""

import gc
import io
import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from optreward.core.errors import InputError, Interrupted, RunError
from optreward.processes.outputs import command_line

FAILED = 1
BAD_INPUT = 2
STOPPED = 128  # to which the signal's number is added


class _ToStderr(logging.Handler):
    """Looks stderr up for each message, as a progress bar replaces it while it is shown."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()  # The runs of a sweep would each give the same.

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            print(f"Warning: {message}", file=sys.stderr)


class _Signals:
    """Turns SIGINT and SIGTERM into KeyboardInterrupt, and remembers which one came."""

    def __init__(self) -> None:
        self.received = signal.SIGINT

    def listen(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)

    def _stop(self, number: int, frame: object) -> NoReturn:
        self.received = signal.Signals(number)
        raise KeyboardInterrupt


def main() -> None:
    signals = _Signals()
    signals.listen()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # Imports make many objects and no garbage: this saves 10% of them.
    try:
        status = run_command()
    finally:
        gc.freeze()  # Spares the interpreter's last collection, which takes a quarter of a second.
    if status == STOPPED:
        status += signals.received
    if status:
        sys.stdout.flush()
        os._exit(status)  # An ordinary exit would wait for a worker that is compiling.


def run_command() -> int:
    """Run the command in `sys.argv`, and give its exit status. Errors and warnings go to stderr."""
    logging.getLogger("optreward").addHandler(_ToStderr())
    try:
        from optreward.cli.commands import dispatch

        dispatch()
    except InputError as error:
        _say(f"Error: {error}")
        return BAD_INPUT
    except RunError as error:
        _say(f"Error: {error}", resumes_in=error.folder)
        return FAILED
    except Interrupted as error:
        _say_the_leader(error.folder)
        _say("Stopped.", resumes_in=error.folder)
        return STOPPED
    except KeyboardInterrupt:
        _say("Stopped. Run the same command to resume.")
        return STOPPED
    return 0


def _say_the_leader(folder: Path) -> None:
    from optreward.reports.run import Run
    from optreward.reports.standing import leader_sentence

    with suppress(InputError):
        run = Run(folder)
        if not run.finished and (sentences := leader_sentence(run)):
            if run.record["command"] == "search":
                confirming = command_line([*_program(), "finish", str(folder)])
                sentences.append(f"To confirm it as it stands:\n  {confirming}")
            _say(" ".join(sentences))


def _program() -> list[str]:
    is_installed = Path(sys.argv[0]).name != "__main__.py"
    return ["optreward"] if is_installed else [sys.executable, "-m", "optreward"]


def _say(message: str, resumes_in: Path | None = None) -> None:
    if resumes_in is not None:
        message += f" Finished work is kept. To resume:\n  {_resuming(resumes_in)}"
    print(message, file=sys.stderr, flush=True)


def _resuming(folder: Path) -> str:
    """The command that was given, with the folder in which it resumes."""
    words = [*_program(), *sys.argv[1:]]
    has_out = any(word == "--out" or word.startswith("--out=") for word in words)
    if not has_out and sys.argv[1:2] != ["finish"]:
        words += ["--out", str(folder)]
    return command_line(words)
