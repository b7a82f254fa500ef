"""The speed of the learners with networks or tiles, beside their peers on one core."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import optreward
from benchmarks.commands import command
from benchmarks.kernels import ROOT, in_yardsticks
from benchmarks.measuring import Rows, rate
from optreward.engine.cpu.networks.matrices import WIDE_REGISTERS, Numbers
from optreward.numerics.kernels import Kernel, aligned_zeros
from optreward.numerics.vectors import fma, load_like, store, zeros

ROUNDS = 3
PPO: dict[str, Any] = {"name": "deep-ppo", "n_envs": 8, "n_steps": 128}
SETTINGS = {
    "10 epochs, batches of 64": (PPO | {"n_epochs": 10, "batch_size": 64}, 45),
    "4 epochs, batches of 256": (PPO | {"n_epochs": 4, "batch_size": 256}, 35),
}
# The floats in each of six chains, which fit the registers. A width that is no power of two
# compiles to far slower code.
CHAINED = 64 if WIDE_REGISTERS else 16


def ours(spec: str, learner: dict[str, Any], steps: int, lifetimes: int) -> int:
    settings = {"learner": learner, "lifetime.steps": steps, "lifetime.score": "life"}
    run = optreward.evaluate(spec, lifetimes=lifetimes, settings=settings, workers=1)
    return int(run.summary["steps"])


def theirs(learner: dict[str, Any], steps: int) -> Callable[[], int]:
    from benchmarks.stable_baselines import model

    settings = {"learner": learner, "lifetime.steps": 1}
    run = optreward.evaluate("cart-pole", lifetimes=1, settings=settings)
    arguments = optreward.as_stable_baselines(run)
    return lambda: int(model("CartPole-v1", arguments, 0).learn(steps).num_timesteps)


def fastest(
    *works: Callable[[], int], clock: Callable[[], float] = time.process_time
) -> list[float]:
    """The rate of each in its fastest round. They take turns, since neighbours only slow them."""
    return list(np.max([[rate(work, clock) for work in works] for _ in range(ROUNDS)], axis=0))


def times(our_rate: float, their_rate: float) -> str:
    return f"{our_rate / their_rate:.3g} times ({our_rate:,.0f} and {their_rate:,.0f} steps/s)"


@Kernel
def _fused(numbers: Numbers, turns: int) -> int:
    """Nothing but fused multiply-adds. Gives the operations."""
    factor = load_like(zeros(numbers, CHAINED), numbers, 0)
    a, b, c, d, e, f = factor + 1, factor + 2, factor + 3, factor + 4, factor + 5, factor + 6
    for _ in range(turns):
        a, b, c = fma(a, 0.5, 1), fma(b, 0.5, 1), fma(c, 0.5, 1)
        d, e, f = fma(d, 0.5, 1), fma(e, 0.5, 1), fma(f, 0.5, 1)
    store(numbers, 0, a + b + c + d + e + f)
    return 12 * CHAINED * turns


def _large_product(square: Numbers) -> int:
    with threadpool_limits(1):
        return 2 * len(square @ square) ** 3


def _operations(epochs: int) -> int:
    """Of the matrix products for one step: a pass to act, and three for each epoch."""
    return 2 * (2 * (4 * 64 + 64 * 64) + 64 * 3) * (1 + 3 * epochs)


def speeds() -> Rows:
    from benchmarks import jax_ppo

    limits = [partial(_large_product, np.ones((2048, 2048), np.float32))]
    limits.append(partial(_fused, aligned_zeros(64, np.float32), 10**8))
    for name, (learner, target) in SETTINGS.items():
        ours("cart-pole", learner, 1, 1)
        widths = [
            partial(jax_ppo.work, 20_480, learner["n_epochs"], learner["batch_size"], n)
            for n in (1, 8)
        ]
        for work in widths:
            work()
        work = partial(ours, "cart-pole", learner, 102_400, 8)
        rates = fastest(work, theirs(learner, 8192), *limits, *widths)
        our_rate, their_rate, blas, peak = rates[:4]
        jax_rate = max(rates[4:])
        yield (
            f"`deep-ppo`, {name}, over Stable-Baselines3",
            times(our_rate, their_rate),
            f"{target} times",
        )
        yield "over JAX, at the better of 1 and 8 seeds", times(our_rate, jax_rate), "ahead"
        done = our_rate * _operations(learner["n_epochs"])
        yield (
            "of NumPy's large products",
            f"{done / blas:.0%} of {blas / 1e9:.0f} GFLOPS",
            "aim 75%",
        )
        yield "of bare fused multiply-adds", f"{done / peak:.0%} of {peak / 1e9:.0f} GFLOPS", ""
    learner = {"name": "dqn"}
    ours("cart-pole", learner, 1, 1)
    found = fastest(partial(ours, "cart-pole", learner, 102_400, 8), theirs(learner, 10_000))
    yield "`dqn`, over Stable-Baselines3", times(*found), "20 times"
    learner, _ = next(iter(SETTINGS.values()))
    work = partial(ours, "gymnasium:CartPole-v1", learner, 102_400, 4)
    found = fastest(work, theirs(learner, 8192), clock=time.perf_counter)
    yield "`deep-ppo` on `gymnasium:CartPole-v1`, by the wall clock", times(*found), "12 times"
    learner = {"name": "tile-q"}
    ours("mountain-car", learner, 1, 1)
    work = partial(ours, "mountain-car", learner, 204_800, 200)
    yield "`tile-q` on `mountain-car`", in_yardsticks(work), "0.1; aim 0.3"


def compiling() -> Rows:
    """A user's simulator, when only the networks are in the cache."""

    def seconds(spec: str) -> str:
        words = ["evaluate", spec, "--lifetimes", "1"]
        return f"{command(words, 'lifetime.steps=100', OPTREWARD_CACHE=str(cache)).seconds:.1f} s"

    cache = Path("cache").absolute()
    users_spec = str(ROOT / "searches/locked-room.toml")
    yield "`cart-pole`, with an empty cache", seconds("cart-pole"), ""
    kernels = len(list(cache.glob("*/lock")))
    yield "then a user's simulator", seconds(users_spec), "under 20 s"
    yield "and again", seconds(users_spec), ""
    yield "kernels that it added", str(len(list(cache.glob("*/lock"))) - kernels), "1"
