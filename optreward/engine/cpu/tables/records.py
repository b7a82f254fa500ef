"""The record of a lifetime's steps, with what its learner made of each."""

from optreward.engine.cpu.tables import clocks
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.numerics.kernels import inlined


@inlined
def is_recorded(history: History, tick: int) -> bool:
    return bool(tick < history.steps.shape[1])


@inlined
def record_step(
    lives: Lifetimes, history: History, lane: int, reward: float, value: float, td_error: float
) -> None:
    """Record a lane's last move, from a state worth `value`. Its tick must be `is_recorded`."""
    pack = lives.pack
    if not pack.alive[lane]:
        return
    step = history.steps[pack.first_job + lane, pack.tick]
    step.state = clocks.state_number(lives, history.recent.state_left[lane])
    step.action = pack.entry[lane] % lives.tables.row_size
    step.kind = pack.kind[lane] - pack.kind_0[lane]
    step.next_state = clocks.state_number(lives, pack.state[lane])
    step.reward = reward
    step.value = value
    step.td_error = td_error
    step.testing = pack.testing[lane]
    step.last = pack.state[lane] < 0 or clocks.truncates(lives, lane)
    history.recent.state_left[lane] = pack.state[lane]


@inlined
def record_advantage(
    lives: Lifetimes, history: History, lane: int, tick: int, advantage: float
) -> None:
    """Add the advantage to the record of any tick so far that `is_recorded`."""
    if lives.pack.alive[lane]:
        history.steps[lives.pack.first_job + lane, tick].advantage = advantage
