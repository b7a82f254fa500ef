"""What the engine needs of a world, whichever learner lives in it and whatever it is paid."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.domains.lifetime import Lifetime
from optreward.machines.machine import Machine
from optreward.rewards.lowering import Columns
from optreward.rewards.reward import Reward, Whose


class World:
    """A domain, together with the machines that its agents have. It pickles as plain data."""

    weights: Floats  # [environment]
    phases: Integers  # [phase] its first step
    worth: Floats  # [event] in fitness
    count_type: type[np.number[Any]]
    """That of the counts of events."""
    inputs: Sequence[str]
    """The names of all that a formula may read, in the order that its code expects."""
    columns: Columns
    terms: int
    """How many sums `amounts` gives."""
    observations: int = 0
    """The most that one environment has, if they can be listed."""
    set_up: int
    """The time that a lifetime takes to begin, in steps of a tabular learner."""

    def amounts(self, times: Floats) -> Floats:
        """Each term's sum [..., term], from the counts [..., column]. An edge is a term too."""
        raise NotImplementedError

    def history(self, record: Any, lifetime: Lifetime) -> Arrays:
        """The columns of a history, from one of a back end's `records`."""
        raise NotImplementedError

    def machine_pay(self, edges: Floats | None, shaping: Floats, gamma: Floats) -> Floats:
        """What the agent's machine pays each [candidate, column], with any shaping.

        `edges` has a value for each [candidate, edge], or is None for those that are written.
        """
        raise NotImplementedError

    def counterfactual(self) -> "World":
        """One whose columns are all that a step would have been, in any state of the machine."""
        raise NotImplementedError


class Worlds(NamedTuple):
    """A domain's worlds, which differ in the machines that the agents have."""

    usual: World
    """Without machines, or with those that the spec gives."""
    of_tasks: World | None = None
    """With the tasks' own machines, if the domain has tasks."""
    with_machines: Callable[[Sequence[Machine]], World] | None = None
    """It makes one for any others, where a search may evolve them."""
    making: int = 0
    """The time that this takes, in steps of a tabular learner."""

    @property
    def ready(self) -> list[World]:
        if self.of_tasks is None or self.of_tasks is self.usual:
            return [self.usual]
        return [self.usual, self.of_tasks]

    def of(self, reward: Reward) -> World:
        if reward.machines is None or reward.machines is Whose.GIVEN:
            return self.usual
        if reward.machines is Whose.TASKS:
            assert self.of_tasks
            return self.of_tasks
        assert self.with_machines
        return self.with_machines(reward.machines)
