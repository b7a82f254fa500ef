"""Event rewards. A creature is owed them until it next learns."""

import numpy as np

from optreward.ecology.layout import NOTHING, WOUND, Species
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import Vector, splat, take


@inlined
def pay(species: Species, slot: int, event: int, amount: float) -> None:
    payment = species.payments[event]
    reward = payment.fixed
    if payment.gene != NOTHING:
        reward += species.genomes[slot, payment.gene]
    species.bodies[slot].owed += reward * np.float32(amount)


@inlined
def rewards_for(species: Species, slots: Vector, event: int) -> Vector:
    """What one such event would pay each of these creatures."""
    payment = species.payments[event]
    if payment.gene == NOTHING:
        return splat(payment.fixed)
    genes = take(species.genomes, slots * species.genomes.shape[1] + payment.gene)
    return genes + payment.fixed


@inlined
def pay_for_rules_events(agents: Species) -> None:
    """Pay for what a user's rules have counted: in column 0 wounds, and then their events.

    Those events are the last that can be paid for.
    """
    amounts = agents.extras.amounts
    columns = amounts.shape[1]
    for slot in agents.slots[: agents.census.listed]:
        for column in range(columns):
            if amounts[slot, column]:
                event = WOUND if column == 0 else len(agents.payments) - columns + column
                pay(agents, slot, event, amounts[slot, column])
                amounts[slot, column] = 0
