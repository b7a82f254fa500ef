"""CRM, QRM and HRM: what each one's columns are. `counterfactual.py` has their kernel."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from optreward.core.errors import InputError, refuse_past
from optreward.core.estimates import Floats, Integers
from optreward.core.kernels import Kernel, aligned_zeros
from optreward.core.settings import Choices, Share, Value
from optreward.core.vectors import WIDTH
from optreward.learners.counterfactual import PLACES, Lessons, live
from optreward.learners.interface import MAX_VALUES
from optreward.learners.q_learning import AGENTS, QLearning
from optreward.learners.world import World
from optreward.machines.wiring import Wiring
from optreward.rewards.settings import RewardSettings

BONUS = 1.0  # to an option, for taking its edge


class CRM(QLearning):
    """Counterfactual experiences for reward machines."""

    kernel = Kernel(live)
    reads_machines = True
    lanes = WIDTH

    name: str = "crm"
    alpha: Choices[Share] = [0.5]
    gamma: Choices[Share] = [0.9]
    q_init: Choices[Value] = [2.0]
    q_noise: Choices[Annotated[Value, Field(ge=0)]] = [0.0]
    ties: Choices[Literal["first", "random"]] = ["random"]

    @classmethod
    def columns(cls, wiring: Wiring) -> tuple[Integers, Integers, Floats, Integers]:
        """Each one's state; by situation, what follows it and its bonus; the first options."""
        follows = np.where(wiring.after < wiring.states, wiring.after, -1)
        return np.arange(wiring.states), follows, np.zeros(follows.shape), np.zeros(0, np.int64)

    def check(self, reward: RewardSettings) -> None:
        if reward.delayed:
            raise InputError(
                f"learner.name = {self.name!r} learns from what each step would have paid, so it "
                "cannot use reward.delayed. Remove that, or use another learner."
            )

    def effort(self, world: World, wiring: Wiring | None) -> int:
        assert wiring
        columns = len(self.columns(wiring)[0])
        values = (world.rows - 1) // wiring.states * world.actions * columns
        refuse_past(MAX_VALUES, values, "The values of one agent", "Use fewer or smaller machines.")
        return 6 + columns // 4

    def lessons(
        self, world: World, wiring: Wiring, situation: Integers, pays: Floats
    ) -> tuple[Lessons]:
        states, follows, bonus, first_option = self.columns(wiring)
        padding = [(0, 0), (0, -len(states) % WIDTH)]
        width = len(states) + padding[1][1]
        with np.errstate(over="ignore"):
            pay = np.pad((pays[:, :, states] + bonus).astype(np.float32), [(0, 0), *padding])
        follows = np.pad(np.where(follows < 0, width, follows), padding, constant_values=width)
        sizes = wiring.states, len(states), width, (world.rows - 1) // wiring.states
        arrays = pay.ravel(), follows.astype(np.int32).ravel(), situation, first_option
        return (Lessons(*arrays, *sizes),)

    def mind(self, world: World, lanes: int, settings: NDArray[np.void], *told: Any) -> Any:
        (own,) = told
        size = lanes * own.cells * own.width
        return (
            aligned_zeros(1, AGENTS),
            aligned_zeros(1, PLACES),
            aligned_zeros(own.width + 1, np.float32),
            aligned_zeros(size * bool(len(own.first_option)), np.float32),
            aligned_zeros(size * world.actions, np.float32),
        )


class QRM(CRM):
    """A table for each state of a machine. With tables that is CRM, whose columns they are."""

    name: str = "qrm"


class HRM(CRM):
    """An option for each edge between different states, under a controller."""

    name: str = "hrm"

    @classmethod
    def columns(cls, wiring: Wiring) -> tuple[Integers, Integers, Floats, Integers]:
        """A state with no such edge gets one option, which has the machine's reward alone."""
        edges = np.flatnonzero((wiring.source != wiring.target) & (wiring.source < wiring.states))
        idle = np.setdiff1d(np.arange(wiring.states), wiring.source[edges])
        states, edges = (
            np.append(wiring.source[edges], idle),
            np.append(edges, np.full(len(idle), -1)),
        )
        order = states.argsort(kind="stable")
        states, edges = states[order], edges[order]
        follows = np.where(wiring.after[:, states] == states, np.arange(len(states)), -1)
        bonus = BONUS * (wiring.edge[:, states] == edges)
        return states, follows, bonus, states.searchsorted(np.arange(wiring.states + 1))
