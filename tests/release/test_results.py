"""A small run of every domain, learner and search gives the numbers that it always gave.

If a change must alter these numbers, raise `RESULTS` in `runs/upgrades.py` with it, so that
no stored result is mixed with new ones. Then delete the stored summaries. This command writes those
that are missing:

python -m tests.release.test_results
"""

import json
import lzma
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest

import optreward
from optreward.ecology.learners import LEARNERS
from optreward.kinds.simulated.catalogue import built_in as simulators
from optreward.kinds.tabular.catalogue import built_in
from optreward.learners.catalogue import learners
from optreward.searches.interface import methods
from tests.ecology.meddling import Meddling
from tests.ecology.worlds import FOODS, SMALL_RUN
from tests.support import PUBLISHED, ROOT

STORED = Path(__file__).with_name("summaries.json.xz")

FEW = {"search.lifetimes": 24, "search.confirm": 24, "search.explain": 12, "lifetime.steps": 1500}
GRID = {**FEW, "search.method": "race", "reward.values": [-0.1, 0, 1]}
BRED = {**FEW, "search.generations": 3, "search.population": 6}
SMALL_ROOMS = {"domain.size": 4}
ERRAND = {"domain.tasks": ["coffee", "mail"], "lifetime.episode": 100}
STEPPED = {
    "lifetime.steps": 2048,
    "search.lifetimes": 3,
    "search.confirm": 3,
    "search.total_lifetimes": 60,
}
WORLDS = {"evolution.steps": 40, "search.lifetimes": 2, "search.confirm": 3, "search.explain": 1}


def searched(spec, settings):
    return lambda: optreward.search(spec, settings=settings)


def scored(spec, rewards, settings):
    return lambda: optreward.evaluate(spec, rewards, settings=FEW | settings)


def by_method(name, kind):
    own = GRID if kind.reads == "values" else BRED
    own = own | {"search.founders": 40} if kind.needs_formulas else own
    own = {**FEW, "search.trials": 32} if name in ("bayes", "refine") else own
    return searched("hungry-thirsty", {**own, **SMALL_ROOMS, "search.method": name})


def by_learner(name, kind):
    if kind.reads_machines:
        return scored("office", None, {**ERRAND, "learner.name": name})
    if kind.approximates:
        return scored("hungry-thirsty", PUBLISHED, {"learner.name": name, "search.lifetimes": 3})
    if kind.adapts_reward:
        return scored("foraging", None, {"learner.name": name})
    return scored("hungry-thirsty", PUBLISHED, {**SMALL_ROOMS, "learner.name": name})


def slope(life):
    return life.seed % 100 / 500 - abs(life.reward["x"] - 0.4) - life.learner["rate"]


def costly(life):
    return {
        "fitness": life.seed % 100 / 500 - abs(life.reward["x"] - 0.4),
        "cost": life.reward["x"],
    }


RUNS = {
    **{f"search by {name}": by_method(name, kind) for name, kind in methods().items()},
    **{f"learner {name}": by_learner(name, kind) for name, kind in learners().items()},
    **{
        f"ecology learner {name}": lambda name=name: optreward.evolve(
            settings={**SMALL_RUN, "learner.name": name}
        )
        for name in LEARNERS
    },
    "domain hungry-thirsty": searched(
        "hungry-thirsty",
        {**GRID, **SMALL_ROOMS, "domain.environments": [0, 5], "learner.alpha": [0.1, 0.5]},
    ),
    "a trainer": searched(
        {"trainer": {"function": slope, "baseline": {"x": 0}}, "reward": {"bounds": {"x": [0, 1]}}},
        {"learner.rate": [0.001, 0.1], "search.total_lifetimes": 50},
    ),
    "a trainer under a limit": searched(
        {"trainer": {"function": costly, "baseline": {"x": 0.1, "y": -3}}},
        {"fitness.subject_to": "cost <= 0.3", "search.total_lifetimes": 40},
    ),
    "a trade-off": searched(
        "hungry-thirsty", {**GRID, **SMALL_ROOMS, "fitness.trade_off": "quench"}
    ),
    "domain boxes": searched("boxes-step", {**GRID, **SMALL_ROOMS, "domain.food_from": 500}),
    "domain food-grid": searched(
        "food-grid",
        {
            **GRID,
            "reward.formula": "food - a + tanh(value) / 9 - average(x, 0.1) / 99",
            "reward.constants": "a",
        },
    ),
    "the other functions of formulas": scored(
        "mountain-car",
        "clip(velocity - before(velocity), -1, 0.01) "
        "+ sin(q) * cos(value) - log10(1 + square(speed))",
        {**STEPPED, "learner.name": "tile-q"},
    ),
    "a formula in a simulator": scored(
        "mountain-car", "speed - previous(height) - q / 9", {**STEPPED, "learner.name": "tile-q"}
    ),
    "domain foraging": searched("foraging", GRID),
    "domain office": searched("office", {**BRED, **ERRAND}),
    "domain craft": scored("craft", None, {"domain.tasks": "t1"}),
    "domain ecology": searched("ecology", {**WORLDS, "search.budget": 4000}),
    "a world of foods and rules": lambda: optreward.evolve(
        settings={
            **SMALL_RUN,
            **{"domain.foods": FOODS, "domain.season": 50, "domain.mutation_df": 2},
            **{"domain.rules": Meddling, "domain.evolved_rewards": ["poison", "stole"]},
        }
    ),
    "gene dropping": lambda: optreward.analyse(
        optreward.evolve(settings={**SMALL_RUN, "evolution.strategies": ["ERL", "L"]})
    ),
    "a contest": lambda: optreward.contest(
        "ecology", [{"meal": 1}, {"meal": -1}], worlds=6, settings=SMALL_RUN
    ),
    "domain cart-pole": scored("cart-pole", None, {**STEPPED, "learner.name": "dqn"}),
    "domain acrobot": scored("acrobot", None, {**STEPPED, "learner.name": "tile-q"}),
    "domain pendulum": scored("pendulum", None, {**STEPPED, "learner.n_steps": 500}),
    "domain mountain-car": searched(
        "mountain-car", {**STEPPED, "lifetime.score": "life", "fitness.weights": {"speed": 1}}
    ),
    "domain from gymnasium": searched(ROOT / "searches/frozen-lake.toml", GRID),
    "domain of unequal weights": searched(ROOT / "searches/key-and-door.toml", GRID),
    "features of history": searched(ROOT / "searches/maze.toml", FEW),
    "a fitness and a merit": searched(ROOT / "searches/never-starve.toml", FEW),
    "machines of the agent's own": searched(
        "office", {**GRID, **ERRAND, "reward.values": [0, 1], "reward.machines": ["mail", "coffee"]}
    ),
    "structure with settings": searched(
        "office", {**BRED, **ERRAND, "search.method": "structure", "learner.alpha": [0.2, 0.5]}
    ),
}


def results(name):
    """The summary, and the sum of each column of numbers in the run's tables."""
    run = RUNS[name]()
    tables = {path.stem: run.table(path.stem) for path in sorted(run.folder.glob("*.parquet"))}
    sums = {key: own.select_dtypes("number").sum().to_dict() for key, own in tables.items()}
    sums.get("trainings", {}).pop("seconds", None)
    return json.loads(json.dumps({"summary": run.summary, "sums": sums}))


def leaves(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: leaf for key, own in items for at, leaf in leaves(own, f"{path}/{key}").items()}
    return {path: value}


@pytest.mark.parametrize("name", RUNS)
def test_it_gives_the_stored_results(name):
    """Libraries' versions may move the last digits of an interval. New keys may be added."""
    stored, now = (
        leaves(json.loads(lzma.decompress(STORED.read_bytes()))[name]),
        leaves(results(name)),
    )
    assert {key: now.get(key, "absent") for key in stored} == {
        key: pytest.approx(leaf, rel=1e-11) if isinstance(leaf, float) else leaf
        for key, leaf in stored.items()
    }


def test_every_built_in_domain_has_stored_results():
    assert {f"domain {name}" for name in [*built_in(), *simulators()]} <= RUNS.keys()


if __name__ == "__main__":
    kept = json.loads(lzma.decompress(STORED.read_bytes())) if STORED.exists() else {}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        every = {name: kept.get(name) or results(name) for name in RUNS}
    STORED.write_bytes(lzma.compress(json.dumps(every).encode()))
