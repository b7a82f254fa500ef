"""Users' Python files, which a spec names as `my_file.py:name`."""

import hashlib
import runpy
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError

_MODULE = "<user's file>"


def source_file(name: str) -> Path | None:
    file = name.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def located(name: Any, home: Path) -> Any:
    """The same name with an absolute path, if it names a file."""
    if isinstance(name, str) and (file := source_file(name)):
        return f"{(home / file.expanduser()).resolve()}:{name.rpartition(':')[2]}"
    return name


def identity(name: str, neighbours: Iterable[Path] = ()) -> str:
    """The same wherever the files lie, and whatever their line ends."""
    file, _, own = name.rpartition(":")
    sources = b"".join(path.read_bytes() for path in (Path(file), *sorted(neighbours)))
    digest = hashlib.sha256(sources.replace(b"\r\n", b"\n")).hexdigest()[:16]
    return f"{Path(file).name}:{own}, hash {digest}"


def line_of(error: BaseException, file: Path | None) -> str:
    """Where in a user's file an error arose, as the end of a message."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    return f" ({file.name}, line {lines[-1]})" if file and lines else ""


def is_own_function(item: Any) -> bool:
    return callable(item) and getattr(item, "__module__", None) == _MODULE


def run(key: str, file: Path) -> tuple[dict[str, Any], list[Path]]:
    """What the file that a spec's `key` names defines, and the neighbours that it imported.

    It is run as a script is. Its neighbours are imported afresh, and are then forgotten: so an
    edit counts, another folder's are not mistaken for them, and they pickle by value.
    """
    if not file.is_file():
        raise InputError(f"{key}: there is no file {file}. Paths start at the spec's folder.")
    earlier = _forget_modules_in(file.parent)
    sys.path.insert(0, str(file.parent))
    try:
        names = runpy.run_path(str(file), run_name=_MODULE)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        if getattr(error, "code", None) == "model-field-missing-annotation":
            cause += " Annotate a setting with its type, and a constant with ClassVar."
        raise InputError(f"{key}: {file} raised {cause}{line_of(error, file)}") from error
    finally:
        sys.path.remove(str(file.parent))
        imported = _forget_modules_in(file.parent)
        sys.modules.update(earlier)
    return names, [Path(module.__file__) for module in imported.values()]


def _forget_modules_in(folder: Path) -> dict[str, Any]:
    tops = {path.stem for path in folder.glob("*.py")}
    tops |= {path.parent.name for path in folder.glob("*/__init__.py")} - {"optreward"}
    found = {}
    for name in list(sys.modules):
        if (top := name.partition(".")[0]) in tops:
            source = Path(getattr(sys.modules[name], "__file__", None) or "")
            if source == folder / f"{top}.py" or source.is_relative_to(folder / top):
                found[name] = sys.modules.pop(name)
    return found
