"""Whether our networks learn as Stable-Baselines3's do, and whether a reward carries over to it."""

import time
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from scipy import stats

import optreward
from benchmarks.commands import command
from benchmarks.learning_cases import CASES, HOPPER, Case
from benchmarks.measuring import Rows
from optreward.analysis.means import means_of
from optreward.core.arrays import Floats
from optreward.reports.wording import with_interval

THEIR_SEEDS = 16
OUR_SEEDS = 64
BINS = 5


def both_curves(case: Case) -> tuple[Floats, Floats]:
    """Ours and theirs [lifetime, point]: the mean return in each time bin, and in the tests."""
    from benchmarks import stable_baselines

    settings = {"learner": case.learner, "lifetime": {"steps": case.steps, "bins": BINS}}
    run = optreward.evaluate(case.domain, lifetimes=OUR_SEEDS, settings=settings)
    means = (run.events["episode_fitness"] / run.events["episodes"]).to_numpy().reshape(-1, BINS)
    curve = partial(stable_baselines.curve, case.env, optreward.as_stable_baselines(run), BINS)
    theirs = np.array([curve(seed) for seed in range(THEIR_SEEDS)])
    return np.column_stack([means, run.lifetimes["fitness"]]), theirs


def _with_errors(lifetimes: Floats) -> str:
    """Each point's mean and its standard error."""
    means = np.nanmean(lifetimes, axis=0)
    errors = stats.sem(lifetimes, nan_policy="omit")
    return ", ".join(f"{mean:.0f} ± {error:.1f}" for mean, error in zip(means, errors, strict=True))


def curves(cases: Sequence[Case] = CASES) -> Rows:
    for case in cases:
        ours, theirs = both_curves(case)
        with warnings.catch_warnings(action="ignore"):  # Every lifetime may score the same.
            test = stats.ttest_ind(ours, theirs, equal_var=False, nan_policy="omit")
            compared = f"{_with_errors(ours)} against {_with_errors(theirs)}"
        yield (
            f"`{case.learner['name']}` on {case.env}",
            f"{compared}; least p {np.nan_to_num(test.pvalue, nan=1).min():.2g}",
            f"p above {0.05 / len(cases) / (BINS + 1):.2g}",
        )


def normalized() -> Rows:
    return curves([HOPPER])


def _car_terms(before: Any, action: int, after: Any, info: Any) -> dict[str, float]:
    position, velocity = map(float, after)
    height = (1 + np.sin(3 * position)) / 2
    goal = position >= 0.5 and velocity >= 0
    return {"speed": abs(velocity) / 0.07, "height": height, "goal": goal}


def _retrained(run: optreward.Run, name: str, seed: int) -> float:
    from benchmarks import stable_baselines

    arguments = optreward.as_stable_baselines(run, name)
    shift = arguments["reward_shift"]

    def make() -> Any:
        env = optreward.Rewarded(gymnasium.make("MountainCar-v0"), arguments["reward"], _car_terms)
        return gymnasium.wrappers.TransformReward(env, lambda paid: float(paid) + shift)

    model = stable_baselines.model(make, arguments, seed).learn(arguments["total_timesteps"])
    return stable_baselines.tested(model, "MountainCar-v0", arguments, seed)


def mountain_car() -> Rows:
    """The search from an empty cache, and then its finalists in Stable-Baselines3."""
    words = ["search", "mountain-car", "--out", "run", "--workers", "2"]
    spent = command(words, OPTREWARD_CACHE=str(Path("cache").absolute())).seconds
    yield "`search mountain-car`, compilation included", f"{spent:.0f} s", "under 600 s"
    run = optreward.load("run")
    best, baseline = (run.summary[name]["fitness"] for name in ("best", "baseline"))
    yield "its winner", with_interval(best), "above -160"
    yield "its own reward", with_interval(baseline), "below the winner"
    scores = np.array(
        [
            [_retrained(run, name, seed) for seed in range(THEIR_SEEDS)]
            for name in ("best", "baseline")
        ]
    )
    found = means_of(np.vstack([scores, scores[0] - scores[1]])).rows()
    for name, row in zip(("the winner", "its own reward", "the gain"), found, strict=True):
        yield f"in Stable-Baselines3: {name}", with_interval(row), ""


def gymnasium_tasks() -> Rows:
    """Real environments, each under its own reward, before and after learning."""
    learner = {"n_envs": 8, "n_steps": 256, "batch_size": 256, "learning_rate": 1e-3}
    for name, steps in [
        ("LunarLander-v3", 409_600),
        ("minigrid:MiniGrid-DoorKey-5x5-v0", 102_400),
        ("Hopper-v5", 204_800),
    ]:
        settings = {"learner": learner, "lifetime.steps": steps, "lifetime.bins": 50}
        began = time.perf_counter()
        run = optreward.evaluate(f"gymnasium:{name}", lifetimes=4, settings=settings, workers=2)
        speed = run.summary["steps"] / (time.perf_counter() - began) / 2
        first = run.events.query("step <= @steps / 25")[["episode_fitness", "episodes"]].sum()
        after = with_interval(run.summary["candidates"][0]["fitness"])
        found = f"from {first.iloc[0] / first.iloc[1]:.3g} to {after}; {speed:,.0f} steps/s a core"
        yield f"{name}, {steps:,} steps", found, "it learns"
