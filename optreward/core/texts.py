"""Small text files that people write, such as tasks and maps."""

import glob
import os
import re
from pathlib import Path

from optreward.core.errors import InputError, quote, refuse_past

MAX_PATH = 4096


def read_text(path: Path, limit: int, kind: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        refuse_past(limit, len(content), f"The bytes read from {path}", f"Is it a {kind}?")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def content_lines(text: str) -> list[tuple[int, str]]:
    """The lines, numbered from 1, without `#` comments, outer spaces and blank lines."""
    lines = (line.partition("#")[0].strip() for line in re.split(r"\r\n?|\n", text))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def files_named(name: str | Path, home: Path) -> list[Path]:
    """A file, or those that match a pattern such as `t*.txt`, with t2 before t10."""

    def natural(path: Path) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(path))

    refuse_past(
        MAX_PATH, len(str(name)), f"The characters in {quote(name)}", "Is it a file's name?"
    )
    # Unlike pathlib's, these functions take any text without raising.
    name = os.path.expanduser(name)  # noqa: PTH111
    names = [name]
    if not os.path.exists(home / name):  # noqa: PTH110
        names = glob.glob(name, root_dir=home) or names  # noqa: PTH207
    return sorted((Path(os.path.realpath(home / each)) for each in names), key=natural)
