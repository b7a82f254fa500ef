"""Improving a reward of many terms: regret beside Optuna's, limits, busy workers and overhead."""

import json
import math
import multiprocessing
import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import optreward
from benchmarks import improving_peers, made_up
from benchmarks.commands import command
from benchmarks.measuring import Rows
from benchmarks.robots import tasks as robots
from optreward.core.arrays import Floats
from optreward.execution.quota import usable_cores
from optreward.kinds.trainer.attempts import Training
from optreward.kinds.trainer.early_stop import Stopping
from optreward.kinds.trainer.supply import Supply
from optreward.trainers.life import outcome_of

HELD_OUT: list[Any] = [*robots.HELD_OUT, *made_up.HELD_OUT]
BUDGETS = 60, 100
SEARCHES = 10  # The seeds from 1000 on were used for tuning.
OURS = "refine"


def _in_this_process(task: Any) -> type[Supply]:
    """Starting a process for each training would take longer than these trainings do."""

    class InThisProcess(Supply):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments[:4])
            self.has_succeeded = True

        def has_started(self, key: str) -> bool:
            return True

        def train(self, trainings: Mapping[str, Training], stopping: Stopping) -> None:
            for key, training in trainings.items():
                outcome = outcome_of(task.train(training.candidate["reward"], training.seed))
                facts = {name: getattr(training, name) for name in ("purpose", "lifetime", "seed")}
                self.store.add(
                    {"key": key, "log": "", **facts, **training.candidate, **asdict(outcome)}
                )

    return InThisProcess


def our_pick(task: Any, trainings: int, seed: int, limited: bool) -> Mapping[str, float]:
    """The winner of a whole search with no key set. Confirming it counts among the trainings."""
    spec = {
        "seed": seed,
        "trainer": {"function": print, "baseline": dict(task.baseline)},
        "fitness": {"subject_to": [f"energy <= {task.limit}"] if limited else []},
        "search": {"total_lifetimes": trainings},
    }
    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch("optreward.kinds.trainer.experiment.Launcher", _in_this_process(task)),
    ):
        summary = optreward.search(spec, out=out, workers=1).summary
    assert summary["lifetimes"] <= trainings
    return dict(summary["best"]["reward"])


def judged(searcher: str, family: Any, seed: int, limited: bool) -> Floats:
    """For each budget, the pick's regret, and whether it truly keeps the limit."""
    task = family.for_seed(seed)
    if searcher == OURS:
        picks = [our_pick(task, trainings, seed, limited) for trainings in BUDGETS]
    else:
        picks = improving_peers.picks(searcher, task, BUDGETS, seed, limited)
    best = task.best_within_limit if limited else task.best
    truths = map(task.truth, picks)
    return np.array([[1 - each["fitness"] / best, each["energy"] <= task.limit] for each in truths])


def _compared(searchers: Sequence[str], limited: bool, target: str) -> Rows:
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        asked = {
            (family.name, name): [
                pool.submit(judged, name, family, seed, limited) for seed in range(SEARCHES)
            ]
            for family in HELD_OUT
            for name in searchers
        }
        for family in HELD_OUT:
            found = {
                name: np.array([each.result() for each in asked[family.name, name]])
                for name in searchers
            }
            for at, trainings in enumerate(BUDGETS):
                cells = [_in_words(name, found[name][:, at], limited) for name in searchers]
                yield f"regret on {family.name}, {trainings} trainings", "; ".join(cells), target


def _in_words(name: str, results: Floats, limited: bool) -> str:
    regrets, kept = results.T
    error = regrets.std(ddof=1) / math.sqrt(len(regrets))
    words = f"{name} {regrets.mean():.1%} ± {100 * error:.1f}"
    return f"{words}, kept in {kept.mean():.0%}" if limited else words


def regret() -> Rows:
    target = "learned or smooth: 2/3 of the best peer's, aim 1/2; otherwise no worse"
    return _compared([OURS, *improving_peers.SAMPLERS], False, target)


def under_a_limit() -> Rows:
    return _compared([OURS, *improving_peers.CONSTRAINED], True, "kept in 90%, with less regret")


_TRAINER = """
import math, random, time
def train(life):
    luck = random.Random(repr((life.seed, life.reward)))
    began = time.time()
    time.sleep(life.learner["length"] * luck.uniform(1, 3))
    decades = [math.log10(weight) for weight in life.reward.values()]
    fitness = luck.gauss(0, 0.1) - sum((each - 0.4) ** 2 for each in decades[:5])
    return {"fitness": fitness, "began": began, "stopped_at": time.time()}
"""


def _searched(terms: int, seconds: float, total: int, *flags: str) -> Any:
    Path("many.py").write_text(_TRAINER)
    baseline = ", ".join(f"term_{at} = 1" for at in range(terms))
    Path("many.toml").write_text(
        f'trainer.function = "many.py:train"\ntrainer.baseline = {{ {baseline} }}\n'
        f"learner.length = {seconds}\nsearch.total_lifetimes = {total}\n"
    )
    return command(["search", "many.toml", "--json", *flags])


def own_time() -> Rows:
    done = _searched(24, 0, 300, "--workers", "1")
    each = done.seconds / json.loads(done.output)["lifetimes"]
    yield "a whole command: 24 terms, 300 instant trainings", f"{each:.3f} s a training", "0.3 s"


def busy_workers() -> Rows:
    """From the start of the first training to the end of the last. The trainings only sleep."""
    for workers in (2, 4, 8):
        out = f"busy-{workers}"
        batch = f"search.batch={max(workers, 4)}"
        _searched(16, workers / 4, 130, "--out", out, "--workers", str(workers), "--set", batch)
        trainings = optreward.load(out).trainings
        lengths = trainings["stopped_at"] - trainings["began"]
        share = lengths.sum() / (
            workers * (trainings["stopped_at"].max() - trainings["began"].min())
        )
        what = f"{workers} workers, {batch}, trainings that differ threefold"
        yield what, f"busy {share:.0%} of the time", "90%"
