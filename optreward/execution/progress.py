"""Progress: a bar on a terminal or in a notebook, and elsewhere a line on stderr now and then."""

import html
import logging
import random
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Self

from optreward.core.devices import CardWork, on_the_cpu

WINDOW = 20.0  # seconds over which speed is measured
NOTEBOOK_PAUSE = 0.25  # seconds between updates


class _Bar:
    def __init__(self, details: Callable[[], Sequence[str]]) -> None:
        random_state = random.getstate()
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress import BarColumn, Progress, TextColumn
        from rich.table import Column
        from rich.text import Text

        random.setstate(random_state)  # Importing rich draws from the caller's generator.
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None, table_column=Column(ratio=1)),
            TextColumn("{task.fields[status]}"),
            console=Console(stderr=True),
            expand=True,
        )
        self._task = self._progress.add_task("", status="")
        self.live = Live(
            console=self._progress.console,
            get_renderable=lambda: Group(self._progress, *map(Text, details())),
            transient=True,
            redirect_stdout=False,
        )
        self.start = self.live.start
        self.stop = self.live.stop

    def update(self, label: str, share: float, status: str) -> None:
        self._progress.update(self._task, description=label, completed=100 * share, status=status)


class _NotebookBar:
    """One output of a cell, which is replaced as the run goes on, and emptied when it ends."""

    def __init__(self, details: Callable[[], Sequence[str]]) -> None:
        self._details = details
        self._due = 0.0
        self._label = ""

    def start(self) -> None:
        from IPython.display import display

        self._output = display({"text/plain": ""}, raw=True, display_id=True)

    def stop(self) -> None:
        self._output.update({"text/plain": "", "text/html": ""}, raw=True)

    def update(self, label: str, share: float, status: str) -> None:
        if time.monotonic() >= self._due or label != self._label:
            self._due = time.monotonic() + NOTEBOOK_PAUSE
            self._label = label
            text = "; ".join([f"{label}, {status}", *self._details()])
            bar = f'<progress value="{min(share, 1):.3f}"></progress> {html.escape(text)}'
            self._output.update({"text/plain": text, "text/html": bar}, raw=True)


def _bar(details: Callable[[], Sequence[str]]) -> _Bar | _NotebookBar | None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _NotebookBar(details)
    return _Bar(details) if sys.stderr.isatty() else None


class Meter:
    """Counts steps towards a planned total. Steps recalled or not needed are done, but no speed."""

    def __init__(self, title: str, planned: int, shown: bool, compiles: bool = True) -> None:
        self.title = title
        self.planned = planned
        self.shown = shown
        self.stage = ""
        self._opening = "starting (the kernel compiles on first use)" if compiles else "starting"
        self.done = self.simulated = self.on_card = 0
        self.wants_card = False
        """Whether it has yet to say that something was left to the CPU, should that happen."""
        self._history: deque[tuple[float, int]] = deque()
        self._began = self._printed = time.monotonic()
        self._last_line = ""
        self._details: Sequence[str] = ()
        self.listener: Callable[[], None] = lambda: None
        """It is called after every advance, which is at least a few times a second."""
        self._bar = _bar(lambda: self._details) if shown else None

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def begin(self, stage: str) -> None:
        self.stage = stage
        self._show(time.monotonic(), anyway=True)

    def expect(self, more: int) -> None:
        """So many more steps are planned, or fewer."""
        self.planned += more

    def reach(self, done: int, of: int) -> None:
        """For work that is done elsewhere."""
        self.done = done
        self.planned = of

    def detail(self, lines: Sequence[str]) -> None:
        """Show these below the bar, in place of the last."""
        self._details = lines

    def say(self, news: str) -> None:
        if self.shown:
            print(news, file=sys.stderr, flush=True)

    def note(self, work: CardWork) -> None:
        self.on_card += work.steps
        if work.left_to_cpu and self.wants_card:
            self.wants_card = False
            logging.getLogger(__name__).warning(on_the_cpu(work.left_to_cpu))

    def advance(self, simulated: int = 0, skipped: int = 0) -> None:
        now = time.monotonic()
        self.done += simulated + skipped
        self.simulated += simulated
        if not simulated:
            self._show(now)
        elif not self._history or now > self._history[-1][0] + 0.1:
            self._history.append((now, self.simulated))
            while len(self._history) > 2 and self._history[0][0] < now - WINDOW:
                self._history.popleft()
            self._show(now)
        self.listener()

    @property
    def share(self) -> float:
        return min(max(self.done / max(self.planned, 1), 0), 1)

    @property
    def speed(self) -> float | None:
        """Steps a second, once that is known."""
        if len(self._history) < 2:
            return None
        then, steps_then = self._history[0]
        now, steps_now = self._history[-1]
        return (steps_now - steps_then) / (now - then)

    @property
    def seconds_left(self) -> float | None:
        return max(self.planned - self.done, 0) / self.speed if self.speed else None

    def _status(self) -> str:
        share = f"{self.share:.0%}"
        if not (speed := self.speed):
            return share if self.done else self._opening
        pace = f"{speed / 1e6:,.0f}M" if speed >= 1e7 else f"{speed:,.0f}"
        return f"{share}, {pace} steps/s, {timedelta(seconds=round(self.seconds_left or 0))} left"

    def _show(self, now: float, anyway: bool = False) -> None:
        label = f"{self.title}: {self.stage}"
        if self._bar:
            self._bar.update(label, self.share, self._status())
            return
        # Lines thin out from one in 5 s to one in 5 minutes, to keep a long job's log short.
        pause = min(max(5, (now - self._began) / 20), 300)
        if self.shown and (anyway or now - self._printed > pause):
            line = "; ".join([f"{label}, {self._status()}", *self._details])
            if line != self._last_line:
                self.say(line)
            self._printed = now
            self._last_line = line


class LifetimeMeter(Meter):
    """For costly lifetimes, which it counts, and whose pace it takes from the whole attempt."""

    def __init__(self, title: str, planned: int, shown: bool, steps: int) -> None:
        super().__init__(title, planned, shown)
        self._steps = steps

    @property
    def speed(self) -> float | None:
        return self.simulated / (self._history[-1][0] - self._began) if self._history else None

    def _status(self) -> str:
        done = self.done // self._steps
        planned = max(self.planned, self.done) // self._steps
        status = f"{done:,} of {planned:,} lifetimes"
        if self.seconds_left is not None:
            status += f", {timedelta(seconds=round(self.seconds_left))} left"
        return status
