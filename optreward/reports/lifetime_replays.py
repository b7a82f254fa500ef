"""The page that plays stretches of agents' lives side by side."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optreward.core.errors import refuse_past
from optreward.core.sketches import Shape, Sketch
from optreward.reports import wording
from optreward.reports.pages import replay_page
from optreward.runs import StoredRun

MAX_SHAPES = 5_000_000  # in all the frames


class Panel(NamedTuple):
    title: str
    steps: pd.DataFrame
    """Rows of a history."""
    sketches: Iterable[Sketch]
    events: Sequence[str]


def page(run: StoredRun, lifetime: int, panels: Sequence[Panel], every: int, path: Path) -> str:
    numbers: dict[Shape, int] = {}
    shown = [_panel(panel, every, numbers) for panel in panels]
    data = {
        "panels": shown,
        "shapes": list(numbers),
        "frames": max(len(own["frames"]) for own in shown),
    }
    gains = [f"{wording.number(own.steps['raw_fitness'].sum())} ({own.title})" for own in panels]
    finding = f"The fitness gained in the steps shown is {wording.listing(gains)}."
    values = {"lifetime": lifetime, "data": data, "finding": finding, "about": wording.about(run)}
    return replay_page("lifetimes.html", run, path, usual_speed=10, **values)


def _panel(panel: Panel, every: int, numbers: dict[Shape, int]) -> dict[str, Any]:
    steps, frames, width, height, drawn = panel.steps, [], 1.0, 1.0, 0
    totals = steps[["reward", "raw_fitness"]].astype(float).cumsum().to_numpy()[::every]
    rows = zip(steps[::every].iterrows(), totals, panel.sketches, strict=True)
    for (step, row), (reward, fitness), sketch in rows:
        width, height, drawn = (
            max(width, sketch.width),
            max(height, sketch.height),
            drawn + len(sketch.shapes),
        )
        refuse_past(MAX_SHAPES, drawn, "The shapes of a replay", "Use fewer --steps.")
        state = [sketch.title] * bool(sketch.title)
        if "task" in row:
            state.append(f"task {row['task']}, machine state {row['machine_state']}")
        happened = [name for name in panel.events if row.get(f"event_{name}", row.get(name))]
        happened += ["a test"] * row["testing"] + ["the episode ends"] * (
            row["terminated"] or row["truncated"]
        )
        action = row["action"]
        frames.append(
            {
                "step": step,
                "shapes": [numbers.setdefault(shape, len(numbers)) for shape in sketch.shapes],
                "state": "; ".join(state),
                "action": action
                if isinstance(action, str)
                else ", ".join(f"{x:.2f}" for x in action[:8]),
                "happened": f"({', '.join(happened)})" if happened else "",
                **{
                    key: float(np.nan_to_num(own))
                    for key, own in {
                        "paid": row["reward"],
                        "reward": reward,
                        "fitness": fitness,
                    }.items()
                },
            }
        )
    return {"title": panel.title, "width": round(width), "height": round(height), "frames": frames}
