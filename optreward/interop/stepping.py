"""Any Gymnasium environment as dynamics, which compiled learners step through Python.

Each episode is reset with a seed of its own. So an environment need not pickle for a lifetime to
resume: a new one is given that seed and the episode's actions so far.
"""

import copy
import dataclasses
import sys
import time
import traceback
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator
from numpy.typing import NDArray

from optreward.core import dynamics, fingerprints
from optreward.core.dynamics import DRAW, FAILED, GOES_ON, RESET, TERMINATED, TRUNCATED
from optreward.core.errors import InputError, RunError
from optreward.core.modules import is_installed, is_library
from optreward.core.problem import Arrays
from optreward.core.user_functions import Function
from optreward.interop import importing
from optreward.interop.rewarded import OWN, amount_of, offered
from optreward.interop.spaces import Translator

ENDING = "terminated"
"""The event that every such domain counts."""

UNSEEDED = (
    "The same seed and actions must give the same episode: let it draw only from self.np_random, "
    "after super().reset(seed=seed), and keep nothing from earlier episodes. Or use a trainer."
)


class Maker:
    """Makes an environment without its time limit. It pickles with a user's own code."""

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self.name, self.options = importing.without_folder(name), dict(options)
        make: Any = gymnasium.make
        with importing.making(name) as wanted:
            env = make(wanted, **options)
            spec = gymnasium.spec(env.spec.id)
            creator: Any = spec.entry_point
            creator = load_env_creator(creator) if isinstance(creator, str) else creator
            self.version = _version(creator)
        self.limit = env.spec.max_episode_steps or getattr(env.unwrapped, "max_steps", None)
        self.spaces = env.observation_space, env.action_space
        env.close()
        bare = {"max_episode_steps": None, "order_enforce": False, "disable_env_checker": True}
        self._spec = dataclasses.replace(spec, entry_point=creator, **bare)  # type: ignore[arg-type]
        self.options.pop("max_episode_steps", None)

    def __call__(self) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return gymnasium.make(self._spec, **self.options)


def _version(creator: Any) -> str | None:
    """A hash of the code that makes an environment, if that is the user's."""
    home = getattr(creator, "__module__", "")
    if home != "__main__" and is_library(sys.modules.get(home)):
        return None
    return fingerprints.of_function(creator, home)


class Stepping:
    effort = 5000

    def __init__(self, maker: Maker, function: Function | None) -> None:
        self.maker, self.function = maker, function
        self.translator = Translator(maker.name, *maker.spaces)
        self.spaces = self.translator.spaces
        self.count([OWN], [])

    def count(self, terms: Sequence[str], events: Sequence[str]) -> None:
        """Take these from each step, and count its termination."""
        self.terms, self.events = list(terms), [*events, ENDING]
        self.row = self.spaces.row(len(self.terms) + len(self.events), np.dtype("u1"))

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (Stepping,), cloudpickle.dumps(vars(self))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))

    def open(self, rows: NDArray[np.void], saved: Arrays | None) -> "Session":
        return Session(self, rows, saved)


@dataclasses.dataclass
class _Copy:
    env: Any = None
    luck: int = 0
    actions: list[Any] = dataclasses.field(default_factory=list)  # of this episode
    observation: Any = None


class Session:
    shared = 0

    def __init__(self, stepping: Stepping, rows: NDArray[np.void], saved: Arrays | None) -> None:
        self.stepping, self.translator, self.function = (
            stepping,
            stepping.translator,
            stepping.function,
        )
        self.names = [*stepping.terms, *stepping.events[:-1]]
        self.actions, self.amounts = list(rows["action"]), list(rows["amounts"])
        self.observations = rows["observation"]
        self.met: dict[str, Any] = {}
        """What the last step offered as terms, unless only its own reward is wanted."""
        self._copies, self._error = [_Copy() for _ in rows], None
        self._callback = dynamics.FUNCTION(self._called)
        self.address = dynamics.address_of(self._callback)
        began = time.monotonic()
        if saved:
            self._catch_up(rows, saved)
        self.opening = time.monotonic() - began

    def _catch_up(self, rows: NDArray[np.void], saved: Arrays) -> None:
        stored = rows.copy()
        for number in np.flatnonzero(saved["started"]).tolist():
            self.ask(RESET, number, int(saved["luck"][number]))
            for action in saved[f"actions_{number}"]:
                self.actions[number][:] = action
                self.ask(dynamics.STEP, number, 0)
        if not np.array_equal(stored["observation"], self.observations):
            raise RunError(f"An episode of {self.stepping.maker.name} went another way. {UNSEEDED}")
        rows[:] = stored

    def saved(self) -> Arrays:
        return {
            "started": np.array([own.env is not None for own in self._copies]),
            "luck": np.array([own.luck for own in self._copies], np.uint64),
            **{f"actions_{at}": np.array(own.actions) for at, own in enumerate(self._copies)},
        }

    def _called(self, request: int, number: int, luck: int, *others: Any) -> int:
        try:
            return self._do(request, number, luck)
        except BaseException as error:  # It cannot pass through compiled code.
            self._error = error  # type: ignore[assignment]
            return FAILED

    def ask(self, request: int, number: int, luck: int) -> int:
        if (status := self._called(request, number, luck)) == FAILED:
            self.explain({"copy": number})
        return status

    def _do(self, request: int, number: int, luck: int) -> int:
        own, status = self._copies[number], GOES_ON
        if request == DRAW:
            return status
        if request == RESET:
            own.env = self.stepping.maker() if own.env is None else own.env
            own.luck, own.actions = luck, []
            observation, _ = own.env.reset(seed=luck >> 32)
        else:
            own.actions.append(self.actions[number].tolist())
            action, amounts = self.translator.action(self.actions[number]), self.amounts[number]
            observation, reward, terminated, truncated, info = own.env.step(action)
            if self.function or self.names != [OWN]:
                self.met = offered(
                    self.function, (own.observation, action, observation, info), reward
                )
                amounts[:-1] = [amount_of(name, self.met.get(name, 0)) for name in self.names]
            else:
                amounts[0], self.met = amount_of(OWN, reward), info
            amounts[-1] = bool(terminated)
            status = TERMINATED if terminated else TRUNCATED if truncated else GOES_ON
        self.observations[number] = self.translator.numbers(observation)
        if self.function:  # An environment may write its next observation into the same array.
            own.observation = copy.deepcopy(observation)
        return status

    def explain(self, call: Any) -> NoReturn:
        name, error = self.stepping.maker.name, self._error
        if error is None:
            numbers = [*self.amounts[call["copy"]], *self.observations[call["copy"]]]
            at = int(np.argmin(np.isfinite(numbers)))
            what = [*self.names, ENDING, *self.stepping.spaces.names][at]
            raise InputError(f"{name} gave {numbers[at]} for {what}, which must be finite.")
        if isinstance(error, InputError) or not isinstance(error, Exception):
            raise error
        frames = traceback.extract_tb(error.__traceback__)
        last = ([f for f in frames if not is_installed(Path(f.filename))] or frames)[-1]
        where = f" ({Path(last.filename).name}, line {last.lineno})" * (last.filename != __file__)
        raise InputError(f"Stepping {name} raised {error!r}{where}.") from error

    def close(self) -> None:
        for own in self._copies:
            if own.env is not None:
                own.env.close()
