"""Which files of a folder are read on this machine, as Linux tells it.

That shows what compiled libraries and other programs read, but not who the reader was.
"""

import sys
from collections.abc import Iterable
from pathlib import Path


class Openings:
    def __init__(self, folders: Iterable[Path]) -> None:
        self.sees_all = False
        """False on other systems, and once Linux has run out of room for watches or events."""
        self._inotify = None
        self._folders: dict[int, list[Path]] = {}
        if sys.platform != "linux":
            return
        from inotify_simple import INotify, flags

        try:
            self._inotify = INotify()
            for folder in folders:
                watch = self._inotify.add_watch(folder, flags.ACCESS | flags.CLOSE_NOWRITE)
                self._folders.setdefault(watch, []).append(folder)
            self.sees_all = True
        except OSError:
            self.close()

    def taken(self) -> set[Path]:
        """The files that were read since the last call."""
        if self._inotify is None:
            return set()
        from inotify_simple import flags

        events = set(self._inotify.read(timeout=0))
        if any(event.mask & flags.Q_OVERFLOW for event in events):
            self.sees_all = False
        return {
            folder / event.name
            for event in events
            if event.name and not event.mask & flags.ISDIR
            for folder in self._folders.get(event.wd, ())
        }

    def close(self) -> None:
        if self._inotify is not None:
            self._inotify.close()
        self._inotify = None
