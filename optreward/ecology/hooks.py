"""Calling a user's rules from the kernel, by their address.

Each method runs for all its agents at once, between two parts of a step, and never while a group
takes its turn. So a rule may read or change anything, however far away, and groups stay exact.
"""

import numpy as np

from optreward.ecology.layout import ALIVE, BY_RULE, ON_DEATH, Land, Species
from optreward.ecology.outcomes import die
from optreward.ecology.records import Hooks, WorldSettings
from optreward.numerics.addresses import call
from optreward.numerics.kernels import inlined


@inlined
def defines(hooks: Hooks, method: int) -> bool:
    return bool((hooks.methods >> method) & 1)


@inlined
def run_method(
    settings: WorldSettings, land: Land, agents: Species, hooks: Hooks, method: int, first: int
) -> bool:
    """Run it for the agents listed from the `first` on. Return whether it took anyone's life."""
    if not defines(hooks, method) or hooks.failed:
        return False
    hooks.failed = call(hooks.address, (np.int64(method), np.int64(first), hooks.arrays))
    alive_before = agents.census.alive
    if hooks.doomed:
        hooks.doomed = 0
        for slot in agents.slots[: agents.census.listed]:
            body = agents.bodies[slot]
            deeds = agents.extras.deeds[slot]
            if deeds.doomed and body.cause == ALIVE and min(body.energy, body.health) <= 0:
                die(settings, land, agents, body, BY_RULE)
            deeds.doomed = False
    return bool(agents.census.alive < alive_before)


@inlined
def mourn(settings: WorldSettings, land: Land, agents: Species, hooks: Hooks) -> None:
    """Run `on_death` for each of the dead, and for those whom that kills."""
    any_died = agents.census.alive < agents.census.listed
    while any_died:
        any_died = run_method(settings, land, agents, hooks, ON_DEATH, 0)
