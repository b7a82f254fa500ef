"""The one call that a back end answers: a batch of lifetimes in, and their results out.

The results are arrays by name, each indexed [candidate, lifetime, ...]. The steps that *count* are
those that fitness is taken over, and where final tests count, sums are those of the mean test.

| Name | Further axes | When | What |
|---|---|---|---|
| `steps` | | always | the steps simulated |
| `diverged` | | always | whether the learner's numbers blew up |
| `counts` | time bin, event | always | over learning, or over the tests that follow its episodes |
| `tested` | 1, event | with final tests | the same for the mean of those |
| `episodes` | time bin | if returns are averaged | those that began and ended in the bin |
| `episode_fitness` | time bin | likewise | the sum of their returns |
| `times` | column | if detailed | each column's count, over the steps that count |
| `earned` | part | if detailed, with code | what each part of the code paid in those |
| `pace` | time bin | if the schedule has a window | recent fitness a step, as a share of par |
| `policy` | observation | if detailed, in tables | the greedy action at the end of life |
| `last_state` | | likewise | where the last episode ended, or -1 in a terminal state |
| `moved` | weight | if detailed, and a learner adapts | how far it took each weight |
| `records` | | if steps are recorded | an object for the world's `history` |

With `keeps_policy`, there are also those arrays of the agent's `Policy` that it has `LEARNED`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.devices import CPU, Width
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner
from optreward.engine.schedule import Schedule
from optreward.engine.worlds.interface import World
from optreward.engine.worlds.tabular import STEP as STEP
from optreward.formulas.registers import Code
from optreward.problems.pieces import Progress

LEARNED = "weights_", "biases_", "tile_weights", "running_", "greedy_actions"
"""How the names begin of a policy's arrays that change in a lifetime."""


class Setup(NamedTuple):
    """What all the batches of a back end share."""

    world: World
    lifetime: Lifetime
    learner: Learner
    delayed: bool
    """Whether a step's reward is held back until its return ends."""
    reward_effort: int = 0
    """What working out the rewards adds to a step, in steps of a tabular learner."""
    device: str = CPU


class Payment(NamedTuple):
    """Some candidates' rewards, lowered. A step pays the table and the code together."""

    table: Floats  # [candidate, column]
    code: Code | None = None
    """Its inputs are the world's."""
    counterfactual: Floats | None = None
    """For a learner that reads machines, the table by [candidate, situation x machine state]."""
    weights: Floats | None = None
    """For a learner that adapts its reward, the weight of each [candidate, term] at birth."""
    features: Mapping[str, Floats] = {}
    """For the same, that of each feature of history [candidate]. Others get those as code."""


class Batch(NamedTuple):
    """Every one of some candidates in every one of some lifetimes. Each such pair is a *job*."""

    keys: NDArray[np.uint64]  # [lifetime] No two are equal: kernels tell lifetimes by them.
    environments: Integers  # [lifetime]
    payment: Payment
    settings: NDArray[np.void]  # [candidate]
    schedule: Schedule
    detailed: bool = False
    recorded: int = 0
    """The most steps of each job to record."""
    keeps_policy: bool = False


class Backend(Protocol):
    """It is made from a `Setup`, and refuses one that it cannot run."""

    lanes: int
    """The candidates that it is best given at a time."""
    effort: int
    """The time of a step, in those of Q-learning without machines, on the CPU."""

    @property
    def width(self) -> Width | None:
        """None unless it is a `CardBackend`."""

    def live(self, batch: Batch, allowance: int, state: Any) -> Progress:
        """Work for about as long as so many tabular steps take, from a `state` or from None."""

    def unborn_policy(self, batch: Batch) -> Arrays:
        """The arrays of a `Policy` for the first job, before it has learned anything."""


@runtime_checkable
class CardBackend(Protocol):
    def check_program(self, batch: Batch) -> None:
        """Refuse code that no card could run. This takes no card."""

    def check_card(self, like: Batch) -> None:
        """Stop unless this process has a card, which lives some short lifetimes as the CPU does."""


def as_objects(items: list[Any], shape: tuple[int, int]) -> NDArray[np.object_]:
    """For `records`, which differ in length."""
    return np.fromiter(items, object, len(items)).reshape(shape)
