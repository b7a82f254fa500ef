"""Calling a user's rules from the kernel, by their address.

Each method runs for all its agents at once, between two parts of a step, and never while a group
takes its turn. So a rule may read or change anything, however far away, and groups stay exact.
"""

from typing import Any

from optreward.ecology.layout import ALIVE, BY_RULE, ON_DEATH, Land, Species
from optreward.ecology.outcomes import die
from optreward.numerics.addresses import call
from optreward.numerics.kernels import inlined


@inlined
def defines(hooks: Any, method: int) -> Any:
    return hooks.methods >> method & 1


@inlined
def run(settings: Any, land: Land, agents: Species, hooks: Any, method: int, first: int) -> Any:
    """For the agents listed from the `first` on. Return whether it took anyone's life."""
    if not defines(hooks, method) or hooks.failed:
        return False
    hooks.failed = call(hooks.address, (method + 0, first + 0, hooks.arrays))
    alive = agents.census.alive
    if hooks.doomed:
        hooks.doomed = 0
        for slot in agents.slots[: agents.census.listed]:
            body, deeds = agents.bodies[slot], agents.extras.deeds[slot]
            if deeds.doomed and body.cause == ALIVE and min(body.energy, body.health) <= 0:
                die(settings, land, agents, body, BY_RULE)
            deeds.doomed = False
    return agents.census.alive < alive


@inlined
def mourn(settings: Any, land: Land, agents: Species, hooks: Any) -> None:
    """Run `on_death` for each of the dead, and for those whom that kills."""
    more = agents.census.alive < agents.census.listed
    while more:
        more = run(settings, land, agents, hooks, ON_DEATH, 0)
