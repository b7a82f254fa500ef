"""Users' Python files, which a spec names as `my_file.py:name`."""

import hashlib
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError

NEIGHBOURS: set[str] = set()
"""The modules that such files have imported from their own folders."""

_MODULE = "<user's file>"


def source_file(name: str) -> Path | None:
    file = name.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def located(name: Any, home: Path) -> Any:
    """The same name with an absolute path, if it names a file."""
    if isinstance(name, str) and (file := source_file(name)):
        return f"{(home / file.expanduser()).resolve()}:{name.rpartition(':')[2]}"
    return name


def identity(name: str) -> str:
    """The same wherever the file lies, and whatever its line ends."""
    file, _, own = name.rpartition(":")
    digest = hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
    return f"{Path(file).name}:{own}, hash {digest}"


def line_of(error: BaseException, file: Path | None) -> str:
    """Where in a user's file an error arose, as the end of a message."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    return f" ({file.name}, line {lines[-1]})" if file and lines else ""


def is_own_function(item: Any) -> bool:
    return callable(item) and getattr(item, "__module__", None) == _MODULE


def run(key: str, file: Path) -> dict[str, Any]:
    """What the file that a spec's `key` names defines. It is run, as any program would be."""
    if not file.is_file():
        raise InputError(f"{key}: there is no file {file}. Paths start at the spec's folder.")
    sys.path.insert(0, str(file.parent))  # As for a script, so that it can import its neighbours.
    try:
        return runpy.run_path(str(file), run_name=_MODULE)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        if getattr(error, "code", None) == "model-field-missing-annotation":
            cause += " Annotate a setting with its type, and a constant with ClassVar."
        raise InputError(f"{key}: {file} raised {cause}{line_of(error, file)}") from error
    finally:
        sys.path.remove(str(file.parent))
        for path in file.parent.glob("*.py"):
            if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
                NEIGHBOURS.add(path.stem)
