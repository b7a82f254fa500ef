"""The command `optreward`: how it starts and how it ends. `commands` has what it does."""

import gc
import io
import logging
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from optreward.core.errors import InputError, Interrupted, RunError
from optreward.processes.outputs import command_line

BAD_INPUT, FAILED = 2, 1


class _ToStderr(logging.Handler):
    """Looks stderr up for each message, as a progress bar replaces it while it is shown."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()  # The runs of a sweep would each give the same.

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            print(f"Warning: {message}", file=sys.stderr)


def main() -> None:
    received = signal.SIGINT

    def stop(number: int, frame: object) -> NoReturn:
        nonlocal received
        received = signal.Signals(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # Imports make many objects and no garbage: this saves 10% of them.
    logging.getLogger("optreward").addHandler(_ToStderr())
    try:
        from optreward.cli.commands import dispatch

        dispatch()
    except InputError as error:
        _leave(BAD_INPUT, f"Error: {error}")
    except RunError as error:
        _leave(FAILED, f"Error: {error}", error.folder)
    except Interrupted as error:
        _leave(128 + received, "Stopped.", error.folder)
    except KeyboardInterrupt:
        _leave(128 + received, "Stopped. Run the same command to resume.")
    finally:
        gc.freeze()  # Spares the interpreter's last collection, which takes a quarter of a second.


def _leave(status: int, message: str, folder: Path | None = None) -> NoReturn:
    if folder is not None:
        installed = Path(sys.argv[0]).name != "__main__.py"
        words = ["optreward"] if installed else [sys.executable, "-m", "optreward"]
        words += sys.argv[1:]
        if not any(word == "--out" or word.startswith("--out=") for word in words):
            words += ["--out", str(folder)]
        message += f" Finished work is kept. To resume:\n  {command_line(words)}"
    print(message, file=sys.stderr, flush=True)
    sys.stdout.flush()
    os._exit(status)  # An ordinary exit would wait for a worker that is compiling.
