"""An exception from a user's environment, in the words of a message."""

import traceback
from pathlib import Path

from optreward.usercode.modules import is_installed


def described(error: BaseException) -> str:
    """Its type and text, with the user's line, or else that of the library that raised it."""
    text = repr(error)
    if str(error) not in text:  # An OSError's file and a SyntaxError's line are only in the latter.
        text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    if error.__cause__:  # gymnasium.make raises some errors anew.
        frames += traceback.extract_tb(error.__cause__.__traceback__)
    places = [(Path(frame.filename), frame.lineno) for frame in frames if _is_python(frame)]
    users = [(file, line) for file, line in places if not is_installed(file)]
    if users:
        file, line = users[-1]
    elif places and not _only_passes_on(places[-1][0]):
        file, line = places[-1]
    else:
        return text
    return f"{text} ({file.name}, line {line})"


def _is_python(frame: traceback.FrameSummary) -> bool:
    """Compiled libraries and Python's own importer have frames too."""
    return not (frame.filename.startswith("<frozen") or frame.filename.endswith((".pyx", ".pxd")))


def _only_passes_on(file: Path) -> bool:
    return file.is_relative_to(Path(__file__).parents[1]) or file.name == "registration.py"
