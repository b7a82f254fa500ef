"""The clock of a lifetime as every kernel reads it: its episodes, tests, phases and time bins."""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.domains.lifetime import Lifetime

NEVER = 1 << 62


class Schedule(NamedTuple):
    steps: int
    """Those of learning, which alone count towards a phase or a time bin."""
    episode: int
    """The most steps of an episode, or `NEVER` for one unbroken life."""
    tested: bool
    """Whether a test episode follows each episode of learning."""
    final_tests: int
    """The greedy episodes that follow all learning."""
    phase_ends: Integers
    bin_ends: Integers
    window: int
    """The episodes over which the pace is taken, or 0 unless that is wanted."""
    par: Floats  # [environment x turn] what the pace is a share of
    margin: int
    """0 unless returns are averaged. An episode that ends so near its bin's end counts at once."""


def schedule_of(
    lifetime: Lifetime, phases: Integers, par: Floats, bin_ends: Integers, detailed: bool
) -> Schedule:
    """`phases` has the first step of each."""
    margin = 0
    if lifetime.averaged:
        margin = NEVER if lifetime.window else lifetime.limit  # A pace needs each episode's return.
    return Schedule(
        steps=lifetime.steps,
        episode=lifetime.limit if lifetime.episode else NEVER,
        tested=lifetime.tested,
        final_tests=lifetime.final_tests,
        phase_ends=np.append(phases[1:], NEVER),
        bin_ends=bin_ends,
        window=(lifetime.window or 0) if detailed else 0,
        par=par,
        margin=margin,
    )
