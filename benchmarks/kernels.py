"""Steps a second through `evaluate`, with all its overheads but compilation."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import optreward
from benchmarks import textbook
from benchmarks.measuring import Rows, rate
from optreward.core.arrays import Floats

ROUNDS = 5
ROOT = Path(__file__).resolve().parent.parent


def evaluate(preset: str, rewards: Any, lifetimes: int, **options: Any) -> int:
    return int(optreward.evaluate(preset, rewards, lifetimes=lifetimes, **options).summary["steps"])


def many(count: int, terms: int) -> Floats:
    """Random rewards, [candidate, term]."""
    return np.random.default_rng(0).uniform(-1, 1, (count, terms))


def in_turns(ours: Callable[[], int], theirs: Callable[[], int]) -> tuple[float, float, float]:
    """In CPU time, the medians over rounds taken in turns: of the ratio, and of each speed."""
    rates = np.array(
        [[rate(work, time.process_time) for work in (ours, theirs)] for _ in range(ROUNDS)]
    )
    our_rate, their_rate = np.median(rates, axis=0)
    return float(np.median(rates[:, 0] / rates[:, 1])), our_rate, their_rate


def in_yardsticks(ours: Callable[[], int]) -> str:
    textbook.work(1)
    ratio, our_rate, their_rate = in_turns(ours, textbook.work)
    return f"{ratio:.3g} yardsticks ({our_rate / 1e6:.3g}M and {their_rate / 1e6:.3g}M steps/s)"


def speeds() -> Rows:
    evaluate("hungry-thirsty", None, 1)
    cases = [
        ("Hungry-Thirsty, 512 candidates", "hungry-thirsty", many(512, 4), 48, "15; aim 25"),
        ("Boxes STEP, 4,096 candidates", "boxes-step", many(4096, 5), 48, "10"),
        ("Hungry-Thirsty, one candidate", "hungry-thirsty", textbook.REWARD, 18_000, "6"),
    ]
    for name, preset, rewards, lifetimes, target in cases:
        work = partial(evaluate, preset, rewards, lifetimes, workers=1)
        yield name, in_yardsticks(work), f"at least {target}"


def learners() -> Rows:
    """Hungry-Thirsty under the published reward, and a user's domain."""
    cases: list[tuple[str, dict[str, Any], int, str]] = [
        ("`reinforce`", {"learner.name": "reinforce"}, 1920, "at least 3; aim 6"),
        ("`actor-critic`", {"learner.name": "actor-critic"}, 1920, "at least 3; aim 6"),
        ("`sarsa`", {"learner.name": "sarsa"}, 960, "at least 1.2; aim 3"),
        ("`ppo`", {"learner.name": "ppo"}, 960, "at least 1.2; aim 3"),
        ("`q-learning`", {}, 9600, ""),
        ("with a fitness of counts", {"fitness.counts": _late}, 9600, "the same"),
        ("with a fitness of the history", {"fitness.history": _meals}, 96, ""),
        (
            "with features of history",
            {"reward.features": ["recency", "novelty"]},
            1920,
            "at least 3; aim 6",
        ),
    ]
    for name, settings, lifetimes, target in cases:
        reward = textbook.REWARD.tolist() + [-0.001 for _ in settings.get("reward.features", ())]
        work = partial(evaluate, "hungry-thirsty", reward, workers=1, settings=settings)
        work(1)
        yield name, in_yardsticks(partial(work, lifetimes)), target
    work = partial(evaluate, str(ROOT / "searches/key-and-door.toml"), many(512, 4), workers=1)
    work(1)
    yield "a user's domain, with episodes of up to 100 steps", in_yardsticks(partial(work, 48)), ""


def _late(counts: Any) -> Any:
    return counts["meal"][:, 50:].sum(axis=1)


def _meals(history: Any) -> Any:
    return history["meal"].sum()


def jax_baseline() -> Rows:
    """At the best of several widths of `vmap`."""
    from benchmarks import jax_baseline as baseline

    widths = [partial(baseline.work, width) for width in (8, 32, 128)]
    for work in widths:
        work()
    work = max(widths, key=lambda each: rate(each, time.process_time))
    yield f"JAX, `vmap` of {work.args[0]} over `scan`", in_yardsticks(work), ""
    theirs = np.mean([textbook.live(textbook.successors(), textbook.REWARD, n) for n in range(256)])
    meals = f"{baseline.meals(256).mean():.0f}; {theirs:.0f}"
    yield "its meals, and the yardstick's", meals, "alike"


def machines() -> Rows:
    """The four Office tasks, in real steps."""
    cases = {
        "q-learning": (1600, "at least 2"),
        "crm": (640, "at least 1.2; aim 3"),
        "hrm": (640, ""),
    }
    for learner, (lifetimes, target) in cases.items():
        work = partial(evaluate, "office", None, workers=1, settings={"learner.name": learner})
        work(1)
        yield f"Office, `{learner}`", in_yardsticks(partial(work, lifetimes)), target


def generations() -> Rows:
    """Searches whose rounds are small, beside an `evaluate` of about as many steps."""

    def search(method: str, budget: float = 2e9) -> int:
        settings = {"search.method": method, "search.budget": budget}
        return int(optreward.search("boxes-step", settings=settings, workers=1).summary["steps"])

    whole = partial(evaluate, "boxes-step", many(4096, 5), 48, workers=1)
    for method, target in {"cma": "at least 70%", "genetic": ""}.items():
        search(method, 1e8)
        share, our_rate, _ = in_turns(partial(search, method), whole)
        yield (
            f"`{method}` on Boxes, over `evaluate`",
            f"{share:.0%} ({our_rate / 1e6:.3g}M steps/s)",
            target,
        )


def scaling() -> Rows:
    evaluate("hungry-thirsty", None, 1)
    work = partial(evaluate, "hungry-thirsty", many(1024, 4), 48)
    ratios = [rate(partial(work, workers=2)) / rate(partial(work, workers=1)) for _ in range(3)]
    yield "two workers over one", f"{median(ratios):.2f}x", "at least 1.8x"
