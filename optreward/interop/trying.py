"""Trying a Gymnasium environment at random: for the terms that it offers, and for its seed."""

from contextlib import closing

import numpy as np

from optreward.core import dynamics, streams
from optreward.core.dynamics import GOES_ON, RESET, STEP
from optreward.core.errors import InputError
from optreward.interop.rewarded import OWN
from optreward.interop.stepping import UNSEEDED, Stepping

STEPS, REPEATED = 600, 100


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
