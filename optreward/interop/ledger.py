"""What the copies of an environment that one lifetime's formula pays know of each other.

Stable-Baselines3 wraps each copy on its own, perhaps in a process of its own, and `age` must count
the steps of them all. But a copy that only tests the agent must not count. So each copy writes its
count of steps to a file that all have in memory, and counts those that *keep step* with it, as the
members of a vector environment do. That depends on the order of steps, and not on their timing.
"""

import functools
import mmap
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError

MAX_COPIES = 1 << 16
STEPS, MEMBERS, COUNTED = range(3)
ROW = 3
"""A copy's row has its steps so far, its environments, and the agent's steps as it counts them."""

LOOK_EVERY = 4  # steps
MOST_IN_STEP = 2 * LOOK_EVERY + 1
"""The most steps that another member takes meanwhile. Every other turn may go on a reset."""
ENOUGH = 0.9  # the share of the steps taken that must have been counted

GIVE_COPIES = (
    "Tell Rewarded how many separately wrapped environments share the training, as in copies=8, "
    "or copies=1 if there is only one."
)


@functools.lru_cache(4)
def _mapped(path: Path) -> Any:
    with path.open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


def _remove(folder: Path, maker: int) -> None:
    if os.getpid() == maker:
        shutil.rmtree(folder, ignore_errors=True)


class StepLedger:
    """A temporary folder, which lasts as long as this object does in the process that made it."""

    def __init__(self, parent: Path | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="optreward-steps-", dir=parent))
        weakref.finalize(self, _remove, self.folder, os.getpid())
        with (self.folder / "counts").open("wb") as file:
            file.truncate(8 * ROW * (MAX_COPIES + 1))  # An empty row always ends it.

    def note_use(self) -> None:
        """That the formula was paid or read. On another machine there is nowhere to note it."""
        with suppress(OSError):
            (self.folder / "used").touch()

    def was_used(self) -> bool:
        return (self.folder / "used").exists()

    def counts(self) -> Any:
        """The rows, one after the other, as whole numbers that every process sees change."""
        try:
            return _mapped(self.folder / "counts")
        except OSError:
            raise InputError(
                "The formula counts the agent's steps, but this environment cannot see the others "
                f"of its lifetime, which has ended or is on another machine. {GIVE_COPIES}"
            ) from None

    def new_row(self) -> int:
        """Where one starts that no other copy has. Only one process can make a folder."""
        counts = self.counts()
        for start in range(0, ROW * MAX_COPIES, ROW):
            if not counts[start + MEMBERS]:
                with suppress(FileExistsError):
                    (self.folder / str(start)).mkdir()
                    return start
        raise InputError(f"One lifetime has wrapped {MAX_COPIES:,} environments. {GIVE_COPIES}")

    def rows(self) -> list[list[int]]:
        counts = self.counts()
        end = 0
        while counts[end + MEMBERS]:
            end += ROW
        return [counts[start : start + ROW].tolist() for start in range(0, end, ROW)]

    def check_counting(self, lifetime: int) -> None:
        """Once a lifetime of so many steps is over: that its copies did not count too few."""
        rows = self.rows()
        taken = sum(row[STEPS] * row[MEMBERS] for row in rows)
        counted = max((row[COUNTED] for row in rows), default=0)
        if counted < ENOUGH * min(taken, lifetime):
            raise InputError(
                f"The formula counts the agent's steps. The trainer's {len(rows):,} wrapped "
                f"environments took {taken:,}, but did not step together, so Rewarded counted only "
                f"{counted:,} of the lifetime's {lifetime:,}. {GIVE_COPIES}"
            )


class Clock:
    """The agent's age, for one wrapper around so many `members`, where the `copies` are given."""

    def __init__(self, members: int, copies: int) -> None:
        self._pace = members * copies
        self._age = -self._pace

    def tick(self) -> int:
        """Count a step of the wrapper. Gives the agent's steps before it."""
        self._age += self._pace
        return self._age


class SharedClock:
    """The same, where a ledger shows which other copies there are."""

    def __init__(self, members: int, ledger: StepLedger) -> None:
        self._ledger = ledger
        self._members = members
        self._pace = members
        self._age: int | None = None
        self._process: int | None = None
        """That which has taken its row."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_process": None, "_counts": None}

    def tick(self) -> int:
        if self._process != os.getpid():
            self._join()
        steps = self._counts[self._row + STEPS]
        if steps % LOOK_EVERY == 1:
            self._pace = self._members_in_step()
        self._age = 0 if self._age is None else self._age + self._pace
        self._counts[self._row + STEPS] = steps + 1
        self._counts[self._row + COUNTED] = self._age + self._pace
        return self._age

    def _join(self) -> None:
        self._counts = self._ledger.counts()
        self._row = self._ledger.new_row()
        self._counts[self._row + MEMBERS] = self._members
        self._steps_seen: dict[int, int] = {}
        self._process = os.getpid()

    def _members_in_step(self) -> int:
        """Of the copies that have taken about as many steps as this one since it last looked."""
        members = 0
        for copy, row in enumerate(self._ledger.rows()):
            if 0 < row[STEPS] - self._steps_seen.get(copy, 0) <= MOST_IN_STEP:
                members += row[MEMBERS]
            self._steps_seen[copy] = row[STEPS]
        return max(members, self._members)
