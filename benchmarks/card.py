"""The speed of --device cuda through the public functions, beside JAX on the same GPU."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import optreward
from benchmarks.measuring import Rows, rate
from benchmarks.networks import SETTINGS, fastest, times
from optreward.papers.singh_2009.hungry_thirsty import FULL_GRID

CANDIDATES = 3240
LIFETIMES = 960
JAX_WIDTHS = 2048, 8192, 32_768
"""Its draws are made at once, and those of more lifetimes would not fit."""

AGENTS = 1584
AGENT_STEPS = 409_600
JAX_SEEDS = 528, 2112, 8448
JAX_STEPS = 20_480
PPO_TARGETS = "2 times; aim 3", "1.4 times; aim 2"


def _tables() -> int:
    rewards = np.random.default_rng(0).uniform(-1, 1, (CANDIDATES, 4))
    run = optreward.evaluate("hungry-thirsty", rewards, lifetimes=LIFETIMES, device="cuda")
    return int(run.record["attempts"][0]["device_steps"])


def _networks(learner: dict[str, Any]) -> int:
    settings = {"learner": learner, "lifetime.steps": AGENT_STEPS, "lifetime.score": "life"}
    run = optreward.evaluate("cart-pole", lifetimes=AGENTS, settings=settings, device="cuda")
    return int(run.record["attempts"][0]["device_steps"])


def _over_jax(ours: Callable[[], int], widths: list[Callable[[], int]]) -> str:
    for work in (ours, *widths):
        work()
    return times(*fastest(ours, max(widths, key=rate), clock=time.perf_counter))


def _seconds_once_compiled(spec: str, settings: dict[str, Any]) -> str:
    optreward.search(spec, settings=settings, device="cuda")
    began = time.perf_counter()
    optreward.search(spec, settings=settings, device="cuda")
    return f"{time.perf_counter() - began:.1f} s"


def speeds() -> Rows:
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"  # Otherwise JAX keeps most of the card.
    import jax

    from benchmarks import jax_baseline, jax_ppo
    from optreward.card.jobs import the_card

    card = the_card()
    if card.is_simulated or jax.default_backend() != "gpu":
        raise SystemExit("This benchmark needs a real GPU, and a JAX that uses it.")
    yield "the GPU", card.name, ""
    widths: list[Callable[[], int]] = [partial(jax_baseline.work, width) for width in JAX_WIDTHS]
    yield "Hungry-Thirsty, over JAX", _over_jax(_tables, widths), "10 times; aim 15"
    seconds = _seconds_once_compiled("hungry-thirsty", FULL_GRID | {"search.method": "exhaustive"})
    yield "3,240 rewards x 320 lifetimes, exhaustively", seconds, "5 s; aim 2 s"
    for (name, (learner, _)), target in zip(SETTINGS.items(), PPO_TARGETS, strict=True):
        train = partial(jax_ppo.work, JAX_STEPS, learner["n_epochs"], learner["batch_size"])
        widths = [partial(train, seeds) for seeds in JAX_SEEDS]
        yield (
            f"`deep-ppo`, {name}, over JAX",
            _over_jax(partial(_networks, learner), widths),
            target,
        )
    yield "`search mountain-car`", _seconds_once_compiled("mountain-car", {}), "20 s"
