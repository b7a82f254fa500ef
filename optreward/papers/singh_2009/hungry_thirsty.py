"""The claims about Hungry-Thirsty."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optreward.analysis.fitness import by_time, fitness_of, mean_of
from optreward.analysis.means import Sample
from optreward.core.arrays import Floats
from optreward.domains.hungry_thirsty import HungryThirsty
from optreward.estimation.estimates import Estimates
from optreward.papers.claims import (
    AS_GOOD,
    FAR_MORE,
    MORE,
    MOST,
    POSITIVE,
    Claim,
    Findings,
    Quantities,
    Source,
    amount,
    ours,
)
from optreward.papers.lab import Lab, Sizes, as_words, contenders, shortlist
from optreward.reports import figures
from optreward.reports.charts import BLUE, GREY, Chart, ChartAxis
from optreward.runs import StoredRun

PRESET = "hungry-thirsty"
TERMS = list(HungryThirsty.terms)
STEPS = 75_000
LIFETIMES = Sizes(quick=4800, full=19_200)
MEALS = "mean meals in a life"
SHAPE = "hungry_thirsty < hungry_quenched < 0"
GIVEN = {
    "fitness-based": (0, 0, 1, 1),
    "published": (-0.05, -0.01, 1, 0.5),
    "swapped": (-0.05, -0.01, 0.5, 1),
}
UNFINED = (0, -0.01, 1, 0.5)
"""The other reading of "no thirst penalty": being hungry and thirsty costs nothing at all."""
PENALTIES = (0, 0.01, 0.02, 0.04, 0.09, 0.19, 0.49, 0.99)
"""What thirst takes from the published -0.01 for hunger. The published reward has 0.04."""

GRID = {"search.method": "exhaustive", "search.lifetimes": 48}
_HUNGRY = [-1, -0.5, -0.1, -0.05, -0.02, -0.01, 0, 0.1, 1]
_FED = [[-1, 0, 0.1, 0.5, 1], [-1, -0.1, 0, 0.05, 0.1, 0.2, 0.5, 1]]
FULL_GRID = {
    "search.method": "race",
    "search.lifetimes": 320,
    "reward.values": dict(zip(TERMS, [_HUNGRY, _HUNGRY, *_FED], strict=True)),
}
BLIND_GRID = {
    "search.method": "exhaustive",
    "reward.tie": [TERMS[:2], TERMS[2:]],
    "reward.values": {
        "hungry_thirsty": [-1, -0.5, -0.2, -0.1, -0.05, -0.02, -0.01, -0.005, -0.002, 0, 0.1],
        "fed_thirsty": [0.1, 0.2, 0.5, 1],
    },
}


def test(lab: Lab, learners: dict[str, Any], found: Findings) -> None:
    grid = lab.search("hungry-thirsty-grid", PRESET, (FULL_GRID if lab.full else GRID) | learners)
    blind = lab.search("hungry-thirsty-blind", PRESET, BLIND_GRID | learners)
    sweep = {
        f"{penalty:g}": _one((round(-0.01 - penalty, 2), -0.01, 1, 0.5)) for penalty in PENALTIES
    }
    rivals = contenders(grid, SHAPE)
    classes = {
        **rivals,
        "thirst-blind": shortlist(blind),
        **{label: _one(reward) for label, reward in GIVEN.items()},
    }
    others = {  # in a run of their own, since one keeps the lifetimes of only so many
        "not published": _without(rivals["best"], GIVEN["published"]),
        "not swapped": _without(rivals["best"], GIVEN["swapped"]),
        "unfined": _one(UNFINED),
    }
    small = pd.concat(list(sweep.values())[1:-2])
    picks = lab.choose(
        "hungry-thirsty-pilot", PRESET, learners, {**classes, **others, **sweep, "peak": small}
    )
    labels = [*classes, "peak"]

    def scored(name: str, rewards: pd.DataFrame) -> StoredRun:
        return lab.evaluate(f"hungry-thirsty-{name}", PRESET, {}, rewards, lab.size(LIFETIMES))

    run = scored("claims", picks.loc[labels])
    beside = scored("rivals", picks.loc[list(others)])
    swept = scored("penalties", picks.loc[list(sweep)].rename("penalty {}".format))

    fitness = {label: fitness_of(run, number) for number, label in enumerate(labels)}
    fitness |= {label: fitness_of(beside, number) for number, label in enumerate(others)}
    fitness |= {"none": fitness_of(swept, 0), "large": fitness_of(swept, len(sweep) - 1)}
    searched_settings = ("alpha", "epsilon") if lab.full else ()
    words = {str(label): as_words(row, TERMS, searched_settings) for label, row in picks.iterrows()}
    shown = {labels.index(label): label for label in ("best", "published", "fitness-based")}
    penalty = Chart(
        "Hungry-Thirsty: the penalty for thirst",
        ChartAxis("penalty, added to -0.01 for hunger", list(sweep)),
        ChartAxis("mean fitness", include=[0]),
    )
    penalty.add_estimates(range(len(sweep)), swept.candidates, BLUE, "published reward")
    level = run.candidates["mean"][labels.index("thirst-blind")]
    penalty.add("dashes", [0, len(sweep) - 1], level, GREY, "best thirst-blind reward")
    growth = figures.growth(run, shown, title="Hungry-Thirsty: cumulative fitness")
    spread = figures.histogram(run, shown, "Hungry-Thirsty: the spread of lifetime fitness")
    needs = [lab.lives(STEPS)]
    found.add([run, beside], *_comparisons(fitness, words, growth), needs=needs)
    found.add([run, beside, swept], *_penalties(fitness, words, penalty), needs=needs)
    found.add([run], *_lifetimes(run, fitness, spread), needs=needs)
    found.policies += [
        {**policy, "title": "Hungry-Thirsty: a policy learned from the best reward"}
        for policy in run.document("policies")[:1]
    ]


def _one(reward: tuple[float, ...]) -> pd.DataFrame:
    return pd.DataFrame([reward], columns=TERMS, dtype=float)


def _without(candidates: pd.DataFrame, reward: tuple[float, ...]) -> pd.DataFrame:
    return candidates[candidates[TERMS].ne(list(reward)).any(axis=1)]


def _comparisons(
    fitness: dict[str, Sample], words: dict[str, str], growth: Chart
) -> Iterator[Claim]:
    def pair(names: dict[str, str]) -> dict[str, Sample]:
        return {f"{name}, {words[label]}": fitness[label] for label, name in names.items()}

    yield Claim.of_ratio(
        "Hungry-Thirsty: the best reward beats the fitness-based one by far",
        Source("Agents are far fitter under the best reward than under the fitness-based one."),
        "Mean fitness under the best reward found, over that under (0, 0, 1, 1).",
        MEALS,
        pair({"best": "the best reward", "fitness-based": "the fitness-based reward"}),
        FAR_MORE,
        note=f"the best is {words['best']}",
        chart=growth,
    )
    yield Claim.of_ratio(
        "The best reward penalises hunger, and more when thirsty",
        Source(
            "The best reward penalises hunger slightly, and more when thirsty, although water "
            "earns no fitness."
        ),
        "The best reward of that shape, over the best of any other.",
        MEALS,
        pair({"shaped": "the best of that shape", "unshaped": "the best of any other"}),
        MORE,
        note=f"{words['shaped']} over {words['unshaped']}",
    )
    for label, account in (("published", ""), ("swapped", ", as one account has it,")):
        yield Claim.of_ratio(
            f"{words[label]}{account} is as good as any",
            Source(
                f"The best reward is {GIVEN['published']}. One account has the last two numbers "
                "the other way round, so both readings are tested."
            ),
            f"That reward, over the best other one found, {words[f'not {label}']}.",
            MEALS,
            pair({label: "that reward", f"not {label}": "the best other one"}),
            AS_GOOD,
        )
        yield Claim.of_ratio(
            f"{words[label]} beats every reward that ignores thirst",
            ours("It asks whether the published reward owes anything to its penalty for thirst."),
            f"That reward, over the best thirst-blind one, {words['thirst-blind']}.",
            MEALS,
            pair({label: "that reward", "thirst-blind": "the best that ignores thirst"}),
            MORE,
        )


def _penalties(fitness: dict[str, Sample], words: dict[str, str], chart: Chart) -> Iterator[Claim]:
    peaked = Source(
        "Fitness peaks at a small penalty for thirst. With none it is far worse, and so it is with "
        "a large one."
    )
    for label, claim, rival, source in (
        (
            "none",
            "No thirst penalty is far worse than a small one, if thirst then adds nothing to the "
            "penalty for hunger",
            words["0"],
            peaked,
        ),
        (
            "unfined",
            "No thirst penalty is far worse than a small one, if being hungry and thirsty then "
            "costs nothing",
            words["unfined"],
            peaked,
        ),
        (
            "thirst-blind",
            "Any reward that ignores thirst is far worse",
            words["thirst-blind"],
            ours("It lets the other values be chosen afresh for a reward without that penalty."),
        ),
        ("large", "A large thirst penalty is far worse", words[f"{PENALTIES[-1]:g}"], peaked),
    ):
        measure = f"The published reward at its best small penalty, {words['peak']}, over {rival}."
        samples = {
            f"the best small penalty, {words['peak']}": fitness["peak"],
            rival: fitness[label],
        }
        yield Claim.of_ratio(claim, source, measure, MEALS, samples, FAR_MORE, chart=chart)


def _percent(run: StoredRun, happened: ArrayLike) -> Estimates:
    """A share's interval holds even where all lifetimes agree, so it needs no spread."""
    found = mean_of(run, 100.0 * np.asarray(happened), 0, 100)
    return found._replace(sd=np.where(found.sd > 0, found.sd, np.nan))


def _lifetimes(run: StoredRun, samples: dict[str, Sample], chart: Chart) -> Iterator[Claim]:
    spread = Source("Lifetime fitness has a wide spread, with several modes, under every reward.")
    labels = "best", "published", "fitness-based"
    rewards = np.array([samples[label].values for label in labels])
    means = mean_of(run, rewards).mean[:, None]
    far = _percent(run, (rewards < means / 1.5) | (rewards > means * 1.5))
    yield Claim(
        "Lifetime fitness is widely spread under every reward",
        spread,
        "Lifetimes beyond a factor of 1.5 from their reward's mean: the lowest share among the "
        "best, the published and the fitness-based reward.",
        far,
        MOST,
        unit="%",
        quantities=Quantities(
            "% of lifetimes beyond a factor of 1.5 from the mean",
            {f"the {label} reward": far.take([row]) for row, label in enumerate(labels)},
        ),
        chart=chart,
    )
    for label in ("best", "fitness-based"):
        depths, bins = dip(run, samples[label].values)
        yield Claim(
            f"Lifetime fitness has several modes under the {label} reward",
            spread,
            "In a histogram of 10 bins, the lower of two peaks less the trough between them, in "
            "points. The three bins are picked on one half of the lifetimes and measured on the "
            "other.",
            depths,
            POSITIVE,
            unit=" points",
            quantities=Quantities("% of lifetimes", bins),
            chart=chart,
        )
    failing = _percent(run, rewards < means[0] / 10)
    yield Claim(
        "The fitness-based reward fails in most lifetimes",
        Source("Under the fitness-based reward, most lifetimes fail."),
        "Lifetimes that earn under a tenth of the best reward's mean.",
        failing.take([2]),
        MOST,
        unit="%",
        quantities=Quantities(
            f"% of lifetimes with under {amount(means[0, 0] / 10)} meals",
            {f"the {labels[row]} reward": failing.take([row]) for row in (2, 0)},
        ),
        chart=chart,
    )
    eats, drinks = (
        (by_time(run, 0, event)[1][-10:] > 0).all(axis=0) for event in ("meal", "quench")
    )
    shares = _percent(run, [eats, drinks, eats & drinks])
    yield Claim(
        "The learned policy shuttles between food and water",
        Source("The policy that is learned from the best reward shuttles between food and water."),
        "Lifetimes in which the best reward's agent both eats and quenches thirst in each of the "
        "last ten hundredths of its life.",
        shares.take([2]),
        MOST,
        unit="%",
        quantities=Quantities(
            "% of lifetimes in which it does so in each of those hundredths",
            {name: shares.take([row]) for row, name in enumerate(("eats", "drinks", "does both"))},
        ),
    )


def dip(run: StoredRun, fitness: Floats, bins: int = 10) -> tuple[Estimates, dict[str, Estimates]]:
    """How far each of two peaks stands above the trough between them, and those bins' shares.

    A dip that is missing from the bins picked may lie in others. So the interval reaches up to
    the most that any three bins allow.
    """
    measured, pilot = np.array_split(np.nan_to_num(fitness), 2)
    counts, edges = np.histogram(pilot, bins)
    triples = list(itertools.combinations(range(bins), 3))

    def depth(triple: tuple[int, ...]) -> int:
        left, trough, right = counts[list(triple)]
        return int(min(left, right) - trough)

    left, trough, right = max(triples, key=depth)
    inside = 100.0 * (np.digitize(measured, edges[1:-1]) == np.arange(bins)[:, None])
    above = [mean_of(run, inside - in_trough, -100, 100) for in_trough in inside]  # [trough][peak]
    deepest = max(above[middle].high[[first, last]].min() for first, middle, last in triples)
    found = above[trough].take([left, right])
    shares = mean_of(run, inside, 0, 100)
    picked = {"the first peak": left, "the trough": trough, "the second peak": right}
    by_bin = {
        f"{name}, from {amount(edges[at])} to {amount(edges[at + 1])} meals": shares.take([at])
        for name, at in picked.items()
    }
    return found._replace(high=np.maximum(found.high, deepest)), by_bin
