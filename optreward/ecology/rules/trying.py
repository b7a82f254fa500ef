"""Trying a user's rules before any work: first in Python, which checks more, and then compiled."""

import time

from optreward.ecology.setup import Setup
from optreward.ecology.world import World

STEPS = 150
SECONDS = 1.0  # the most in Python


def try_out(setup: Setup) -> None:
    world = World(setup)
    assert world.session
    world.session.interpret()
    world.advance(1, 1)  # It compiles the kernel, which is no part of the time.
    deadline = time.monotonic() + SECONDS
    while not world.has_ended(STEPS) and time.monotonic() < deadline:
        world.advance(world.step + 1, 1)
    World(setup).advance(1, 1)
