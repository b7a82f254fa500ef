"""The errors that users are meant to see, and the words they share."""

import difflib
import math
from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """Input that cannot be used. Raised before any work, with the cause and the mend."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows. The message says all, and our own frames would bury it."""
        return [f"InputError: {self}"]


class RunError(RuntimeError):
    """A run that started and could not end. `folder` is set if the same call can resume it."""

    def __init__(self, message: str, resumes: bool = False) -> None:
        super().__init__(message)
        self.resumes = resumes
        self.folder: Path | None = None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. What was finished is in `folder`, and the same call resumes it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"call again with out={str(folder)!r} to resume")
        self.folder = folder


def nearest(word: str, options: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The option that `word` is most likely a misspelling of."""
    matches = difflib.get_close_matches(word.lower(), list(options), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def suggest(word: object, options: Iterable[str], prefix: str = "") -> str:
    """The mend for an unknown name: the nearest option, and all of them, each after `prefix`."""
    names = list(options)
    guess = nearest(str(word), names)
    choices = f"Choose from: {', '.join(prefix + name for name in names)}."
    return f"Did you mean {prefix + guess!r}? {choices}" if guess else choices


def quote(value: object) -> str:
    """A user's value as a message shows it."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def refuse_past(limit: int, size: float, what: str, mend: str) -> None:
    """Refuse `size` of `what` if it is more than `limit`."""
    if size > limit:
        shown = f"{size:,}" if size < 10**21 else f"about 10^{math.log10(size):.0f}"
        raise InputError(f"{what}: {shown} is past the limit of {limit:,}. {mend}")
