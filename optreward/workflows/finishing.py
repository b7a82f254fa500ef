"""Ending a search's choosing when `finish` asks for it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from optreward.execution.ending import NoLeader
from optreward.runs import finishing
from optreward.runs.records import is_trained_by_hand
from optreward.workflows.lifecycle import Options
from optreward.workflows.scoring import Scoring


@contextmanager
def heeding_finish(scoring: Scoring, options: Options) -> Iterator[None]:
    """A request stays on a run that is trained by hand, since every `ask` repeats the search."""
    folder = scoring.folder
    ending = scoring.scheduler.ending
    by_hand = is_trained_by_hand(folder.record)

    def look() -> None:
        if request := finishing.request(folder.path, folder.record):
            ending.is_asked = True
            ending.results = request.get("results") or math.inf

    ending.is_asked = options.finishing
    look()
    scoring.bulletin.on_news = look
    try:
        yield
    except NoLeader:
        finishing.withdraw(folder.path)
        raise
    if not (by_hand and ending.is_asked):
        finishing.withdraw(folder.path)
