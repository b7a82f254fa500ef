"""Any Gymnasium environment as dynamics, which compiled learners step through Python.

Each copy is one environment, made at birth and kept for life, and each episode is reset with a seed
of its own. So a lifetime repeats, whatever the environment keeps from one episode to the next.

An environment need not pickle for a lifetime to resume: a new one is given the episode's seed and
its actions so far. A lifetime pauses only where that has been shown to give the very same state.
Otherwise all its episodes would have to be played again, which is most of the cost of living it.
"""

import copy
import dataclasses
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.core.errors import InputError, RunError, quote
from optreward.interop.comparison import hold_the_same
from optreward.interop.failures import described
from optreward.interop.maker import Maker
from optreward.interop.spaces import Translator
from optreward.interop.terms import OWN, amount_of, find, is_number, offered
from optreward.numerics.addresses import address_of
from optreward.simulators import dynamics
from optreward.simulators.dynamics import DRAW, FAILED, GOES_ON, RESET, TERMINATED, TRUNCATED
from optreward.usercode.user_functions import UserFunction

ENDING = "terminated"
"""The event that every such domain counts."""

UNSEEDED = (
    "Two new environments must give the same episodes for the same seeds and actions: let it draw "
    "only from self.np_random, after super().reset(seed=seed), and share nothing that changes with "
    "its other instances. Or use a trainer."
)


class Stepping:
    """The dynamics of a Gymnasium environment."""

    effort = 5000

    def __init__(self, maker: Maker, function: UserFunction | None) -> None:
        self.maker = maker
        self.function = function
        self.translator = Translator(maker.name, *maker.spaces)
        self.spaces = self.translator.spaces
        self.count([OWN], [])

    def count(self, terms: Sequence[str], events: Sequence[str]) -> None:
        """Take these from each step, and count its termination."""
        self.terms = list(terms)
        self.events = [*events, ENDING]
        self.row = self.spaces.row(len(self.terms) + len(self.events), np.dtype("u1"))

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return object.__new__, (Stepping,), cloudpickle.dumps(vars(self))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{self.maker.name} cannot be sent to workers: {error!r}. Let its code and its "
                "arguments use only plain data, and make the rest in its __init__."
            ) from error

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))

    def open(self, rows: NDArray[np.void], saved: Arrays | None) -> "LiveCopies":
        return LiveCopies(self, rows, saved)


@dataclasses.dataclass
class _Copy:
    env: Any = None
    key: int = 0
    actions: list[Any] = dataclasses.field(default_factory=list)  # of this episode
    observation: Any = None


class LiveCopies:
    """The environments of one lifetime, and the function by which a kernel steps them."""

    shared = 0

    def __init__(self, stepping: Stepping, rows: NDArray[np.void], saved: Arrays | None) -> None:
        self.stepping = stepping
        self.translator = stepping.translator
        self.function = stepping.function
        self.names = [*stepping.terms, *stepping.events[:-1]]
        self.actions = list(rows["action"])
        self.amounts = list(rows["amounts"])
        self.observations = rows["observation"]
        self.offer: dict[str, Any] = {}
        """What the last step offered as terms. It may lack `own`."""
        self._copies = [_Copy() for _ in rows]
        self._error: BaseException | None = None
        self._callback = dynamics.FUNCTION(self._called)
        self.address = address_of(self._callback)
        began = time.monotonic()
        if saved:
            self._catch_up(rows, saved)
        self.opening = 2 * (time.monotonic() - began)  # `saved` catches up too.

    def _catch_up(self, rows: NDArray[np.void], saved: Arrays) -> None:
        stored = rows.copy()
        for number in np.flatnonzero(saved["started"]).tolist():
            self._play_again(number, int(saved["key"][number]), saved[f"actions_{number}"])
        if not np.array_equal(stored["observation"], self.observations):
            raise RunError(f"An episode of {self.stepping.maker.name} went another way. {UNSEEDED}")
        rows[:] = stored

    def _play_again(self, number: int, key: int, actions: Any) -> None:
        self.ask(RESET, number, key)
        for action in actions:
            self.actions[number][:] = action
            self.ask(dynamics.STEP, number, 0)

    def saved(self) -> Arrays | None:
        began = time.monotonic()
        can_resume = self._is_as_if_new()
        self.opening = max(self.opening, 2 * (time.monotonic() - began))
        if not can_resume:
            return None
        return {
            "started": np.array([each.env is not None for each in self._copies]),
            "key": np.array([each.key for each in self._copies], np.uint64),
            **{f"actions_{at}": np.array(each.actions) for at, each in enumerate(self._copies)},
        }

    def _is_as_if_new(self) -> bool:
        """Whether new environments reach the state of these by playing only their last episodes."""
        twin = LiveCopies(self.stepping, np.zeros(len(self._copies), self.stepping.row), None)
        twin.function = None  # The terms function is to see each step once.
        with global_generators_kept() as before:
            try:
                for number, used in enumerate(self._copies):
                    if used.env is not None:
                        twin._play_again(number, used.key, used.actions)
                        if not hold_the_same(used.env, twin._copies[number].env):
                            return False
                return hold_the_same(before, _global_generators())
            except InputError:  # The actions were meant for the used environment.
                return False
            finally:
                with suppress(InputError):
                    twin.close()

    def _called(self, request: int, number: int, key: int, *others: Any) -> int:
        try:
            return self._do(request, number, key)
        except BaseException as error:  # It cannot pass through compiled code.
            self._error = error
            return FAILED

    def ask(self, request: int, number: int, key: int) -> int:
        status = self._called(request, number, key)
        if status == FAILED:
            self.explain({"copy": number})
        return status

    def _do(self, request: int, number: int, key: int) -> int:
        state = self._copies[number]
        status = GOES_ON
        if request == DRAW:
            return status
        if request == RESET:
            if state.env is None:
                state.env = self.stepping.maker()
            state.key = key
            state.actions = []
            observation, _ = state.env.reset(seed=key >> 32)
        else:
            state.actions.append(self.actions[number].tolist())
            action = self.translator.action(self.actions[number])
            observation, reward, terminated, truncated, info = state.env.step(action)
            amounts = self.amounts[number]
            self.offer = info
            if self.function or len(self.names) > 1:
                step = state.observation, action, observation, info
                offer = self.offer = offered(self.function, step, reward)
                reward = offer[OWN]
                for at, name in enumerate(self.names[1:], 1):
                    amounts[at] = amount_of(name, find(offer, name, 0))
            amounts[0] = reward if isinstance(reward, float) else self._own_reward(reward)
            amounts[-1] = bool(terminated)
            if terminated:
                status = TERMINATED
            elif truncated:
                status = TRUNCATED
        self.observations[number] = self.translator.numbers(observation)
        if self.function:  # An environment may write its next observation into the same array.
            state.observation = copy.deepcopy(observation)
        return status

    def _own_reward(self, reward: Any) -> float:
        if not is_number(reward):
            raise InputError(
                f"{self.stepping.maker.name} paid {quote(reward)} on a step, which is not one "
                "number. Register it with a wrapper that pays one number and keeps the parts in "
                "info, as MO-Gymnasium's LinearReward does. They are then terms such as "
                "'vector_reward.0'."
            )
        return amount_of(OWN, reward)

    def explain(self, call: Any) -> NoReturn:
        name = self.stepping.maker.name
        error = self._error
        if error is None:
            numbers = [*self.amounts[call["copy"]], *self.observations[call["copy"]]]
            at = int(np.argmin(np.isfinite(numbers)))
            what = [*self.names, ENDING, *self.stepping.spaces.names][at]
            raise InputError(f"{name} gave {numbers[at]} for {what}, which must be finite.")
        if isinstance(error, InputError) or not isinstance(error, Exception | SystemExit):
            raise error
        raise InputError(f"Stepping {name} raised {described(error)}.") from error

    def close(self) -> None:
        try:
            for each in self._copies:
                if each.env is not None:
                    each.env.close()
        except (Exception, SystemExit) as error:
            if self._error is None:  # Otherwise that error is the one to tell of.
                name = self.stepping.maker.name
                raise InputError(f"Closing {name} raised {described(error)}.") from error


def _global_generators() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()


@contextmanager
def global_generators_kept() -> Iterator[tuple[Any, Any]]:
    """Some environments seed Python's or NumPy's generator as they reset, and then draw from it."""
    states = _global_generators()
    try:
        yield states
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
