"""A Gymnasium environment that exposes its transition table, as the domain `gymnasium:ID`."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from optreward.core.errors import InputError, quote
from optreward.domains.grid import Cell, Grid, Picture
from optreward.domains.interface import Domain, Outcome
from optreward.interop import table_trial
from optreward.interop.failures import described
from optreward.usercode.loader import Neighbours, importable

PREFIX = "gymnasium:"

_ACTIONS = {
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
    "TaxiEnv": ("down", "up", "right", "left", "pick up", "drop off"),
}
_LAKE = {b"S": "start", b"H": "hole", b"G": "goal"}


def located(name: str, home: Path) -> str:
    """`gymnasium:MODULE:ID` with the module's folder before it, if that is at `home`."""
    module, _, identifier = name.removeprefix(PREFIX).rpartition(":")
    path = home / module
    top = path.parent / path.name.partition(".")[0]
    if module and (top.is_dir() or top.with_suffix(".py").is_file()):
        return f"{PREFIX}{path.resolve()}:{identifier}"
    return name


def _term(reward: float, terminated: bool) -> str:
    """Such as step_minus_1 and end_0_5."""
    digits = np.format_float_positional(reward + 0.0, trim="-")
    return ("end_" if terminated else "step_") + digits.replace("-", "minus_").replace(".", "_")


def _words_are_not_truths(options: dict[str, Any]) -> dict[str, Any]:
    for key, value in options.items():
        if isinstance(value, str) and value.lower() in ("true", "false", "yes", "no", "none"):
            raise ValueError(f"{key} is a word, which counts as true. Write true or false")
    return options


Options = Annotated[
    dict[str, bool | int | float | str | list[Any] | dict[str, Any] | None],
    AfterValidator(_words_are_not_truths),
    Field(description="Arguments for gymnasium.make, as in { is_slippery = false }."),
]


@contextlib.contextmanager
def making(name: str) -> Iterator[str]:
    """Gives what `gymnasium.make` calls a domain. Meanwhile a user's module can be imported."""
    folder = folder_of(name)
    wanted = (without_folder(name) if folder else name).removeprefix(PREFIX)
    neighbours = Neighbours(folder) if folder else None
    try:
        with importable(neighbours), warnings.catch_warnings(action="ignore"):
            yield wanted
    except (Exception, SystemExit) as error:
        shown = quote(without_folder(name))
        raise InputError(f"Gymnasium cannot make {shown}: {described(error)}") from error


def folder_of(name: str) -> Path | None:
    """The folder of the module that registers an environment, if `located` found one."""
    module = Path(name.removeprefix(PREFIX).rpartition(":")[0])
    return module.parent if module.is_absolute() else None


def without_folder(name: str) -> str:
    """A domain's name without the folder of a module that registers a Gymnasium environment."""
    return re.sub(r"(?<=:).*[/\\](?=.*:)", "", name)


class Imported(Domain):
    """A Gymnasium environment, with a term and an event for each pair of reward and ending."""

    options: Options = {}
    state_terms: bool = Field(False, description="Add a term for arriving in each state.")

    @classmethod
    def defaults_for(cls, given: Mapping[str, Any]) -> Mapping[str, Mapping[str, Any]]:
        return {"search": {"method": "race"}}

    def time_limit(self) -> int | None:
        """The environment's own."""
        from optreward.interop.wrappers import time_limits

        with self._reading(), self.make() as env:
            return min(time_limits(env)[0], default=None)

    def has_table(self) -> bool:
        """Whether it has one that no wrapper may depart from."""
        from optreward.interop.wrappers import may_change_steps, wrappers_of

        env = self.make()
        with making(self.name), env:
            return hasattr(env.unwrapped, "P") and not any(map(may_change_steps, wrappers_of(env)))

    @property
    def terminates(self) -> bool:
        return any(terminated for _, terminated in self.reachable[0])

    def make(self) -> Any:
        import gymnasium

        make: Any = gymnasium.make
        with making(self.name) as wanted:
            return make(wanted, **self.options)

    @cached_property
    def env(self) -> Any:
        """Unwrapped, and checked."""
        from gymnasium import spaces

        from optreward.interop.wrappers import may_change_steps, wrappers_of

        env = self.make()
        bare = env.unwrapped
        for what, space in (("observations", env.observation_space), ("actions", env.action_space)):
            if not isinstance(space, spaces.Discrete) or space.start:
                raise self._refusal(f"its {what} are {quote(space)}, not Discrete from 0")
        if not hasattr(bare, "P"):
            raise self._refusal("it exposes no transition table, `P[state][action]`")
        if not hasattr(bare, "initial_state_distrib"):
            raise self._refusal("it does not say where episodes start, in `initial_state_distrib`")
        for wrapper in wrappers_of(env):
            if may_change_steps(wrapper):
                name = type(wrapper).__name__
                raise self._refusal(f"its table lacks what the wrapper {name} does")
        if getattr(bare, "fickle_passenger", False):  # Too rare to meet by chance.
            raise self._refusal("a fickle passenger is not in its table")
        with self._reading():
            if bare.P != self.make().unwrapped.P:
                raise self._refusal("its table is another each time that it is made")
            if reason := table_trial.departure(env, self.time_limit()):
                raise self._refusal(reason)
        return bare

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{without_folder(self.name)} cannot be imported: {reason}. FrozenLake, Taxi and "
            "CliffWalking can. For others, use a learner that needs no table, such as "
            "learner.name = 'deep-ppo'."
        )

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise self._refusal(f"trying it against its table raised {described(error)}") from error

    @cached_property
    def reachable(self) -> tuple[list[tuple[float, bool]], list[int]]:
        """The pairs of reward and ending, and the states arrived in."""
        queue = list(self.starts(None))
        met = set(queue)
        arrivals = set()
        pairs = set()
        with self._reading():
            for state in queue:
                for action in range(len(self.actions)):
                    for chance, after, reward, terminated in self.env.P[state][action]:
                        if chance:
                            pairs.add((float(reward), bool(terminated)))
                            arrivals.add(int(after))
                        if chance and not terminated and after not in met:
                            queue.append(after)
                            met.add(after)
        return sorted(pairs, key=lambda pair: pair[::-1]), sorted(arrivals)

    @cached_property
    def actions(self) -> tuple[str, ...]:  # type: ignore[override]
        numbers = tuple(map(str, range(self.env.action_space.n)))
        names = _ACTIONS.get(type(self.env).__name__, ())
        return names if len(names) == len(numbers) else numbers

    @cached_property
    def fitness(self) -> dict[str, float]:  # type: ignore[override]
        return {_term(*pair): pair[0] for pair in self.reachable[0]}

    @property
    def fitness_reward(self) -> dict[str, float]:  # type: ignore[override]
        return self.fitness

    @property
    def events(self) -> list[str]:  # type: ignore[override]
        return list(self.fitness)

    @cached_property
    def terms(self) -> list[str]:  # type: ignore[override]
        if not self.state_terms:
            return self.events
        return self.events + [f"at_{state}" for state in self.reachable[1]]

    @property
    def meanings(self) -> dict[str, str]:  # type: ignore[override]
        pairs, arrivals = self.reachable
        meanings = {f"at_{state}": f"arriving in state {state}" for state in arrivals}
        for reward, terminated in pairs:
            step = "ending an episode" if terminated else "taking a step"
            meanings[_term(reward, terminated)] = f"{step} with a score of {reward:g}"
        return meanings

    def starts(self, environment: None) -> dict[int, float]:
        return {at: float(p) for at, p in enumerate(self.env.initial_state_distrib) if p}

    def step(self, environment: None, state: int, action: str, phase: int) -> Iterator[Outcome]:
        for chance, after, reward, terminated in self.env.P[state][self.actions.index(action)]:
            name = _term(reward, terminated)
            paid = {name: 1, f"at_{after}": 1} if self.state_terms else name
            yield Outcome(float(chance), int(after), [name], paid, terminal=bool(terminated))

    def picture(self, environment: None) -> Picture | None:
        if type(self.env).__name__ == "CliffWalkingEnv":
            return Picture(Grid(12, 4), {(x, 3): "cliff" for x in range(1, 11)} | {(11, 3): "goal"})
        if type(self.env).__name__ != "FrozenLakeEnv":
            return None
        marks = {(x, y): _LAKE[c] for (y, x), c in np.ndenumerate(self.env.desc) if c in _LAKE}
        return Picture(Grid(*self.env.desc.shape[::-1]), marks)

    def place(self, observation: int) -> tuple[Cell, str] | None:
        width = getattr(self.env, "ncol", 12)
        return (observation % width, observation // width), ""
