"""Booth et al. (2023): a reward that is tuned to one learner misleads another."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from optreward.analysis.fitness import fitness_of
from optreward.analysis.means import interval
from optreward.core.arrays import Floats
from optreward.domains.hungry_thirsty import HungryThirsty
from optreward.numerics import streams
from optreward.papers.claims import MORE, POSITIVE, Claim, Findings, Quantities, Source, about
from optreward.papers.lab import Lab, Paper, Study, as_words
from optreward.reports import figures
from optreward.reports.charts import BLUE, GREY, Chart, ChartAxis

PRESET = "hungry-thirsty"
TERMS = list(HungryThirsty.terms)
STEPS = 2000 * 200
SETTINGS = {
    "domain.size": 4,
    "domain.start": "fed",
    "lifetime.steps": STEPS,
    "lifetime.episode": 200,
    "lifetime.score": "test-episodes",
    "reward.paid_on": "departure",
    "learner.alpha": 0.05,
    "learner.epsilon": 0.15,
    "learner.q_noise": 0,
}
VALUES = (-1, -0.5, -0.1, -0.05, 0, 0.05, 0.1, 0.5, 1)
LEARNERS = {
    "gamma 0.99, alpha 0.05": {"gamma": 0.99, "alpha": 0.05},
    "gamma 0.8": {"gamma": 0.8, "alpha": 0.05},
    "gamma 0.5": {"gamma": 0.5, "alpha": 0.05},
    "alpha 0.25": {"gamma": 0.99, "alpha": 0.25},
}
USUAL, *OTHERS = LEARNERS
WINNERS = [((-0.05, -0.05, 0.5, 0.5), 0.99, 123_000), ((-0.05, 0, 0.05, 0.5), 0.8, 131_600)]
THEIR_LIFETIMES = 10
MEALS = "mean meals in the test episodes of a life"

SAMPLE = 320  # rewards of the grid, unless in full
SHORTLIST = 12
MAX_SPECKS = 600
RESAMPLES = 400  # of the bootstrap


def their_rewards() -> pd.DataFrame:
    """The grid, without the rewards in which neither fed term exceeds either hungry term."""
    grid = itertools.product(VALUES, repeat=4)
    return pd.DataFrame(
        [values for values in grid if max(values[2:]) > min(values[:2])], columns=TERMS, dtype=float
    )


def _method(lab: Lab) -> str:
    total = len(their_rewards())
    return (
        f"{total if lab.full else SAMPLE:,} of the paper's {total:,} rewards, each scored twice on "
        "12 lifetimes of 2,000 episodes under each learner. Noise alone changes a ranking, so the "
        "change between learners is set against the change between two trials of one learner."
    )


def _test_rankings(lab: Lab, found: Findings) -> None:
    rewards = their_rewards()
    if not lab.full:
        order = streams.keys(lab.seed, "booth-2023", np.arange(len(rewards))).argsort()
        rewards = rewards.iloc[np.sort(order[:SAMPLE])]
    everyone = pd.concat([rewards.assign(**learner) for learner in LEARNERS.values()])
    settings = {**SETTINGS, "search.lifetimes": 12}
    twice = [
        lab.trial(f"ranking-{number}", PRESET, settings, everyone, number) for number in (2, 3)
    ]
    # [trial, learner, reward]
    means = np.array([run.candidates["mean"] for run in twice]).reshape(2, len(LEARNERS), -1)
    means = np.nan_to_num(means)
    needs = [lab.lives(STEPS)]
    found.add(twice, *_rankings(lab, means), needs=needs, sample="rewards")
    found.add(["transfer"], *_misleading(lab, rewards, means.mean(axis=0)), needs=needs)
    found.charts.append(_two_trials(means, 0, "The same learner twice", GREY))


def _two_trials(means: Floats, row: int, title: str, colour: str) -> Chart:
    """Each reward's fitness under the usual learner, against that under the one in this row."""
    every = max(1, means.shape[2] // MAX_SPECKS)
    x = ChartAxis(f"fitness at {USUAL}, first trial")
    chart = Chart(title, x, ChartAxis(f"at {list(LEARNERS)[row]}, second trial"))
    chart.add("specks", means[0, 0, ::every], means[1, row, ::every], colour)
    return chart


def _agreement(scores: Floats) -> Floats:
    """Kendall's tau between two trials of one learner, and that between trials of two.

    The rows of `scores` are two trials of the usual learner, and then two of another.
    """
    usual_first, usual_second, other_first, other_second = scores
    within = _tau(usual_first, usual_second), _tau(other_first, other_second)
    across = _tau(usual_first, other_second), _tau(other_first, usual_second)
    return np.asarray(np.nan_to_num(np.mean([within, across], axis=1)))


def _tau(one: Floats, other: Floats) -> float:
    return float(stats.kendalltau(one, other).statistic)


def _rankings(lab: Lab, means: Floats) -> Iterator[Claim]:
    generator = np.random.default_rng(lab.seed)
    for row, name in enumerate(OTHERS, 1):
        scores = np.vstack([means[:, 0], means[:, row]])
        same, across = _agreement(scores)
        size = scores.shape[1]
        samples = generator.integers(size, size=(RESAMPLES, size))
        sames, acrosses = np.transpose([_agreement(scores[:, sample]) for sample in samples])
        low, high = np.quantile([sames - acrosses, sames, acrosses], [0.025, 0.975], axis=1)
        taus = interval([same - across, same, across], low, high, size)
        yield Claim(
            f"The ranking of rewards changes with {name}",
            Source("The ranking of rewards changes with the learner's gamma and alpha."),
            "Kendall's tau between two trials of one learner, less that between trials of this "
            f"one and of {USUAL}. The interval is a bootstrap over rewards.",
            taus.take([0]),
            POSITIVE,
            unit="",
            note=f"tau {across:.2f} between learners, {same:.2f} within",
            quantities=Quantities(
                "Kendall's tau",
                {"two trials of one learner": taus.take([1]), "two learners": taus.take([2])},
            ),
            chart=_two_trials(means, row, f"Each reward at {name}", BLUE),
        )


def _misleading(lab: Lab, rewards: pd.DataFrame, means: Floats) -> Iterator[Claim]:
    lists = {
        name: rewards.iloc[np.argsort(-scores, kind="stable")[:SHORTLIST]].assign(**learner)
        for (name, learner), scores in zip(LEARNERS.items(), means, strict=True)
    }
    tuned = lab.choose("pilot", PRESET, {**SETTINGS, "search.lifetimes": 120}, lists)[TERMS]
    pairs = [
        tuned.loc[[name, USUAL]].assign(
            **LEARNERS[name], name=[f"{name}: its own", f"{name}: the usual's"]
        )
        for name in OTHERS
    ]
    run = lab.evaluate("transfer", PRESET, SETTINGS, pairs, 600)
    words = {name: as_words(row, TERMS) for name, row in tuned.iterrows()}
    for row, name in enumerate(OTHERS):
        yield Claim.of_ratio(
            f"The reward tuned at {USUAL} misleads a learner with {name}",
            Source("A reward that is tuned to one learner misleads another."),
            "That learner's fitness under its own best reward, over that under the other's.",
            MEALS,
            {
                f"its own best reward, {words[name]}": fitness_of(run, 2 * row),
                f"the other's, {words[USUAL]}": fitness_of(run, 2 * row + 1),
            },
            MORE,
            note=f"{words[name]} over {words[USUAL]}",
        )


def _test_winners(lab: Lab, found: Findings) -> None:
    rewards = pd.DataFrame(
        [(*values, gamma) for values, gamma, _ in WINNERS], columns=[*TERMS, "gamma"]
    )
    names = [f"their winner at gamma {gamma}" for _, gamma, _ in WINNERS]
    run = lab.evaluate("winners", PRESET, SETTINGS, rewards.assign(name=names), 1200)
    shown = {
        row: f"{as_words(rewards.iloc[row], TERMS)} at gamma {gamma}"
        for row, (_, gamma, _) in enumerate(WINNERS)
    }
    chart = figures.growth(run, shown, title="The published winners, scored again")
    for row, (_, _, score) in enumerate(WINNERS):
        measured = fitness_of(run, row).mean()
        found.add(
            [run],
            Claim(
                f"The published winner {shown[row]} scores as plotted",
                Source(
                    "It plots the score of this winner of its search.", f"about {score:,} meals"
                ),
                "Its mean fitness on fresh lifetimes. The published score, read off a figure, "
                f"is the highest of thousands of means of {THEIR_LIFETIMES} lifetimes. Its range "
                "is 15%, or twice the standard error of such a mean where that is wider.",
                measured,
                about(score, measured.sd[0] / np.sqrt(THEIR_LIFETIMES)),
                unit="",
                quantities=Quantities(MEALS, {shown[row]: measured}),
                chart=chart,
            ),
            needs=[lab.lives(STEPS, exactly=True)],
        )


PAPER = Paper(
    citation=(
        'Booth, Knox, Shah, Niekum, Stone and Allievi (2023), "The perils of trial-and-error '
        'reward design", AAAI.'
    ),
    background=(
        "A Q-learner in a 4x4 Hungry-Thirsty can eat only when not thirsty, and fitness counts "
        "meals. A reward's values are for being hungry and thirsty, hungry only, thirsty only, "
        "and neither. Learners differ in their discount, gamma, or their learning rate, alpha."
    ),
    method=_method,
    unpublished="the winners' exact scores, and the environments that their lifetimes drew",
    presets=(PRESET,),
    studies={"rankings": Study(_test_rankings, 6), "winners": Study(_test_winners, 2)},
)
