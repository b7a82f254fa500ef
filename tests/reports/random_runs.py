"""Small runs of every command, drawn by chance, with constant and extreme values among them.

python -m tests.reports.random_runs CASES SEED   draws many more than the tests do.
"""

import contextlib
import io
import logging
import random
import re
import sys
import tempfile
import traceback
import warnings
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

import optreward
from optreward.cli.tables import print_run
from optreward.ecology.settings import Ecology
from optreward.simulators.mountain_car import MountainCar
from tests.ecology.worlds import SMALL_RUN
from tests.support import TERMS

SIZES = [0, 5e-324, 1e-300, 1e-30, 1e-9, 0.3, 1, 7, 1e6, 1e17, 1e30, 1e89]
NAMES = [
    "size",
    "step",
    "of",
    "score",
    "channel",
    "seconds",
    "value",
    "mean",
    "<b>&",
    "a b",
    "é$_{",
    "x" * 90,
    "gene x",
    "1",
]
WEIGHTS = [*Ecology().channels, "birth"]


def spread(luck, sizes=SIZES):
    """A function from a number between 0 and 1 to a value of one random shape and size."""
    centre = luck.choice(sizes) * luck.choice([1, -1])
    other = luck.choice(sizes) * luck.choice([1, -1])
    return luck.choice(
        [
            lambda u: centre,
            lambda u: centre * (1 + 2e-16 * (u > 0.5)),
            lambda u: centre * (1 + 1e-11 * u),
            lambda u: centre + other * u,
            lambda u: centre if u < 0.9 else other,
            lambda u: centre * u**40,
        ]
    )


def chance_of(*facts):
    return zlib.crc32(repr(facts).encode()) / 2**32


def reward(luck, terms):
    return {term: luck.choice([0, 0, 1, -1, 1e-300, 0.1 + 0.2, -1e9]) for term in terms}


def effort(luck):
    counts = {f"search.{key}": luck.choice([1, 2, 3, 8]) for key in ("lifetimes", "confirm")}
    return counts | {"search.explain": luck.choice([0, 1, 3])}


def tabular(luck):
    settings = {"domain.size": 4, "lifetime.steps": luck.choice([1, 2, 30, 400])}
    settings |= {"lifetime.bins": luck.choice([1, 2, 10]), "seed": luck.randrange(1000)}
    if luck.random() < 0.3:
        settings["learner.alpha"] = luck.choice([[1e-300, 1], [0.1, 0.1 + 1e-16], [0.01, 0.1, 1]])
    if luck.random() < 0.75:
        value = spread(luck)
        settings["fitness.history"] = lambda steps: value(chance_of(steps["action"].tolist()))
    return settings


def evaluation(luck):
    rewards = [reward(luck, TERMS) for _ in range(luck.choice([1, 1, 2, 3, 12]))]
    rewards[0]["name"] = luck.choice(NAMES)
    lifetimes = luck.choice([1, 2, 3, 12])
    return optreward.evaluate(
        "hungry-thirsty", rewards, lifetimes=lifetimes, settings=tabular(luck)
    )


def search(luck):
    bred = {"search.generations": luck.choice([1, 2]), "search.population": 4}
    method, settings = luck.choice(
        [
            ("exhaustive", {"reward.values": luck.choice([[0], [0, 1], [-1e9, 1e-300]])}),
            ("race", {"reward.values": [0, 1]}),
            ("genetic", bred),
            ("program", bred | {"search.founders": 8}),
        ]
    )
    settings |= tabular(luck) | effort(luck) | {"search.method": method}
    return optreward.search("hungry-thirsty", settings=settings)


def trainer(luck):
    value = spread(luck)
    curve = spread(luck, [*SIZES, 1e200, 1.7e308])  # Nothing limits these.
    failing, points = luck.choice([0, 0, 0.2]), luck.choice([0, 1, 3])
    other = luck.choice(NAMES)

    def train(life):
        draw = random.Random(f"{life.seed} {life.reward}").random()
        for point in range(points):
            life.report(point, curve(draw))
        if draw < failing:
            raise ValueError("it fell")
        return {"fitness": value(draw), other: curve(1 - draw)}

    size = luck.choice([1e-30, 1, 1e9])
    spec = {"trainer": {"function": train}, "reward": {"bounds": {"a": [0, size], "b": [-1, 1]}}}
    if luck.random() < 0.5:
        spec["trainer"]["baseline"] = {"a": size}
    if luck.random() < 0.5:
        rewards = [[size, 0], [0, 1]][: luck.choice([1, 2])]
        return optreward.evaluate(spec, rewards, lifetimes=luck.choice([1, 2, 8]), workers=1)
    settings = effort(luck) | {"search.total_lifetimes": 40}
    return optreward.search(spec, settings=settings, workers=1)


def simulator(luck):
    settings = {"learner.name": "tile-q", "lifetime.steps": luck.choice([1, 10, 300])}
    terms = MountainCar.terms
    rewards = [reward(luck, terms) for _ in range(luck.choice([1, 3]))]
    lifetimes = luck.choice([1, 2, 5])
    return optreward.evaluate("mountain-car", rewards, lifetimes=lifetimes, settings=settings)


def sweep(luck):
    key, values = luck.choice(
        [
            ("learner.epsilon", [0, 0.01, 0.3, 1, 1e-300, 0.1 + 0.2, 5e-324]),
            ("seed", [0, 1, 2, 2**63 - 1, 2**63 - 2]),
            ("learner.q_init", [0, -1e9, 1e9, 1e-9, -1e-300]),
            ("reward.paid_on", ["arrival", "departure"]),
            ("lifetime.steps", [1, 2, 100]),
        ]
    )
    vary = {key: luck.sample(values, luck.randint(1, min(3, len(values))))}
    if luck.random() < 0.3:
        vary["domain.slip"] = [0, 0.5]
    settings = tabular(luck) | effort(luck) | {"reward.values": [1], "search.method": "exhaustive"}
    settings = {name: value for name, value in settings.items() if name not in vary}
    command = luck.choice(["evaluate", "search"])
    return optreward.sweep("hungry-thirsty", vary, command=command, settings=settings)


def world(luck):
    return SMALL_RUN | {
        "seed": luck.randrange(1000),
        "evolution.steps": luck.choice([1, 2, 20, 120]),
        "evolution.replicates": luck.choice([1, 2, 4]),
        "domain.agents": luck.choice([1, 2, 30, 30]),
        "domain.agent_upkeep": luck.choice([0, 0.25, 0.25, 100]),
        "domain.mutation": luck.choice([0, 0.2, 1]),
    }


def evolution(luck):
    strategies = luck.sample(["ERL", "E", "L", "F", "B"], luck.choice([1, 2]))
    settings = {"evolution.strategies": strategies, "evolution.frames": luck.choice([0, 1, 3])}
    return optreward.evolve(settings=world(luck) | settings)


def sweep_of_worlds(luck):
    settings = world(luck)
    del settings["domain.agent_upkeep"]
    upkeeps = luck.sample([0, 1e-300, 0.25, 100], luck.choice([1, 2, 3]))
    return optreward.sweep("ecology", {"domain.agent_upkeep": upkeeps}, settings=settings)


def contest(luck):
    rewards = [reward(luck, WEIGHTS) for _ in range(luck.choice([2, 3]))]
    settings = world(luck) | {"domain.agents": 30}
    return optreward.contest("ecology", rewards, rare=luck.choice([0, 0.1]), settings=settings)


def analysis_of_worlds(luck):
    run = luck.choice([evolution, sweep_of_worlds])(luck)
    options = {"censored": luck.choice(["include", "exclude"]), "draws": luck.choice([0, 19])}
    return optreward.analyse(run, ancestry=luck.random() < 0.5, **options)


def phylogeny(luck, path, genes):
    count, start = luck.choice([1, 2, 3, 30]), luck.choice([0, 0, -1, -1e6, 1e12])
    pace, prefix = luck.choice([0, 0.01, 1, 1, 1e9]), luck.choice(["", "", "t_"])
    ends = luck.choice([0, 0.5, 1])
    rows = []
    for at in range(count):
        parent = f"{prefix}{luck.randrange(at)}" if at and luck.random() < 0.9 else "none"
        born = start + at * pace
        died = born + pace * luck.randrange(4) if luck.random() < ends else "inf"
        row = {"id": f"{prefix}{at}", "ancestor_list": f"[{parent}]"}
        row |= {"origin_time": born, "destruction_time": died}
        rows.append(row | {name: value(luck.random()) for name, value in genes.items()})
    absent = luck.sample(["origin_time", "destruction_time"], luck.choice([0, 0, 1, 2]))
    pd.DataFrame(rows).drop(columns=absent).to_csv(path, index=False)
    return rows[-1]["id"]


def analysis_of_files(luck):
    genes = {name: spread(luck) for name in luck.sample(NAMES, luck.choice([0, 1, 3]))}
    paths = [f"{number}.csv" for number in range(luck.choice([1, 1, 3]))]
    last = [phylogeny(luck, path, genes) for path in paths]
    descent = luck.choice([[], [last[0]]]) if len(paths) == 1 else []
    censored = luck.choice(["include", "exclude"])
    return optreward.analyse(paths, ancestry=True, descent=descent, censored=censored)


MAKERS = [
    *(evaluation, search, trainer, simulator, sweep),
    *(evolution, sweep_of_worlds, contest, analysis_of_worlds, analysis_of_files),
]


def draw_everything(run, pictures=False):
    """None of these calls hides a fault, but for the terminal's, which logs it."""
    page = optreward.report(run).read_text("utf-8")
    assert not re.search(r'="[^"]*(?<![a-z])(nan|inf)(?![a-z])[^"]*"', page), "a lost coordinate"
    assert run._repr_html_()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        print_run(run)
    assert "Report: " in printed.getvalue()
    for path in optreward.export(run, ["csv", "latex", "svg", *(["png"] if pictures else [])]):
        if path.suffix == ".svg":
            ElementTree.parse(path)
    lived = run.record["command"] in ("search", "evaluate") and "domain" in run.record["spec"]
    if run.record["command"] == "evolve" or (lived and not run.table("finalists")["mean"].hasnans):
        assert optreward.replay(run, steps=5).stat().st_size


def main(cases, seed, names):
    warnings.simplefilter("error", RuntimeWarning)
    logging.getLogger("optreward").addHandler(logging.NullHandler())
    logging.getLogger("optreward.reports.faults").addHandler(logging.StreamHandler(sys.stdout))
    makers = [maker for maker in MAKERS if not names or maker.__name__ in names]
    counts = dict.fromkeys(["drawn", "refused", "failed"], 0)
    for number in range(seed, seed + cases):
        maker = makers[number % len(makers)]
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(Path(folder)):
            try:
                try:
                    run = maker(random.Random(number))
                except (optreward.InputError, optreward.RunError) as error:
                    print(f"{maker.__name__} {number} is refused: {error}"[:200])
                    counts["refused"] += 1
                    continue
                draw_everything(run, pictures=number // len(makers) % 10 == 0)
                counts["drawn"] += 1
            except Exception:
                print(f"{maker.__name__} {number} FAILED\n{traceback.format_exc()}", flush=True)
                counts["failed"] += 1
    print(counts)
    return counts["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
