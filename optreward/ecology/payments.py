"""Event rewards. A creature is owed them until it next learns."""

from typing import Any

import numpy as np

from optreward.ecology.layout import NOTHING, WOUND, Species
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import Vector, splat, take


@inlined
def pay(species: Species, slot: int, event: int, amount: Any) -> None:
    payment = species.payments[event]
    reward = payment.fixed
    if payment.gene != NOTHING:
        reward += species.genomes[slot, payment.gene]
    species.bodies[slot].owed += reward * np.float32(amount)


@inlined
def rewards_for(species: Species, slots: Vector, event: int) -> Vector:
    payment = species.payments[event]
    if payment.gene == NOTHING:
        return splat(payment.fixed)
    return take(species.genomes, slots * species.genomes.shape[1] + payment.gene) + payment.fixed


@inlined
def pay_for_own_events(agents: Species) -> None:
    """For the wounds and events of a user's rules, which are the last that can be paid for."""
    amounts = agents.extras.amounts
    before = len(agents.payments) - amounts.shape[1]
    for slot in agents.slots[: agents.census.listed]:
        for own in range(amounts.shape[1]):
            if amounts[slot, own]:
                pay(agents, slot, before + own if own else WOUND, amounts[slot, own])
                amounts[slot, own] = 0
