"""The replay page: a world's frames, its populations and its founders' reward, in one file."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optreward.ecology import layout
from optreward.ecology.settings import STRATEGIES, Ecology
from optreward.reports import film
from optreward.reports.charts import COLOURS, Axis, Chart
from optreward.reports.evolution_figures import POPULATIONS
from optreward.reports.pages import replay_page
from optreward.runs import StoredRun

POINTS = 1200  # of a line
ZOOMED = 800  # pixels, of the picture's longer side

THINGS = [
    ("calling agent", layout.CALLER, "#9b1fd6"),
    ("agent in a tree", layout.AGENT | layout.TREE, "#56b4e9"),
    ("agent", layout.AGENT, POPULATIONS["agents"]),
    ("carnivore", layout.CARNIVORE, "#e03c00"),
    ("wall", layout.WALL, "#333333"),
    ("tree", layout.TREE, "#c9cfc4"),
    ("agent's corpse", layout.AGENT_CORPSE, "#d9a520"),
    ("carnivore's corpse", layout.CARNIVORE_CORPSE, "#8a5a3c"),
    ("plant", layout.PLANT, "#8fd14f"),
    ("free", 0, "#ffffff"),
]
"""A cell is drawn as the first thing of which it has all the flags."""
FOOD_COLOURS = (
    "#d6249f",
    "#00a087",
    "#f0e442",
    "#7a0177",
    "#fa9fb5",
    "#006d2c",
    "#80deea",
    "#b2182b",
)


def page(
    run: StoredRun, world: dict[str, Any], shown: range, parts: Iterable[pa.Table], path: Path
) -> str:
    ecology = Ecology.of_run(run.record)
    grounds, reels, counts = _grounds(parts, shown), [], []
    while some := list(itertools.islice(grounds, film.reel_length(ecology.width * ecology.height))):
        frames = np.frombuffer(b"".join(some), np.uint8).reshape(-1, ecology.height, ecology.width)
        reels.append(film.pack(frames))
        flags = (layout.AGENT, layout.CARNIVORE)
        counts.append([np.count_nonzero(frames & flag, axis=(1, 2)) for flag in flags])

    chart = Chart("Populations", Axis("step"), Axis("alive", include=[0]), height=230)
    stride = max(1, len(shown) // POINTS)
    for (name, colour), alive in zip(POPULATIONS.items(), np.hstack(counts), strict=True):
        ends = np.unique([*range(0, len(shown), stride), len(shown) - 1])
        chart.add("line", np.array(shown)[ends], alive[ends], colour, name)
    things = [thing for thing in THINGS if ecology.alarm_calls or thing[1] != layout.CALLER]
    others = zip(list(ecology.all_foods)[1:], layout.FOOD_FLAGS[1:], FOOD_COLOURS, strict=False)
    things = [*sorted(others, key=lambda food: -food[1].bit_count()), *things]
    data = {
        "width": ecology.width,
        "height": ecology.height,
        "zoom": max(1, ZOOMED // max(ecology.width, ecology.height)),
        "start": shown.start,
        "every": shown.step,
        "frames": len(shown),
        "flags": {
            name: getattr(layout, name) for name in ("AGENT", "CARNIVORE", "CALLER", "PLANT")
        },
        "things": things,
        "reels": reels,
    }
    genes = [
        *ecology.channels * ecology.evaluation,
        *(f"{e}_reward" for e in ecology.evolved_rewards),
    ]
    return replay_page(
        "replay.html",
        run,
        path,
        usual_speed=30,
        world=world,
        learns=STRATEGIES[world["strategy"]].learns,
        shown=shown,
        data=data,
        populations=chart,
        reward=_reward(run, world, genes) if genes else None,
        events={term: value for term, value in ecology.fixed_rewards.items() if value},
    )


def _grounds(parts: Iterable[pa.Table], shown: range) -> Iterator[bytes]:
    for part in parts:
        for step, ground in zip(part["step"].to_pylist(), part["ground"], strict=True):
            if step in shown:
                yield ground.as_py()


def _reward(run: StoredRun, world: dict[str, Any], channels: list[str]) -> Chart:
    series: pd.DataFrame = run.table("series", world["strategy"], world["replicate"]).dropna()
    axes = Axis("mean weight", include=[0]), Axis(names=channels)
    chart = Chart("The founders' reward", *axes, height=60 + 22 * len(channels))
    rows = {
        "founders": series.iloc[0],
        f"agents at step {series['step'].iloc[-1]:,}": series.iloc[-1],
    }
    for (label, row), colour, shift in zip(rows.items(), COLOURS, (-0.15, 0.15), strict=False):
        weights, places = row[channels].to_numpy(float), np.arange(len(channels)) + shift
        chart.add("strokes", np.column_stack([0 * weights, weights]), places.repeat(2), colour)
        chart.add("dots", weights, places, colour, label)
    return chart
