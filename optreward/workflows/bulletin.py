"""Keeping a run's status and its report current while it goes."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from optreward.core.errors import InputError
from optreward.core.pace import Pace
from optreward.execution.progress import Meter
from optreward.reports.faults import drawing
from optreward.reports.pages import write_report
from optreward.reports.run import Run
from optreward.reports.standing import leader_in_brief
from optreward.runs import status
from optreward.runs.files import as_json, write_whole
from optreward.runs.folder import Folder
from optreward.runs.records import holder_of

PAUSE = 1.0  # seconds between bulletins, at least
LEADERS_PAUSE = 0.25

Leaders = list[dict[str, Any]]
"""Candidates as a summary holds them, the best first."""


class Bulletin:
    """It listens to the meter. No fault in it may cost the run anything."""

    def __init__(self, folder: Folder, meter: Meter) -> None:
        self._folder = folder
        self._meter = meter
        self.facts: Callable[[], status.Status] = dict
        """What else it is to hold."""
        self.on_news: Callable[[], None] = lambda: None
        """It is called before each bulletin."""
        earlier = status.as_written(folder.path)
        self.leaders: Leaders = earlier.get("leaders", [])
        """Those of an earlier attempt stand until this one has come as far."""
        is_the_same = folder.earlier.get("spec") == folder.record["spec"]
        self._done_before: float = (is_the_same and earlier.get("done")) or 0
        self._facts = {key: earlier[key] for key in earlier.keys() & status.CARRIED_OVER}
        self._find_leaders: Callable[[], Leaders] | None = None
        self._done_by_then: int | None = None
        self._pace = Pace(PAUSE)
        self._leaders_pace = Pace(LEADERS_PAUSE)
        self._holder = holder_of(folder.path)

    def __enter__(self) -> Self:
        self._meter.listener = self._listen
        self._listen()
        return self

    def __exit__(self, *error: object) -> None:
        self._meter.listener = lambda: None
        with suppress(Exception):  # A search that was stopped in mid-step may have no leaders.
            self._renew_leaders()
        with suppress(Exception):
            if status.is_finished(self._folder.path):
                (self._folder.path / status.FILE).unlink(missing_ok=True)
            else:
                self._publish(writing=False)

    def follow(self, find_leaders: Callable[[], Leaders]) -> None:
        self._find_leaders = find_leaders
        self._done_by_then = self._meter.done

    def settle(self, leaders: Leaders) -> None:
        """They will not change any more."""
        self._find_leaders = None
        self._show(leaders)

    def _show(self, leaders: Leaders) -> None:
        self.leaders = leaders
        with drawing("The leader"):
            self._meter.detail(
                [leader_in_brief(leader, self._folder.record) for leader in leaders[:1]]
            )

    def _listen(self) -> None:
        has_news = False
        if self._has_moved and self._leaders_pace.is_due:
            had_none = not self.leaders
            with self._leaders_pace.turn(), drawing("The leader so far"):
                self._renew_leaders()
            has_news = had_none and bool(self.leaders)
        if has_news or self._pace.is_due:
            self.on_news()
            with self._pace.turn(), drawing("The report so far"), suppress(OSError, InputError):
                self._publish(writing=True)

    @property
    def _has_moved(self) -> bool:
        meter = self._meter
        is_catching_up = self.leaders and not meter.simulated and meter.share < self._done_before
        return bool(self._find_leaders and meter.done != self._done_by_then and not is_catching_up)

    def _renew_leaders(self) -> None:
        if self._find_leaders and self._has_moved:
            self._done_by_then = self._meter.done
            if leaders := self._find_leaders():
                self._show(leaders)

    def _publish(self, writing: bool) -> None:
        path = self._folder.path
        if status.is_finished(path):  # It is only being repeated, and its report stands.
            return
        self._facts |= self.facts()
        written = {
            "writing": writing,
            "stage": self._meter.stage or "starting",
            "done": self._meter.share,
            "seconds_left": self._meter.seconds_left,
            "updated": datetime.now(UTC).isoformat(timespec="seconds"),
            "leaders": self.leaders,
            **self._facts,
        }
        write_whole(path / status.FILE, as_json(written), synced=False)
        self._write_page(path, writing)
        if self._holder and (not writing or _is_old(self._holder[0] / "report.html")):
            self._write_page(self._holder[0], writing)

    @staticmethod
    def _write_page(path: Path, writing: bool) -> None:
        run = Run(path)
        if not run.finished:
            run.so_far["writing"] = writing
            write_report(run, synced=False)


def _is_old(page: Path) -> bool:
    """A sweep of many short runs would otherwise write its page for each."""
    return not page.exists() or abs(time.time() - page.stat().st_mtime) > 2 * PAUSE
