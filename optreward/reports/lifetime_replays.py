"""The page that plays stretches of agents' lives side by side."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optreward.core.errors import refuse_past
from optreward.core.sketches import Shape, Sketch
from optreward.reports import facts, own_words, wording
from optreward.reports.pages import replay_page

MAX_SHAPES = 5_000_000  # in all the frames
MAX_CONTROLS = 8  # of a continuous action, that are shown

Step = Mapping[Any, Any]
"""A row of a history."""


class Panel(NamedTuple):
    candidate: str
    when: str
    """Such as "early"."""
    steps: pd.DataFrame
    """Rows of a history."""
    sketches: Iterable[Sketch]
    """Of where the steps that have a frame led."""
    events: Sequence[str]
    episodes: Sequence[float] | None
    """The fitness of each episode that ends in these steps. None if life is unbroken."""


def page(
    folder: Path,
    record: Mapping[str, Any],
    lifetime: int,
    panels: Sequence[Panel],
    every: int,
    path: Path,
) -> str:
    meanings = own_words.meanings(record, "events")
    shape_numbers: dict[Shape, int] = {}
    films = [_film(panel, every, shape_numbers, meanings) for panel in panels]
    data = {
        "panels": films,
        "shapes": list(shape_numbers),
        "frames": max(len(film["frames"]) for film in films),
    }
    candidates = wording.listing(list(dict.fromkeys(panel.candidate for panel in panels)))
    stretches = wording.listing(list(dict.fromkeys(panel.when for panel in panels)))
    return replay_page(
        "lifetimes.html",
        folder,
        record,
        path,
        description=f"{candidates}, {stretches} in lifetime {lifetime}",
        usual_speed=10,
        lifetime=lifetime,
        data=data,
        findings=[_finding(panel, meanings) for panel in panels],
        learner=facts.learner(record),
        about=facts.about_of(record),
    )


def _column(event: str, steps: pd.DataFrame) -> str:
    return f"event_{event}" if f"event_{event}" in steps else event


def _finding(panel: Panel, meanings: Mapping[str, str]) -> str:
    steps = panel.steps
    opening = f"In these {wording.count(len(steps), 'step')}"
    if panel.episodes is None:
        gained = wording.number(steps["raw_fitness"].sum())
        sentence = f"{opening} the agent gains a fitness of {gained}."
    elif panel.episodes:
        ended = wording.count(len(panel.episodes), "episode")
        mean = wording.number(fmean(panel.episodes))
        sentence = f"{opening} the agent ends {ended}, which score {mean} on average."
    else:
        sentence = f"{opening} no episode ends."
    totals = {event: steps[_column(event, steps)].sum() for event in panel.events}
    happened = [
        f"{meanings.get(event) or event} {wording.times(total)}"
        for event, total in totals.items()
        if total
    ]
    return f"{sentence} They include {wording.few(happened)}." if happened else sentence


def _film(
    panel: Panel, every: int, shape_numbers: dict[Shape, int], meanings: Mapping[str, str]
) -> dict[str, Any]:
    """A panel's frames. They name their shapes by number, and this numbers any new ones."""
    steps = panel.steps
    paid = steps[["reward", "raw_fitness"]].astype(float)
    amounts = np.nan_to_num(np.column_stack([paid["reward"], paid.cumsum()]))[::every].tolist()
    events = {_column(event, steps): meanings.get(event) or event for event in panel.events}
    rows = steps[::every].to_dict("index").items()
    frames = []
    width = height = 1.0
    drawn = 0
    for (step, row), sums, sketch in zip(rows, amounts, panel.sketches, strict=True):
        width = max(width, sketch.width)
        height = max(height, sketch.height)
        drawn += len(sketch.shapes)
        refuse_past(MAX_SHAPES, drawn, "The shapes of a replay", "Use fewer --steps.")
        shapes = [shape_numbers.setdefault(shape, len(shape_numbers)) for shape in sketch.shapes]
        frames.append(
            {
                "step": step,
                "shapes": shapes,
                "state": _state(sketch, row),
                "action": _action(row["action"]),
                "happened": _happened(row, events),
                **dict(zip(("paid", "reward", "fitness"), sums, strict=True)),
            }
        )
    title = wording.capitalised(f"{panel.candidate}, {panel.when}")
    return {"title": title, "width": round(width), "height": round(height), "frames": frames}


def _state(sketch: Sketch, row: Step) -> str:
    phrases = []
    if sketch.title:
        phrases.append(sketch.title)
    if "task" in row:
        phrases.append(f"task {row['task']}, from machine state {row['machine_state']}")
    return "; ".join(phrases)


def _action(action: str | Sequence[float]) -> str:
    if isinstance(action, str):
        return action
    return ", ".join(f"{control:.2f}" for control in action[:MAX_CONTROLS])


def _happened(row: Step, events: Mapping[str, str]) -> str:
    """`events` has the words for each column that counts one."""
    phrases = [words for column, words in events.items() if row[column]]
    if row["testing"]:
        phrases.append("a test")
    if row["terminated"] or row["truncated"]:
        phrases.append("the episode ends")
    return f"({', '.join(phrases)})" if phrases else ""
