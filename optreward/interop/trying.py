"""Trying a Gymnasium environment at random: for the terms that it offers, and for its seed."""

import math
from contextlib import closing

import numpy as np

from optreward.core import dynamics, streams
from optreward.core.dynamics import GOES_ON, RESET, STEP
from optreward.core.errors import InputError
from optreward.interop.rewarded import OWN
from optreward.interop.stepping import UNSEEDED, Stepping

STEPS, REPEATED = 600, 100
TIMED_STEPS, TIMED_EPISODES = 20_000, 5  # the most that are played to find a time limit


def terms_met(stepping: Stepping, limit: int | None) -> list[str]:
    """Its own reward, and the numbers in `info` or from the terms function, in order of meeting."""
    rows, met = np.zeros(2, stepping.row), {OWN: None}
    actions = dynamics.random_actions(stepping.spaces, STEPS)
    keys = streams.keys(0, "trial", np.arange(STEPS + 1)).tolist()
    with closing(stepping.open(rows, None)) as session:

        def episode(copy: int, number: int, chosen: np.ndarray) -> list[bytes]:
            session.ask(RESET, copy, keys[number])
            seen = [rows["observation"][copy].tobytes()]
            for action in chosen[:limit]:
                rows["action"][copy] = action
                status = session.ask(STEP, copy, 0)
                if not all(
                    np.isfinite(rows[name][copy]).all() for name in ("amounts", "observation")
                ):
                    session.explain({"copy": copy})
                seen.append(rows["observation"][copy].tobytes() + rows["amounts"][copy].tobytes())
                for name, value in session.met.items():
                    if isinstance(name, str) and isinstance(
                        value, int | float | np.number | np.bool_
                    ):
                        met[name] = None
                if status != GOES_ON:
                    break
            return seen

        taken = number = 0
        while taken < STEPS:
            taken, number = taken + len(episode(0, number, actions[taken:])) - 1, number + 1
        for number in range(3):  # The second copy is new, and the first is not.
            used, new = (episode(copy, number, actions[:REPEATED]) for copy in (0, 1))
            if used != new:
                raise InputError(f"{stepping.maker.name} does not follow its seed. {UNSEEDED}")
    return list(met)


def time_limit(stepping: Stepping, least: int) -> int:
    """A multiple of `least` that is twice as long as any episode that random actions finished."""
    rows = np.zeros(1, stepping.row)
    keys = streams.keys(0, "trial", np.arange(TIMED_EPISODES)).tolist()
    lengths: list[int] = []
    age = 0
    with closing(stepping.open(rows, None)) as session:
        for action in dynamics.random_actions(stepping.spaces, TIMED_STEPS):
            if age == 0:
                session.ask(RESET, 0, keys[len(lengths)])
            rows["action"][0] = action
            age += 1
            if session.ask(STEP, 0, 0) != GOES_ON:
                lengths.append(age)
                age = 0
            if len(lengths) == TIMED_EPISODES:
                break
    return least * math.ceil(2 * max(lengths, default=1) / least)
