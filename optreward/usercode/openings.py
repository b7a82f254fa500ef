"""Which files of some folders are read on this machine, as Linux tells it.

That shows what compiled libraries and other programs read, but not who the reader was.
"""

import sys
import time
from collections.abc import Iterable
from pathlib import Path

from optreward.usercode.journal import FileState, state_of


class Openings:
    """A watch, through inotify, over the files of some folders."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.last_read: dict[Path, int] = {}
        self.sees_all = False
        """False on other systems, and once Linux has run out of room for watches or events."""
        self._inotify = None
        self._places: dict[int, set[Path]] = {}
        self._always: dict[Path, FileState | None] | None = None
        """The files that were read during every unit so far, as they were after the first."""
        if sys.platform == "linux":
            from inotify_simple import INotify

            try:
                self._inotify = INotify()
            except OSError:
                return
            self.sees_all = self.watch(folders)

    def watch(self, places: Iterable[Path]) -> bool:
        """Files, or all that lies directly in folders. Gives whether there was room for all."""
        if self._inotify is None:
            return False
        from inotify_simple import flags

        for place in places:
            try:
                number = self._inotify.add_watch(place, flags.ACCESS | flags.CLOSE_NOWRITE)
            except (FileNotFoundError, PermissionError):
                continue
            except OSError:
                return False
            self._places.setdefault(number, set()).add(place)
        return True

    def newly_read(self) -> set[Path]:
        """The files that were read since the last call, and never before."""
        read = self._taken()
        new = read - self.last_read.keys()
        self.last_read |= dict.fromkeys(read, time.time_ns())
        return new

    def forget_our_reading(self) -> None:
        self._taken()

    def _taken(self) -> set[Path]:
        if self._inotify is None:
            return set()
        from inotify_simple import flags

        events = set(self._inotify.read(timeout=0))
        if any(event.mask & flags.Q_OVERFLOW for event in events):
            self.sees_all = False
        return {
            place / event.name
            for event in events
            if not event.mask & (flags.ISDIR | flags.IGNORED)
            for place in self._places.get(event.wd, ())
        }

    def changed_inputs(self, began: int, submitted: int, named: set[Path]) -> list[Path]:
        """Call this as each unit ends. Gives the files that were changed before it read them.

        An editor reads files too, so only those count that were read whenever any unit ran, and
        that the first unit left as they were when the attempt `began`, or `named` in a command.
        """
        candidates = self.last_read if self._always is None else self._always
        states = {path: state_of(path) for path in candidates if self.last_read[path] >= submitted}
        if self._always is None:
            self._always = {
                path: None if path in named else state
                for path, state in states.items()
                if state and (state.changed <= began or path in named)
            }
            return []
        self._always = {path: self._always[path] for path in states}
        return [
            path
            for path, now in states.items()
            if now and now != self._always[path] and now.changed < submitted
        ]

    def close(self) -> None:
        if self._inotify is not None:
            self._inotify.close()
        self._inotify = None
