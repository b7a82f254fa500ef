"""Which of a run's dependencies have changed since its results were stored."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from optreward.usercode import fingerprints, packages
from optreward.usercode.dependencies import (
    Dependencies,
    UserCode,
    changed_within,
    new_version,
    quick_stamp_of,
    stamp_of,
)
from optreward.usercode.folders import MAX_FILES, MAX_FOLDERS, RUN, Contents, Scope
from optreward.usercode.journal import state_of


class Comparison:
    """Compares a run's dependencies with what is there now."""

    def __init__(self, then: Dependencies, code: UserCode, scope: Scope, run: Path) -> None:
        self.then = then
        self.code = code
        self.scope = scope
        self.run = run

    def changes(self) -> list[str]:
        """Each as the end of a sentence, such as "data.csv changed"."""
        found = [
            *self._read_files(),
            *self._revised_files(),
            *self._named_files(),
            *self._sought_files(),
            *self._listed_folders(),
            *self._assumed_files(),
            *self._packages(),
            *self._definitions(),
        ]
        if self.then.hashes_only and self.code.unseen:
            found += self._touched_files()
        return list(dict.fromkeys(found))

    def _definitions(self) -> Iterator[str]:
        for name, now in self.code.definitions.items():
            if self.then.definitions.get(name, now) != now:
                yield f"{name} changed"

    def _packages(self) -> Iterator[str]:
        for name, (before, *folders) in self.then.packages.items():
            now = packages.version_of(name, list(map(Path, folders)))
            if now and now != before:
                yield new_version(name, before, now)

    def _read_files(self) -> Iterator[str]:
        then = self.then
        for name, before in then.files.items():
            path = then.path_of(name, self.scope)
            if not (before and self.scope.has(path)):
                continue
            now = stamp_of(path)
            if now and then.hashes_only:  # However large it is.
                now = fingerprints.of_file(path)
            if now != before:
                yield f"{name} changed" if now else f"{name} was deleted"

    def _revised_files(self) -> Iterator[str]:
        then = self.then
        for name, before in then.revised.items():
            path = then.path_of(name, self.scope)
            is_changed = not self.scope.is_ignored(path) and stamp_of(path) != before
            if is_changed and not self._is_an_output(path):
                yield f"{name} changed"

    def _named_files(self) -> Iterator[str]:
        then = self.then
        began = then.periods[-1][0] if then.periods else 0
        for path in self.code.files:  # The user may have named more that were there all along.
            name = self.scope.name_of(path)
            if name not in then.files and path.stat().st_ctime_ns > began:
                yield from self._added(path)

    def _sought_files(self) -> Iterator[str]:
        then = self.then
        for name, existed in then.sought.items():
            path = then.path_of(name, self.scope)
            if os.path.exists(path) and not existed:  # noqa: PTH110
                yield from self._added(path)
            elif existed and self.scope.has(path) and not os.path.exists(path):  # noqa: PTH110
                yield f"{name} was deleted"

    def _listed_folders(self) -> Iterator[str]:
        then = self.then
        for name, before in then.listed.items():
            folder = then.path_of(name, self.scope)
            if self.scope.has(folder):
                entries = [folder / entry for entry in before]
                yield from self._entries(entries, self.scope.entries(folder))

    def _assumed_files(self) -> Iterator[str]:
        then = self.then
        if then.assumed is None and then.whole:
            return
        contents = self._contents
        if not (then.whole and contents.whole):
            yield (
                f"any file in {self.scope.home} may have changed, since it has more than "
                f"{MAX_FILES:,} files or {MAX_FOLDERS:,} folders to check"
            )
        elif then.assumed is not None:
            yield from self._entries(map(self.scope.path_of, then.assumed), contents.files)
            for path in contents.files:
                name = self.scope.name_of(path)
                if name not in then.assumed or name in then.files:
                    continue
                is_output = changed_within(path, then.periods)
                if not is_output and quick_stamp_of(path) != then.assumed[name]:
                    yield f"{name} changed"

    def _touched_files(self) -> Iterator[str]:
        """Of the files that have no hash, only their times can tell."""
        began = self.then.periods[-1][0]
        for path in self._contents.files:
            name = self.scope.name_of(path)
            state = state_of(path)
            is_newer = state is not None and state.changed > began
            if is_newer and name not in self.then.files and not self._is_an_output(path):
                yield f"{name} was written"

    def _entries(self, before: Iterable[Path], now: Sequence[Path]) -> Iterator[str]:
        known = set(before)
        for path in sorted(known - set(now)):
            if self.scope.has(path) and not os.path.lexists(path):
                yield f"{self.scope.name_of(path)} was deleted"
        for path in now:
            if path not in known:
                yield from self._added(path)

    def _added(self, path: Path) -> Iterator[str]:
        if self.scope.has(path) and not self._is_an_output(path):
            yield f"{self.scope.name_of(path)} was added"

    def _is_an_output(self, path: Path) -> bool:
        """What changed while this run or another was training is taken for one."""
        if changed_within(path, self.then.periods):
            return True
        return changed_within(path, self._periods_of_other_runs)

    @cached_property
    def _contents(self) -> Contents:
        return self.scope.contents()

    @cached_property
    def _periods_of_other_runs(self) -> list[list[int]]:
        runs = {*self.run.parent.iterdir(), *self._contents.runs}
        runs |= {file.parent for run in runs for file in run.glob(f"*/{RUN}")}
        others = filter(None, map(Dependencies.of_run, runs))
        return [period for other in others for period in other.periods]
