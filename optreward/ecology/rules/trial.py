"""Trying a user's rules before any work, in Python and compiled side by side."""

import time

from optreward.core.errors import InputError
from optreward.ecology.setup import WorldSetup
from optreward.ecology.world import EcologyWorld

STEPS = 150
SECONDS = 1.0  # the most, apart from compiling
FIRST_STEPS = 3  # in Python alone, so that most faults are named without a wait for the compiler


def _advance(world: EcologyWorld, steps: int) -> None:
    deadline = time.monotonic() + SECONDS
    while not world.has_ended(steps) and time.monotonic() < deadline:
        world.advance(world.step + 1, 1)


def try_out(setup: WorldSetup) -> None:
    in_python = EcologyWorld(setup)
    assert in_python.rules
    in_python.rules.interpret()
    in_python.advance(1, 1)  # It compiles the kernel, which is no part of the time.
    _advance(in_python, FIRST_STEPS)
    compared = EcologyWorld(setup)
    assert compared.rules
    try:
        compared.rules.interpret(compared=True)
    except InputError:
        _advance(in_python, STEPS)  # If Python meets the fault too, it says more about it.
        raise
    _advance(compared, STEPS)
