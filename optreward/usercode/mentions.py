"""The places outside a project's folder that its code and its settings mention.

They are watched like the folder itself, since a compiled library may read there. A mention alone
makes nothing count, so it does no harm to find too many.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from optreward.usercode.modules import is_installed

MAX_BYTES = 200_000  # of a file that is searched. Larger ones are data.

_WORD = re.compile(r"""[^\s"'`=,;:(){}\[\]<>|&*$\0]{1,300}""")


def mentioned_in(file: Path, home: Path) -> Iterator[Path]:
    """Folders, and single files whose folders are too general to be watched."""
    try:
        if not file.is_file() or file.stat().st_size > MAX_BYTES:  # A device may never end.
            return
        text = file.read_bytes()
    except OSError:
        return
    if b"\0" in text:
        return
    beside_home = _names_in(home.parent)
    for word in set(_WORD.findall(os.fsdecode(text))):
        word = re.sub("^/+", "/", word)  # To pathlib, `//` is another root than `/`.
        places = []
        if ".." in word or word.startswith(("/", "~")):
            places = [start / os.path.expanduser(word) for start in (home, file.parent)]  # noqa: PTH111
        first = word.strip("/").partition("/")[0]
        if first in beside_home:
            places.append(home.parent / first)  # As in Path(__file__).parent.parent / "data".
        for place in places:
            yield from _to_watch(Path(os.path.normpath(place)), home)


def _names_in(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return set()


def _to_watch(place: Path, home: Path) -> Iterator[Path]:
    """What a file includes, such as a model's meshes, usually lies beside it."""
    if place.is_relative_to(home) or is_installed(place) or "site-packages" in place.parts:
        return
    folder = place if os.path.isdir(place) else place.parent  # noqa: PTH112
    if not os.path.isdir(folder) or _is_of_the_system(folder, home):  # noqa: PTH112
        return
    if not _is_general(folder, home):
        yield folder
    elif os.path.isfile(place):  # noqa: PTH113
        yield place


def _is_general(folder: Path, home: Path) -> bool:
    """Whether it lies above the project or holds all sorts, under any of its names."""
    names = {folder, Path(os.path.realpath(folder))}
    crowded = {Path(tempfile.gettempdir()), Path.home()}
    return any(home.is_relative_to(name) or name in crowded for name in names)


def _is_of_the_system(folder: Path, home: Path) -> bool:
    of_system = [top for top in ("/usr", "/var", "/run") if not home.is_relative_to(top)]
    return str(folder) in os.get_exec_path() or any(map(folder.is_relative_to, of_system))
