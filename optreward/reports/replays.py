"""The replay page: a world's frames, its populations and its founders' reward, in one file."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optreward.core.arrays import Integers
from optreward.ecology import layout
from optreward.ecology.settings import STRATEGIES, Ecology
from optreward.reports import facts, film, own_words
from optreward.reports.charts import COLOURS, Chart, ChartAxis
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
    reels = []
    counts = []
    for frames in _reels(ecology, _grounds(parts, shown)):
        reels.append(film.pack(frames))
        agents = np.count_nonzero(frames & layout.AGENT, axis=(1, 2))
        carnivores = np.count_nonzero(frames & layout.CARNIVORE, axis=(1, 2))
        counts.append([agents, carnivores])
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
        "things": _things(ecology),
        "reels": reels,
    }
    genes = list(ecology.channels) if ecology.evaluation else []
    genes += [f"{event}_reward" for event in ecology.evolved_rewards]
    paid = {term: value for term, value in ecology.fixed_rewards.items() if value}
    return replay_page(
        "replay.html",
        run.folder,
        run.record,
        path,
        description=f"world {world['replicate']} under {world['strategy']}, from step "
        f"{shown[0]:,} to {shown[-1]:,}",
        meanings=own_words.among(run.record, [*genes, *paid]),
        usual_speed=30,
        world=world,
        learns=STRATEGIES[world["strategy"]].learns,
        learner=facts.learner(run.record),
        shown=shown,
        data=data,
        populations=_populations(shown, np.hstack(counts)),
        reward=_reward(run, world, genes) if genes else None,
        events=paid,
    )


def _reels(ecology: Ecology, grounds: Iterator[bytes]) -> Iterator[film.Flags]:
    """The flags [frame, y, x] of one reel after another."""
    length = film.reel_length(ecology.width * ecology.height)
    while reel := list(itertools.islice(grounds, length)):
        yield np.frombuffer(b"".join(reel), np.uint8).reshape(-1, ecology.height, ecology.width)


def _things(ecology: Ecology) -> list[tuple[str, int, str]]:
    """The `THINGS` that this ecology has, after its further foods."""
    foods = zip(list(ecology.all_foods)[1:], layout.FOOD_FLAGS[1:], FOOD_COLOURS, strict=False)
    things = sorted(foods, key=lambda food: -food[1].bit_count())
    for name, flags, colour in THINGS:
        if flags != layout.CALLER or ecology.alarm_calls:
            things.append((name, flags, colour))
    return things


def _populations(shown: range, counts: Integers) -> Chart:
    """From the number alive, [species, frame]."""
    chart = Chart("Populations", ChartAxis("step"), ChartAxis("alive", include=[0]), height=230)
    stride = max(1, len(shown) // POINTS)
    frames = np.unique([*range(0, len(shown), stride), len(shown) - 1])
    for (species, colour), alive in zip(POPULATIONS.items(), counts, strict=True):
        chart.add("line", np.array(shown)[frames], alive[frames], colour, species)
    return chart


def _grounds(parts: Iterable[pa.Table], shown: range) -> Iterator[bytes]:
    for part in parts:
        for step, ground in zip(part["step"].to_pylist(), part["ground"], strict=True):
            if step in shown:
                yield ground.as_py()


def _reward(run: StoredRun, world: dict[str, Any], channels: list[str]) -> Chart:
    series: pd.DataFrame = run.table("series", world["strategy"], world["replicate"]).dropna()
    x = ChartAxis("mean weight", include=[0])
    chart = Chart(
        "The founders' reward", x, ChartAxis(names=channels), height=60 + 22 * len(channels)
    )
    rows = {
        "founders": series.iloc[0],
        f"agents at step {series['step'].iloc[-1]:,}": series.iloc[-1],
    }
    for (label, row), colour, shift in zip(rows.items(), COLOURS, (-0.15, 0.15), strict=False):
        weights = row[channels].to_numpy(float)
        places = np.arange(len(channels)) + shift
        chart.add("strokes", np.column_stack([0 * weights, weights]), places.repeat(2), colour)
        chart.add("dots", weights, places, colour, label)
    return chart
