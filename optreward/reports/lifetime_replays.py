"""The page that plays stretches of agents' lives side by side."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optreward.core.errors import refuse_past
from optreward.core.sketches import Shape, Sketch
from optreward.reports import facts, wording
from optreward.reports.pages import replay_page
from optreward.runs import StoredRun

MAX_SHAPES = 5_000_000  # in all the frames
MAX_CONTROLS = 8  # of a continuous action, that are shown


class Panel(NamedTuple):
    title: str
    steps: pd.DataFrame
    """Rows of a history."""
    sketches: Iterable[Sketch]
    events: Sequence[str]


def page(run: StoredRun, lifetime: int, panels: Sequence[Panel], every: int, path: Path) -> str:
    shape_numbers: dict[Shape, int] = {}
    films = [_film(panel, every, shape_numbers) for panel in panels]
    data = {
        "panels": films,
        "shapes": list(shape_numbers),
        "frames": max(len(film["frames"]) for film in films),
    }
    gains = [
        f"{wording.number(panel.steps['raw_fitness'].sum())} ({panel.title})" for panel in panels
    ]
    return replay_page(
        "lifetimes.html",
        run,
        path,
        usual_speed=10,
        lifetime=lifetime,
        data=data,
        finding=f"The fitness gained in the steps shown is {wording.listing(gains)}.",
        about=facts.about(run),
    )


def _film(panel: Panel, every: int, shape_numbers: dict[Shape, int]) -> dict[str, Any]:
    """A panel's frames. They name their shapes by number, and this numbers any new ones."""
    totals = panel.steps[["reward", "raw_fitness"]].astype(float).cumsum().to_numpy()[::every]
    rows = panel.steps[::every].iterrows()
    frames = []
    width = height = 1.0
    drawn = 0
    for (step, row), (reward, fitness), sketch in zip(rows, totals, panel.sketches, strict=True):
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
                "happened": _happened(row, panel.events),
                "paid": float(np.nan_to_num(row["reward"])),
                "reward": float(np.nan_to_num(reward)),
                "fitness": float(np.nan_to_num(fitness)),
            }
        )
    return {"title": panel.title, "width": round(width), "height": round(height), "frames": frames}


def _state(sketch: Sketch, row: "pd.Series[Any]") -> str:
    phrases = []
    if sketch.title:
        phrases.append(sketch.title)
    if "task" in row:
        phrases.append(f"task {row['task']}, machine state {row['machine_state']}")
    return "; ".join(phrases)


def _action(action: str | Sequence[float]) -> str:
    if isinstance(action, str):
        return action
    return ", ".join(f"{control:.2f}" for control in action[:MAX_CONTROLS])


def _happened(row: "pd.Series[Any]", events: Sequence[str]) -> str:
    phrases = [name for name in events if row.get(f"event_{name}", row.get(name))]
    if row["testing"]:
        phrases.append("a test")
    if row["terminated"] or row["truncated"]:
        phrases.append("the episode ends")
    return f"({', '.join(phrases)})" if phrases else ""
