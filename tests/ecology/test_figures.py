"""Statistical checks, on fixed seeds, with tolerances from standard errors."""

import numpy as np
import pytest

from optreward.ecology.layout import PLANT, TREE, WALL
from optreward.ecology.replicates import Replicates
from optreward.ecology.world import EcologyWorld
from tests.ecology.worlds import FOREVER, setup

COLUMNS = ("agents", "carnivores", "plants", "trees", "births")
PUBLIC = {  # PredPreyGrass, under reinforce: its seeds, then by step the means and sds
    "B": (
        72,
        {
            200: ([240, 7.9, 2618, 688, 350], [51, 3.9, 7, 24, 66]),
            600: ([69, 157, 2367, 1539, 2673], [81, 61, 15, 33, 712]),
        },
    ),
    "ERL": (
        47,
        {
            200: ([150, 9.3, 2616, 693, 402], [42, 4.2, 7, 23, 87]),
            600: ([210, 45, 2341, 1581, 1724], [137, 41, 61, 34, 683]),
        },
    ),
}


@pytest.mark.parametrize("strategy", PUBLIC)
def test_the_public_implementations_figures_are_met(strategy):
    seeds, figures = PUBLIC[strategy]
    found = {step: [] for step in figures}
    for number in range(200):
        world = EcologyWorld(setup(strategy, "reinforce", number))
        for step, rows in found.items():
            world.advance(step, FOREVER)
            rows.append([Replicates.outcome(world.snapshot())[column] for column in COLUMNS])
    for step, (means, sds) in figures.items():
        error = np.maximum(sds, np.std(found[step], axis=0)) * np.sqrt(1 / seeds + 1 / 200)
        assert (abs(np.mean(found[step], axis=0) - means) < 3 * error).all()


@pytest.mark.parametrize("chance", [0.02, 0.5, 1])
@pytest.mark.parametrize("process", ["plant_growth", "tree_growth", "tree_death"])
def test_each_cell_has_the_stated_chance_independently(process, chance):
    still = dict.fromkeys(["plant_growth", "tree_growth", "tree_death", "walls", "carnivores"], 0)
    still |= {"plants": 0, "plant_least": 0, "trees": 0, "tree_least": 0, "plant_cover": 1}
    trees = {"trees": 899} if process == "tree_death" else {}
    settings = {**still, **trees, "width": 32, "height": 32, "agents": 1, process: chance}
    changed = []
    for number in range(200):
        world = EcologyWorld(setup("B", number=number, **settings))
        before = world.snapshot()["ground"]
        world.advance(1, FOREVER)
        changed.append(((world.snapshot()["ground"] ^ before) & (PLANT | TREE) > 0)[before != WALL])
    counts, variance = np.sum(changed, axis=1), 899 * chance * (1 - chance)
    assert abs(counts.mean() - 899 * chance) <= 4 * np.sqrt(variance / 200)
    assert abs(counts.var(ddof=1) - variance) <= 4 * variance * np.sqrt(2 / 200)
    by_column = np.mean(changed, axis=0).reshape(30, 30).mean(axis=0)
    assert (abs(by_column - chance) < 0.004 + 4 * np.sqrt(chance * (1 - chance) / 6000)).all()
