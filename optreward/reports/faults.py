"""A fault in drawing must not cost a run its result."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from optreward.core.errors import InputError, RunError

LOGGER = logging.getLogger(__name__)


@contextmanager
def drawing(what: str) -> Iterator[None]:
    """A block that only shows a result. Any fault in it becomes a warning that names `what`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        LOGGER.warning("%s could not be drawn. The results are whole. %s", what, cause_of(error))


def cause_of(error: BaseException) -> str:
    """An error in one sentence, with the line at which it arose unless it is a message of ours."""
    if isinstance(error, InputError | RunError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    words = str(error).partition("\n")[0]
    text = f"{type(error).__name__}: {words}".removesuffix(": ")
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return f"The cause is {text} ({Path(frame.filename).name}, line {frame.lineno})."
