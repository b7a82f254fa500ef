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


def spread(generator, sizes=SIZES):
    """A function from a number between 0 and 1 to a value of one random shape and size."""
    centre = generator.choice(sizes) * generator.choice([1, -1])
    other = generator.choice(sizes) * generator.choice([1, -1])
    return generator.choice(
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


def reward(generator, terms):
    return {term: generator.choice([0, 0, 1, -1, 1e-300, 0.1 + 0.2, -1e9]) for term in terms}


def effort(generator):
    counts = {f"search.{key}": generator.choice([1, 2, 3, 8]) for key in ("lifetimes", "confirm")}
    return counts | {"search.explain": generator.choice([0, 1, 3])}


def tabular(generator):
    settings = {"domain.size": 4, "lifetime.steps": generator.choice([1, 2, 30, 400])}
    settings |= {"lifetime.bins": generator.choice([1, 2, 10]), "seed": generator.randrange(1000)}
    if generator.random() < 0.3:
        settings["learner.alpha"] = generator.choice(
            [[1e-300, 1], [0.1, 0.1 + 1e-16], [0.01, 0.1, 1]]
        )
    if generator.random() < 0.75:
        value = spread(generator)
        settings["fitness.history"] = lambda steps: value(chance_of(steps["action"].tolist()))
    return settings


def evaluation(generator):
    rewards = [reward(generator, TERMS) for _ in range(generator.choice([1, 1, 2, 3, 12]))]
    rewards[0]["name"] = generator.choice(NAMES)
    lifetimes = generator.choice([1, 2, 3, 12])
    return optreward.evaluate(
        "hungry-thirsty", rewards, lifetimes=lifetimes, settings=tabular(generator)
    )


def search(generator):
    bred = {"search.generations": generator.choice([1, 2]), "search.population": 4}
    method, settings = generator.choice(
        [
            ("exhaustive", {"reward.values": generator.choice([[0], [0, 1], [-1e9, 1e-300]])}),
            ("race", {"reward.values": [0, 1]}),
            ("genetic", bred),
            ("program", bred | {"search.founders": 8}),
        ]
    )
    settings |= tabular(generator) | effort(generator) | {"search.method": method}
    return optreward.search("hungry-thirsty", settings=settings)


def trainer(generator):
    value = spread(generator)
    curve = spread(generator, [*SIZES, 1e200, 1.7e308])  # Nothing limits these.
    failing, points = generator.choice([0, 0, 0.2]), generator.choice([0, 1, 3])
    other = generator.choice(NAMES)

    def train(life):
        draw = random.Random(f"{life.seed} {life.reward}").random()
        for point in range(points):
            life.report(point, curve(draw))
        if draw < failing:
            raise ValueError("it fell")
        return {"fitness": value(draw), other: curve(1 - draw)}

    size = generator.choice([1e-30, 1, 1e9])
    spec = {"trainer": {"function": train}, "reward": {"bounds": {"a": [0, size], "b": [-1, 1]}}}
    if generator.random() < 0.5:
        spec["trainer"]["baseline"] = {"a": size}
    if generator.random() < 0.5:
        rewards = [[size, 0], [0, 1]][: generator.choice([1, 2])]
        return optreward.evaluate(spec, rewards, lifetimes=generator.choice([1, 2, 8]), workers=1)
    settings = effort(generator) | {"search.total_lifetimes": 40}
    return optreward.search(spec, settings=settings, workers=1)


def simulator(generator):
    settings = {"learner.name": "tile-q", "lifetime.steps": generator.choice([1, 10, 300])}
    terms = MountainCar.terms
    rewards = [reward(generator, terms) for _ in range(generator.choice([1, 3]))]
    lifetimes = generator.choice([1, 2, 5])
    return optreward.evaluate("mountain-car", rewards, lifetimes=lifetimes, settings=settings)


def sweep(generator):
    key, values = generator.choice(
        [
            ("learner.epsilon", [0, 0.01, 0.3, 1, 1e-300, 0.1 + 0.2, 5e-324]),
            ("seed", [0, 1, 2, 2**63 - 1, 2**63 - 2]),
            ("learner.q_init", [0, -1e9, 1e9, 1e-9, -1e-300]),
            ("reward.paid_on", ["arrival", "departure"]),
            ("lifetime.steps", [1, 2, 100]),
        ]
    )
    vary = {key: generator.sample(values, generator.randint(1, min(3, len(values))))}
    if generator.random() < 0.3:
        vary["domain.slip"] = [0, 0.5]
    settings = (
        tabular(generator)
        | effort(generator)
        | {"reward.values": [1], "search.method": "exhaustive"}
    )
    settings = {name: value for name, value in settings.items() if name not in vary}
    command = generator.choice(["evaluate", "search"])
    return optreward.sweep("hungry-thirsty", vary, command=command, settings=settings)


def world(generator):
    return SMALL_RUN | {
        "seed": generator.randrange(1000),
        "evolution.steps": generator.choice([1, 2, 20, 120]),
        "evolution.replicates": generator.choice([1, 2, 4]),
        "domain.agents": generator.choice([1, 2, 30, 30]),
        "domain.agent_upkeep": generator.choice([0, 0.25, 0.25, 100]),
        "domain.mutation": generator.choice([0, 0.2, 1]),
    }


def evolution(generator):
    strategies = generator.sample(["ERL", "E", "L", "F", "B"], generator.choice([1, 2]))
    settings = {"evolution.strategies": strategies, "evolution.frames": generator.choice([0, 1, 3])}
    return optreward.evolve(settings=world(generator) | settings)


def sweep_of_worlds(generator):
    settings = world(generator)
    del settings["domain.agent_upkeep"]
    upkeeps = generator.sample([0, 1e-300, 0.25, 100], generator.choice([1, 2, 3]))
    return optreward.sweep("ecology", {"domain.agent_upkeep": upkeeps}, settings=settings)


def contest(generator):
    rewards = [reward(generator, WEIGHTS) for _ in range(generator.choice([2, 3]))]
    settings = world(generator) | {"domain.agents": 30}
    return optreward.contest("ecology", rewards, rare=generator.choice([0, 0.1]), settings=settings)


def analysis_of_worlds(generator):
    run = generator.choice([evolution, sweep_of_worlds])(generator)
    options = {
        "censored": generator.choice(["include", "exclude"]),
        "draws": generator.choice([0, 19]),
    }
    return optreward.analyse(run, ancestry=generator.random() < 0.5, **options)


def phylogeny(generator, path, genes):
    count, start = generator.choice([1, 2, 3, 30]), generator.choice([0, 0, -1, -1e6, 1e12])
    pace, prefix = generator.choice([0, 0.01, 1, 1, 1e9]), generator.choice(["", "", "t_"])
    ends = generator.choice([0, 0.5, 1])
    rows = []
    for at in range(count):
        parent = f"{prefix}{generator.randrange(at)}" if at and generator.random() < 0.9 else "none"
        born = start + at * pace
        died = born + pace * generator.randrange(4) if generator.random() < ends else "inf"
        row = {"id": f"{prefix}{at}", "ancestor_list": f"[{parent}]"}
        row |= {"origin_time": born, "destruction_time": died}
        rows.append(row | {name: value(generator.random()) for name, value in genes.items()})
    absent = generator.sample(["origin_time", "destruction_time"], generator.choice([0, 0, 1, 2]))
    pd.DataFrame(rows).drop(columns=absent).to_csv(path, index=False)
    return rows[-1]["id"]


def analysis_of_files(generator):
    genes = {
        name: spread(generator) for name in generator.sample(NAMES, generator.choice([0, 1, 3]))
    }
    paths = [f"{number}.csv" for number in range(generator.choice([1, 1, 3]))]
    last = [phylogeny(generator, path, genes) for path in paths]
    descent = generator.choice([[], [last[0]]]) if len(paths) == 1 else []
    censored = generator.choice(["include", "exclude"])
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
