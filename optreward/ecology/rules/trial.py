"""Trying a user's rules before any work, in Python and compiled side by side."""

import time

from optreward.core.errors import InputError
from optreward.ecology.setup import Setup
from optreward.ecology.world import World

STEPS = 150
SECONDS = 1.0  # the most, apart from compiling
FIRST_STEPS = 3  # in Python alone, so that most faults are named without a wait for the compiler


def _advance(world: World, steps: int) -> None:
    deadline = time.monotonic() + SECONDS
    while not world.has_ended(steps) and time.monotonic() < deadline:
        world.advance(world.step + 1, 1)


def try_out(setup: Setup) -> None:
    world = World(setup)
    assert world.session
    world.session.interpret()
    world.advance(1, 1)  # It compiles the kernel, which is no part of the time.
    _advance(world, FIRST_STEPS)
    compared = World(setup)
    assert compared.session
    try:
        compared.session.interpret(compared=True)
    except InputError:
        _advance(world, STEPS)  # If Python meets the fault too, it says more about it.
        raise
    _advance(compared, STEPS)
