"""How often failures are rightly told from chance, over many runs that train in this process."""

import itertools
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from optreward.analysis.failures import RISK, FailureCondition, meets, shared_values
from optreward.execution.progress import Meter
from optreward.kinds.interface import PLAY_OFF
from optreward.kinds.registry import resolve
from optreward.kinds.trainer.early_stop import stopping_of
from optreward.kinds.trainer.inherited import Inheritance
from optreward.kinds.trainer.launcher import Launcher
from optreward.kinds.trainer.scheduler import TrainerScheduler
from optreward.problems.interface import Reply, Unit
from optreward.trainers.life import TrainingOutcome


class Bench:
    """An executor and a store in one. `train` gives a fitness, or None for a failure."""

    workers = room = 1

    def __init__(self, train, settings, seed):
        self.train, self.by_key, self.replies = train, {}, []
        spec = {"trainer": {"function": train}, "reward": {"bounds": {"a": [0, 1], "b": [0, 1]}}}
        self.experiment = each = resolve(spec | {"seed": seed}, settings)
        meter = Meter("", 1, shown=False)
        launcher = Launcher(self, meter, self, each.trainer, None, each.problem.steps)
        launcher.patience = 100
        self.scheduler = TrainerScheduler(launcher, each.problem, each.space, Inheritance())

    def submit(self, program, job, steps, ticket):
        fitness = self.train(job.work)
        outcome = TrainingOutcome(fitness, failure="it failed" if fitness is None else "")
        self.replies.append((ticket, Reply(0, result=outcome)))

    def collect(self, timeout):
        return [self.replies.pop()]

    def forget_failures(self):
        pass

    def new_folder(self, purpose, lifetime, key):
        return Path(key)

    def add(self, record):
        self.by_key[record["key"]] = record

    def score(self, rows, lifetimes=10, purpose="evaluate"):
        unit = Unit(np.array(rows, float), purpose, range(lifetimes))
        return next(self.scheduler.score(self.experiment.problem, [unit]))

    def winner(self):
        each, deal = self.experiment, self.experiment.deal("choose")
        found = self.scheduler.drive(
            each.problem, each.search.begin(each.space, deal, 80), "choose"
        )
        found, _ = self.scheduler.review(found, deal)
        return found.candidates[found.ranking[0]]

    @property
    def retries(self):
        return len(self.by_key) - self.scheduler.lifetimes


def hills(a, b):
    """One of 100 where a is above 0.5, and one of 96 where it is below."""
    return max(top * np.exp(-((a - at) ** 2 + (b - 0.5) ** 2) / 0.08) for top, at in TOPS)


TOPS = (100, 0.8), (96, 0.2)
WAYS = ["by seed and reward", "by seed", "by neither"]


def trainer(risk, way):
    """It fails with the chance `risk(a)`, as decided in one of the `WAYS`."""
    machine = random.Random(0)

    def train(life):
        rng = random.Random(f"{life.seed} {life.reward}")
        draws = [rng.random(), random.Random(life.seed).random(), machine.random()]
        if draws[WAYS.index(way)] < risk(life.reward["a"]):
            return None
        return hills(**life.reward) + rng.gauss(0, 5)

    return train


@pytest.mark.parametrize("way", WAYS)
def test_failures_by_chance_leave_the_mean_where_it_is_and_cost_few_retries(way):
    train = trainer(lambda a: 0.1, way)
    benches = [Bench(train, {}, seed) for seed in range(100)]
    means = np.array([each.score([[0.8, 0.5], [0.2, 0.5]])["fitness"].mean(1) for each in benches])
    assert np.isnan(means).mean() <= 0.02
    assert np.nanmean(means, axis=0) == pytest.approx([100, 96], abs=3 * 5 / np.sqrt(1000))
    assert np.mean([each.retries for each in benches]) < 3 * 2  # Two lifetimes fail in each.


@pytest.mark.parametrize("way", WAYS)
def test_a_reward_that_fails_half_of_the_time_is_blamed_and_a_safe_one_is_not(way):
    train = trainer(lambda a: 0.5 * (a > 0.5), way)
    found = [Bench(train, {}, seed).score([[0.8, 0.5], [0.2, 0.5]]) for seed in range(60)]
    risky, safe = np.mean([arrays["failed"].any(axis=1) for arrays in found], axis=0)
    assert (risky > 0.85, safe) == (True, 0)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("settings", [{}, {"trainer.failed_fitness": 0}, {"search.method": "race"}])
def test_a_safe_reward_wins_over_one_that_is_a_little_better_when_it_survives(way, settings):
    train = trainer(lambda a: 0.5 * (a > 0.5), way)
    winners = [Bench(train, settings, seed).winner() for seed in range(3)]
    assert all(a <= 0.5 for a, _ in winners)
    assert np.median([hills(*winner) for winner in winners]) > 90


def test_a_risky_control_has_no_fitness_in_a_play_off_even_if_its_few_lifetimes_survive():
    lucky = 0
    for seed in range(30):
        bench = Bench(trainer(lambda a: 0.5 * (a > 0.5), WAYS[0]), {}, seed)
        bench.score(np.random.default_rng(seed).random((80, 2)), 1, "choose")
        arrays = bench.score([[0.2, 0.5], [0.8, 0.5]], 2, PLAY_OFF)
        assert not np.isnan(arrays["fitness"][0]).any()
        lucky += not np.isnan(arrays["fitness"][1]).any()
    assert lucky <= 2  # A quarter of them survive both lifetimes.


def test_a_search_finds_the_top_although_a_tenth_of_all_trainings_crash():
    train = trainer(lambda a: 0.1, WAYS[0])
    assert np.mean([hills(*Bench(train, {}, seed).winner()) for seed in range(5)]) > 96


def test_a_node_that_takes_most_of_a_candidates_lifetimes_with_it_is_no_cause_for_blame():
    calls = itertools.count()
    bench = Bench(lambda life: None if 100 <= next(calls) < 108 else 1, {}, 0)
    bench.score(np.random.default_rng(0).random((100, 2)), 1, "choose")
    assert (bench.score([[0.5, 0.5]], 10, "confirm")["fitness"] == 1).all()
    assert bench.retries == 8


def test_rewards_that_always_fail_are_soon_tried_no_more():
    bench = Bench(trainer(lambda a: a > 0.5, WAYS[0]), {}, 0)
    assert bench.score([[0.8, 0.5], [0.2, 0.5]], 30)["failed"].sum(axis=1).tolist() == [30, 0]
    assert bench.retries == 2
    bench = Bench(trainer(lambda a: a > 0.5, WAYS[0]), {}, 0)
    rounds = np.random.default_rng(0).random((10, 20, 2))
    spent = [(bench.score(rows, 1, "choose"), bench.retries)[1] for rows in rounds]
    assert spent[-1] - spent[1] < 8  # Of about 80 that failed since.


def test_where_failures_come_back_with_their_seed_it_is_soon_not_tried_twice():
    bench = Bench(trainer(lambda a: 0.15, WAYS[0]), {}, 0)
    for rows in np.random.default_rng(0).random((20, 10, 2)):
        bench.score(rows, 1, "choose")
    repeats = [each for each in bench.scheduler.history.asked.values() if each.repeat]
    assert 2 <= len(repeats) <= 6 and bench.retries > 20


@pytest.mark.parametrize("columns", [1, 24])
def test_failures_by_chance_are_seldom_said_to_share_values(columns):
    rng, runs = np.random.default_rng(0), 200
    alarms = sum(
        bool(shared_values(table(rng, columns), rng.random(100) < 0.1)) for _ in range(runs)
    )
    assert alarms <= runs * RISK + 2 * np.sqrt(runs * RISK)


def table(rng, columns, rows=100):
    return pd.DataFrame(rng.random((rows, columns))).rename(columns=str)


def test_a_corner_a_band_and_a_word_are_found_among_many_columns():
    values = table(np.random.default_rng(0), 24, 300).assign(net=["mlp", "cnn", "rnn"] * 100)
    top = (values["3"].rank() > 296).to_numpy()
    assert shared_values(values, top) == [FailureCondition("3", low=values["3"][top].min())]
    band = values["5"].between(0.4, 0.5).to_numpy()
    assert (meets(values, shared_values(values, band)) == band).all()
    corner = ((values["net"] == "cnn") & (values["7"] < 0.4)).to_numpy()
    found = shared_values(values, corner)
    assert {each.column for each in found} == {"net", "7"}
    assert (meets(values, found) == corner).all()


def test_a_stopped_lifetime_counts_as_what_its_curve_foretells_and_not_as_a_good_one():
    ends = [20, 40, *range(90, 110)]
    whole = {"failure": "", "stopped": False}
    stopping = stopping_of(
        [whole | {"fitness": end, "curve": [(n, end * n / 8) for n in range(9)]} for end in ends]
    )
    assert stopping.bar.at(4) > 15
    assert stopping.forecast([(2, 7.5), (4, 15)]) == pytest.approx(30)
