"""A training's results, from the files that it wrote for TensorBoard."""

import importlib.util
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, nearest, quote
from optreward.trainers.life import Life, TrainingOutcome, outcome_of

KEY = "trainer.tensorboard"
LAST_SHARE = 1 / 5  # of a tag's points, whose mean is its result
MOST_LAST = 5  # points
MOST_LISTED = 100  # tags in a message

Points = dict[int, float]
"""By step. A script that starts again overwrites the steps that it repeats."""


def require_tensorboard() -> None:
    if not importlib.util.find_spec("tensorboard"):
        raise InputError(f"{KEY} needs TensorBoard. Run: pip install 'optreward[tensorboard]'")


class EventFiles:
    """The numbers that have been logged anywhere under one folder."""

    def __init__(self, folder: Path, tags: Mapping[str, str]) -> None:
        """`tags` has the tag of fitness and of each measure, by their names."""
        self._folder = folder
        self._tags = tags
        self._loaders: dict[Path, Any] = {}
        self._points: dict[tuple[str, str], Points] = defaultdict(dict)
        """By the subfolder, which TensorBoard calls a run, and the tag."""
        self._reported = 0

    def _read_more(self) -> None:
        from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
        from tensorboard.util.tensor_util import make_ndarray

        for file in sorted(filter(Path.is_file, self._folder.rglob("*tfevents*"))):
            if file not in self._loaders:
                self._loaders[file] = EventFileLoader(str(file))
            run = file.parent.relative_to(self._folder).as_posix()
            for event in self._loaders[file].Load():
                for value in event.summary.value:
                    if not value.HasField("tensor") or value.tensor.string_val:
                        continue
                    number = make_ndarray(value.tensor)
                    if number.size == 1:  # Its shortest digits, so that 0.1 in float32 is 0.1.
                        self._points[run, value.tag][event.step] = float(str(number.flat[0] + 0))

    def _of(self, tag: str) -> list[tuple[int, float]]:
        """In order of steps. The tag may have its subfolder, or the end of that, before it."""
        found = [place for place in self._points if place[1] == tag] or [
            place for place in self._points if f"/{place[0]}/{place[1]}".endswith(f"/{tag}")
        ]
        if len(found) > 1:
            names = ", ".join(f"{run}/{name}" for run, name in found[:MOST_LISTED])
            raise InputError(
                f"{KEY}: several subfolders have the tag {quote(tag)}. Write one of these: {names}."
            )
        return sorted(self._points[found[0]].items()) if found else []

    def _required(self, tag: str) -> list[tuple[int, float]]:
        if points := self._of(tag):
            return points
        if not self._loaders:
            raise InputError(
                f"{KEY}: the training wrote no TensorBoard file under its folder. Have it log to "
                "{folder}, or in a function to life.folder."
            )
        tags = sorted({name for _, name in self._points})
        guess = nearest(tag, tags)
        mend = f"Did you mean {guess!r}? " if guess else ""
        listed = ", ".join(tags[:MOST_LISTED]) or "none"
        if len(tags) > MOST_LISTED:
            listed += f", and {len(tags) - MOST_LISTED:,} more"
        raise InputError(f"{KEY}: there is no tag {quote(tag)}. {mend}The tags are: {listed}.")

    def report_to(self, life: Life) -> None:
        """Add the new points of fitness to its curve, which may show it to be hopeless."""
        self._read_more()
        points = self._of(self._tags["fitness"])
        for step, fitness in points[self._reported :]:
            life.report(step, fitness)
        self._reported = len(points)

    def completed(self, outcome: TrainingOutcome, life: Life) -> TrainingOutcome:
        """The outcome of a training that ended well, with what it logged."""
        self._read_more()
        logged = {name: self._required(tag) for name, tag in self._tags.items()}
        results = {name: _last_mean(points) for name, points in logged.items()}
        found = outcome_of({"fitness": outcome.fitness, **outcome.numbers, **results})
        if "fitness" not in logged:
            return replace(found, curve=outcome.curve)
        life.curve = [point for point in logged["fitness"] if math.isfinite(point[1])]
        return replace(found, curve=life.thinned_curve())


def _last_mean(points: list[tuple[int, float]]) -> float:
    count = min(max(int(len(points) * LAST_SHARE), 1), MOST_LAST)
    return sum(value for _, value in points[-count:]) / count
