"""Notes in a journal what a Python process reads, writes, lists and looks for.

Python runs a module of this name as it starts. This folder is put on a worker's PYTHONPATH, so the
worker and every Python that it starts take notes, and so do their threads and forks. That may be
another installation than ours, so this file needs only the standard library of Python 3.8.

A line of the journal is JSON: the kind of note, a path, and the file's size and time or null.
`journal.py` reads it. `reads.py` imports this file under another name, to take notes in memory.
"""

from __future__ import annotations

import opcode
import os
import stat
import sys
from _json import encode_basestring_ascii  # Importing `json` would slow each start.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

JOURNAL = os.environ.get("OPTREWARD_JOURNAL")

_HERE = os.path.dirname(os.path.abspath(__file__))
_OURS = os.path.dirname(os.path.dirname(_HERE)) + os.sep
_PYTHONS = (os.path.dirname(os.__file__) + os.sep, "<frozen ", "<string>")
_SYSTEMS = ("/dev/", "/proc/", "/sys/", "/etc/", "/run/", "/var/run/")
_SITES = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_LOADERS = ("importlib", "_frozen_importlib", "cloudpickle", "gymnasium")
_FINDERS = ("importlib", "_frozen_importlib", "pkgutil", "pkg_resources", "zipimport", "site")

_stat = os.stat
_noted: set[tuple[str, str, str]] = set()


def _state(path: str) -> str:
    try:
        found = _stat(path)
    except OSError:
        return "null"
    return f"[{found.st_size},{found.st_mtime_ns}]"


def _write_in_journal(kind: str, path: str, state: str = "null") -> None:
    if (kind, path, state) not in _noted:
        _noted.add((kind, path, state))
        journal = os.open(str(JOURNAL), os.O_WRONLY | os.O_APPEND)
        try:
            os.write(journal, f'["{kind}",{encode_basestring_ascii(path)},{state}]\n'.encode())
        finally:
            os.close(journal)


_note: Callable[..., None] = _write_in_journal


def _absolute(name: Any) -> str:
    """Empty for a file's number. Links are left as they are, since they may be pointed anew."""
    if isinstance(name, int):
        return ""
    path = os.fsdecode("." if name is None else name)
    above, up, below = path.rpartition(os.pardir + os.sep)
    if up:  # Only the real folders say where ".." leads.
        path = os.path.join(os.path.realpath(above + up), below)
    return os.path.abspath(path)


def _is_installed(path: str) -> bool:
    return any(site in path for site in _SITES)


def _is_library(path: str) -> bool:
    return path.startswith((*_PYTHONS, _OURS)) or _is_installed(path)


def _matters(path: str) -> bool:
    folder = path + os.sep
    if not path or path == JOURNAL:
        return False
    return not (folder.startswith(_SYSTEMS) or _is_library(folder))


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _library_is_loading() -> bool:
    """Libraries read their settings and caches as they are imported, which is nobody's data."""
    for frame in _callers():
        if not _is_library(frame.f_code.co_filename):
            return False
        if frame.f_code.co_name == "<module>":
            return _module_of(frame) != "__main__"
    return False


def _calling_user() -> str:
    """The file of the user's that is calling, directly or through Python's own library."""
    for frame in _callers():
        file = frame.f_code.co_filename
        if not file.startswith(_PYTHONS) or _is_installed(file):
            return "" if _is_library(file) else file
    return ""


def _we_are_importing() -> bool:
    """Whether a package is imported for optreward's own sake, and not to load a user's code."""
    callee = None
    for frame in _callers():
        if frame.f_code.co_filename.startswith(_OURS):
            if opcode.opname[frame.f_code.co_code[frame.f_lasti]].startswith("IMPORT_"):
                return True
            return callee is not None and not _module_of(callee).startswith(_LOADERS)
        if not _is_library(frame.f_code.co_filename):
            return False
        callee = frame
    return False


def _loaded(path: str) -> None:
    """The code of a module."""
    folder, name = os.path.split(path)
    if os.path.basename(folder) == "__pycache__":
        path = os.path.join(os.path.dirname(folder), name.partition(".")[0] + ".py")
    for site in _SITES:
        before, found, within = path.rpartition(site)
        if found:
            package = before + site + within.partition(os.sep)[0].partition(".")[0]
            is_new = ("package", package, "null") not in _noted
            if is_new and not path.startswith(_OURS) and not _we_are_importing():
                _note("package", package)
            return
    if _matters(path) and (state := _state(path)) != "null":
        _note("read", path, state)


def _opened(name: Any, mode: Any, flags: int) -> None:
    if name == JOURNAL or not (path := _absolute(name)):
        return
    writes = flags & (os.O_WRONLY | os.O_RDWR)
    if path.endswith((".py", ".pyc")) and not writes:
        _loaded(path)
    elif not _matters(path):
        return
    elif flags & (os.O_WRONLY | os.O_TRUNC):
        _note("written", path)
    elif not _library_is_loading():
        _note("handed" if writes else "read", path, _state(path))


def _imported(module: str, file: str | None, *_: Any) -> None:
    if file:  # Compiled modules are not opened through Python.
        _loaded(_absolute(file))
    elif "." not in module and module not in getattr(sys, "stdlib_module_names", ()):
        _looked_for(os.path.join(os.path.dirname(_calling_user()), f"{module}.py"))


def _listed(name: Any) -> None:
    if _matters(path := _absolute(name)) and not _library_is_loading():
        for frame in _callers():
            if _module_of(frame).startswith(_FINDERS) or frame.f_code.co_filename.startswith(_OURS):
                return
            if not frame.f_code.co_filename.startswith(_PYTHONS):
                break
        _note("listed", path)


def _looked_for(name: Any) -> None:
    if _matters(path := _absolute(name)) and _calling_user():
        _note("sought", path, _state(path))


def _handed(name: Any) -> None:
    """To code that may read it or write it unseen."""
    if _matters(path := _absolute(name)) and not _library_is_loading():
        try:
            is_file = stat.S_ISREG(_stat(path).st_mode)
        except (OSError, ValueError):
            return
        if is_file:
            _note("handed", path, _state(path))


def _started(program: Any, arguments: Any, folder: Any = None, *_: Any) -> None:
    """Any argument, or word within one, may name a file."""
    given = arguments if isinstance(arguments, (list, tuple)) else [arguments]
    words = [os.fsdecode(argument) for argument in given]
    if words[:1] != [sys.executable] and _calling_user():
        _note("unseen", "")
    pieces = [piece.strip("'\"<>;") for word in words for piece in word.split()]
    for word in {*words, *pieces}:
        for name in {word, word.partition("=")[2]} - {"", sys.executable}:
            _handed(os.path.join(os.fsdecode(folder or ""), name))


def _written(*names: Any) -> None:
    for name in names:
        if _matters(path := _absolute(name)):
            _note("written", path)


def _made(name: Any, *_: Any) -> None:
    if _state(_absolute(name)) == "null":
        _written(name)


def _removed(name: Any, folder: int | None) -> None:
    if folder in (None, -1):
        _written(name)


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _opened,
    "import": _imported,
    "os.listdir": _listed,
    "os.scandir": _listed,
    "sqlite3.connect": _handed,
    "ctypes.dlopen": _handed,
    "subprocess.Popen": _started,
    "os.exec": lambda program, arguments, _: _started(program, arguments),
    "os.posix_spawn": lambda program, arguments, _: _started(program, arguments),
    "os.system": lambda line: _started(None, line),
    "os.rename": lambda source, target, *_: _written(source, target),
    "os.symlink": lambda source, target, _: _written(target),
    "os.mkdir": _made,
    "os.remove": _removed,
    "os.rmdir": _removed,
}


def _quietly(handler: Callable[..., None], *arguments: Any) -> None:
    """An error in a hook would be raised in the user's call, in place of that call's own."""
    try:  # noqa: SIM105
        handler(*arguments)
    except Exception:
        pass


def listen(note: Callable[..., None], is_wanted: Callable[[], bool]) -> None:
    """From now on, whenever it `is_wanted`, `note` takes the kind, path and state of each use."""
    global _note
    _note = note

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and is_wanted():
            _quietly(_EVENTS[event], *arguments)

    sys.addaudithook(hook)


def _noting_stat(path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> Any:
    """Python has no event for asking whether a file exists."""
    if dir_fd is None:
        _quietly(_looked_for, path)
    return _stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)


def _run_the_usual_module() -> None:
    """The one of this name that the installation has, if any."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # type: ignore[import-not-found]  # noqa: F401
    except ModuleNotFoundError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    if JOURNAL:
        for _abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if _stat in _abilities:
                _abilities.add(_noting_stat)
        os.stat = _noting_stat
        listen(_write_in_journal, is_wanted=lambda: True)
    _run_the_usual_module()
