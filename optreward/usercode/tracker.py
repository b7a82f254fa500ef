"""Adding to a run's dependencies while it goes on, and stopping it before results get mixed.

There are three sources of evidence. Python's notes say exactly what a unit of work read and wrote.
Linux says which files of the project's folder were read, by anyone. Where neither can see, every
file of that folder is assumed to matter, unless it changes while trainings run.
"""

import os
import socket
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from optreward.core.errors import RunError
from optreward.usercode.dependencies import (
    Dependencies,
    UserCode,
    changed_within,
    quick_stamp_of,
    stamp_of,
)
from optreward.usercode.folders import Scope, is_run
from optreward.usercode.journal import FileState, Usage, state_of
from optreward.usercode.mentions import mentioned_in
from optreward.usercode.openings import Openings

CLOCK_SKEW = 2_000_000_000  # nanoseconds by which a shared disk's clock may be behind ours

MOST_MENTIONED = 200  # folders that are watched at and below one that is mentioned

CHANGED_AFTER_READING = "changed after it was read"
"""A stamp that no file has."""


class Tracker:
    def __init__(
        self, code: UserCode, scope: Scope, earlier: Dependencies | None, began: int, since: int
    ) -> None:
        """The files that `earlier` attempts used are taken as they are now.

        Its units have run `since` before it `began`, if it takes over jobs from an earlier one.
        """
        self._since = since
        self.scope = scope
        self.began = began
        self.record = Dependencies(str(scope.home), dict(code.definitions))
        self.is_saved = False
        self._states: dict[Path, FileState | None] = {}
        """Of the files that are sure to be read, each as it was last known to be unchanged."""
        self._lists_all = False
        self._mentioned: set[Path] = set()
        self._openings: Openings | None = None
        self._packages: set[tuple[str, Path]] = set()
        if earlier:
            self._carry_over(earlier)
        self.record.periods.append([began, began])
        for path in filter(scope.has, code.files):
            self._depend_on(path)
        for name in code.imports:
            self.record.note_package(name, [])

        if code.uses_folder:
            was_assumed = earlier is not None and earlier.assumed is not None
            self._watch(unseen=code.unseen or was_assumed)

    def _watch(self, unseen: bool) -> None:
        contents = self.scope.contents()
        self.record.whole = contents.whole
        if unseen:
            self._assume(contents.files)
        self._openings = Openings(contents.folders)
        for name in list(self.record.files):
            self._watch_what_it_mentions(self.scope.path_of(name))
        self._openings.forget_our_reading()

    def _watch_what_it_mentions(self, file: Path) -> None:
        if not (self._openings and self._openings.sees_all):
            return
        for place in set(mentioned_in(file, self.scope.home)) - self._mentioned:
            self._mentioned.add(place)
            if self.scope.has(place) and not is_run(place):
                self._openings.watch(self.scope.contents(place, MOST_MENTIONED).folders)

    def _carry_over(self, earlier: Dependencies) -> None:
        self.record.periods = earlier.periods
        for name in earlier.files:
            if self.scope.has(path := earlier.path_of(name, self.scope)):
                self.record.files[self.scope.name_of(path)] = stamp_of(path)
        self._note_revised(earlier.path_of(name, self.scope) for name in earlier.revised)
        self._note_sought(earlier.path_of(name, self.scope) for name in earlier.sought)
        self._note_listed(earlier.path_of(name, self.scope) for name in earlier.listed)
        for name, (_, *folders) in earlier.packages.items():
            self.record.note_package(name, map(Path, folders))
        self.record.elsewhere = earlier.elsewhere

    def _depend_on(self, path: Path) -> None:
        self._states[path] = state_of(path)
        self.record.files[self.scope.name_of(path)] = stamp_of(path)
        self.record.note_imports([path])
        self._watch_what_it_mentions(path)
        self.is_saved = False

    def _assume(self, files: Iterable[Path]) -> None:
        self.record.assumed = {
            self.scope.name_of(path): quick_stamp_of(path)
            for path in files
            if not self._is_output(path)
        }
        self.is_saved = False

    def look(self) -> None:
        """Take in what Linux has seen. A file that was written before it was read is an output."""
        if not self._openings:
            return
        for path in filter(self.scope.has, self._openings.newly_read()):
            name = self.scope.name_of(path)
            state = state_of(path)
            if name not in self.record.files and state and state.changed <= self.began:
                self.record.files[name] = stamp_of(path)
                self._watch_what_it_mentions(path)
                self.is_saved = False
        if not self._openings.sees_all:
            self._assume_the_folder()

    def _assume_the_folder(self) -> None:
        if self._openings and self.record.assumed is None:
            self._assume(self.scope.contents().files)
            self._openings.forget_our_reading()

    def note(self, usage: Usage, submitted: int) -> None:
        """Take in what one unit used. Raises an error if its result must not be stored."""
        self.look()
        watch = self._watch_over(usage.host)
        if watch is None:
            self._assume_the_folder()
        elif usage.unseen and not self._lists_all:  # Linux shows reads, but not listings.
            self._lists_all = True
            self._note_listed(self.scope.contents().folders)

        rewritten = usage.written & usage.read.keys()
        self._note_revised(path for path in rewritten if usage.read[path].changed <= self.began)
        self._leave_out(usage.written)
        for path, state in (usage.handed | usage.read).items():
            was_read = path in usage.read or self._may_have_been_read(path, watch)
            if was_read and self.scope.has(path):
                self._note_read(path, state, usage.host, submitted)
        for path in filter(self.scope.has, usage.altered):
            self._note_altered(path)
        if watch:
            self._check(watch.changed_inputs(self.began, submitted, usage.altered))
        self._note_sought(usage.sought)
        self._note_listed(usage.listed)
        self._note_packages(usage.packages)

    def _watch_over(self, host: str) -> Openings | None:
        """The watch of the project's folder, if it sees all that is read on this host."""
        if host == socket.gethostname() and self._openings and self._openings.sees_all:
            return self._openings
        return None

    def _may_have_been_read(self, path: Path, watch: Openings | None) -> bool:
        """For a file whose name was handed to other code."""
        if watch is None or not path.is_relative_to(self.scope.home):
            return True
        return path in watch.last_read

    def _check(self, paths: Iterable[Path]) -> None:
        for path in paths:
            name = self.scope.name_of(path)
            if self.record.files.get(name) and self.record.files[name] != stamp_of(path):
                raise _stopped(f"{name} changed")

    def _note_packages(self, packages: Mapping[str, Path]) -> None:
        for name, folder in packages.items() - self._packages:
            self._packages.add((name, folder))
            self.is_saved = False
            if change := self.record.note_package(name, [folder]):
                raise _stopped(change)

    def _note_revised(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.record.revised[self.scope.name_of(path)] = stamp_of(path)

    def _leave_out(self, outputs: Iterable[Path]) -> None:
        for path in outputs:
            self.scope.left_out.add(path)
            if self.record.files.pop(self.scope.name_of(path), None):
                self.is_saved = False

    def _note_read(self, path: Path, state: FileState, host: str, submitted: int) -> None:
        """A unit read the file while it had this state."""
        name = self.scope.name_of(path)
        if self._states.get(path) == state:
            return
        if self.record.files.get(name):
            self._check_known_input(path, state)
        elif self.began < state.changed < submitted and self._is_new_in_a_listing(path):
            self.record.files[name] = CHANGED_AFTER_READING
            raise _stopped(f"{name} was added")
        elif state.changed > max(self.began, submitted - CLOCK_SKEW):
            self._leave_out([path])  # Some compiled library or program wrote it for this unit.
        else:
            self._note_new_input(path, state, host)

    def _check_known_input(self, path: Path, state: FileState) -> None:
        name = self.scope.name_of(path)
        was_read_before_any_change = state.changed <= self.began and path not in self._states
        if not was_read_before_any_change and stamp_of(path) != self.record.files[name]:
            raise _stopped(f"{name} changed")
        self._states[path] = state
        self.record.note_imports([path])

    def _note_new_input(self, path: Path, state: FileState, host: str) -> None:
        now = state_of(path)
        if now is None:
            if host != socket.gethostname():
                self._note_input_elsewhere(path, state, host)
        elif now != state and now.changed > self._since:
            self.record.files[self.scope.name_of(path)] = CHANGED_AFTER_READING
            self._states[path] = state
            self.is_saved = False
        else:
            self._depend_on(path)

    def _note_input_elsewhere(self, path: Path, state: FileState, host: str) -> None:
        name = self.scope.name_of(path)
        states = self.record.elsewhere.setdefault(host, {})
        if name not in states:
            states[name] = list(state)
            self.is_saved = False
        elif states[name] != list(state):
            raise _stopped(f"{name} changed on {host}")

    def _is_new_in_a_listing(self, path: Path) -> bool:
        for entry in (path, *path.parents):
            if (names := self.record.listed.get(self.scope.name_of(entry.parent))) is not None:
                return entry.name not in names
        return False

    def _note_altered(self, path: Path) -> None:
        """It changed while a program had its name. Unless it was read first, it is an output."""
        name = self.scope.name_of(path)
        if path in self._states and stamp_of(path) != self.record.files.get(name):
            raise _stopped(f"{name} changed")
        if name not in self.record.files:
            self._leave_out([path])

    def _is_output(self, path: Path) -> bool:
        """Whether it last changed while this attempt or an earlier one was training."""
        this_attempt = self.began, time.time_ns() + CLOCK_SKEW
        return changed_within(path, [*self.record.periods, this_attempt])

    def _note_sought(self, paths: Iterable[Path]) -> None:
        for path in filter(self.scope.has, paths):
            name = self.scope.name_of(path)
            if name not in self.record.sought and not self._is_output(path):
                self.record.sought[name] = os.path.exists(path)  # noqa: PTH110
                self.is_saved = False

    def _note_listed(self, folders: Iterable[Path]) -> None:
        for folder in filter(self.scope.has, folders):
            if (name := self.scope.name_of(folder)) not in self.record.listed:
                entries = self.scope.entries(folder)
                kept = [path.name for path in entries if not self._is_output(path)]
                self.record.listed[name] = kept
                self.is_saved = False

    def as_json(self) -> str:
        outputs = filter(os.path.lexists, self.scope.left_out)
        self.record.outputs = sorted(map(self.scope.name_of, outputs))
        self.is_saved = True
        return self.record.as_json()

    def close(self, ended: int) -> None:
        """What went missing while trainings ran, without having been read, was theirs to remove."""
        self.look()
        if self._openings:
            self._openings.close()
        self.record.periods[-1][1] = ended
        self._note_revised(map(self.scope.path_of, list(self.record.revised)))
        if assumed := self.record.assumed:
            self.record.assumed = {
                name: stamp
                for name, stamp in assumed.items()
                if os.path.lexists(self.scope.path_of(name))
            }


def _stopped(change: str) -> RunError:
    return RunError(
        f"The run was stopped so as not to mix results, since {change} while it went on. Change "
        "that back. Or if it does not change results, resume with --set same_results=true.",
        resumes=True,
    )
