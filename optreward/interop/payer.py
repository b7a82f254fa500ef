"""What `Rewarded` pays, whether it wraps one environment or a vector of them."""

from collections.abc import Collection, Hashable
from numbers import Integral
from typing import Any

from gymnasium.vector import VectorEnv

from optreward.core.errors import InputError, quote
from optreward.formulas import trees
from optreward.formulas.stepwise import Stepwise
from optreward.formulas.trees import AGENT
from optreward.formulas.visits import ENDED, Visits
from optreward.formulas.vocabulary import OF_VISITS, dotted_identifier
from optreward.interop import places
from optreward.interop.given_reward import FormulaReward, formula_of, unpacked
from optreward.interop.ledger import GIVE_COPIES, Clock, SharedClock, StepLedger
from optreward.interop.term_reader import TermReader
from optreward.interop.terms import Terms


def _among(terms: list[Any], names: Collection[str]) -> list[str]:
    """The names, each as it is spelt among the terms. Those of a formula may be spelt for it."""
    found = []
    for name in [names] if isinstance(names, str) else names:
        spelt = dotted_identifier(str(name))
        found.append(spelt if spelt in terms and name not in terms else name)
    return found


class Payer:
    """All that the members of one wrapper share. It takes the arguments of `Rewarded`."""

    def __init__(
        self,
        env: Any,
        reward: Any,
        terms: Terms | None = None,
        *,
        rare: Collection[str] = (),
        goal_free: Collection[str] = (),
        steps: int | None = None,
        copies: int | None = None,
    ) -> None:
        for name, count in (("steps", steps), ("copies", copies)):
            if count is not None and not (isinstance(count, Integral) and count > 0):
                raise InputError(
                    f"Rewarded was given {name}={quote(count)}. It must be a whole number above 0."
                )
        reward = unpacked(reward)
        self.formula, names = formula_of(reward)
        inputs = self.formula.leaves(AGENT)
        ledger = None
        ambiguous = []
        is_formula = isinstance(reward, FormulaReward)
        if is_formula:
            ledger = reward.ledger
            steps = steps or reward.steps
            if reward.known_terms is None:
                ambiguous = inputs
        self.reader = TermReader(names, terms, _among(names, rare), is_formula, ambiguous)
        self.goal_free = _among(names, goal_free)
        self._ledger = ledger
        self._has_paid = False
        self._find_spaces_to_count(env, inputs)
        self.needs_observations = terms is not None or self.observation_space is not None

        if "progress" in inputs:
            if steps is None:
                raise InputError(
                    "The formula reads progress, so Rewarded must know how long the training is. "
                    f"Give the steps of all its environments, as in steps=100_000. {GIVE_COPIES}"
                )
            self.formula = trees.over_lifetime(self.formula, steps)
        self._clock = None
        if "age" in self.formula.leaves(AGENT):
            self._clock = _clock_for(env, copies, ledger)

    def _find_spaces_to_count(self, env: Any, inputs: list[str]) -> None:
        """Each is None unless the formula needs it."""
        self.observation_space = self.action_space = None
        for name in inputs:
            if name in OF_VISITS:
                space = env.single_observation_space if _is_vector(env) else env.observation_space
                space = places.without_goal(space)
                self.observation_space = _countable(space, "observations", name)
            if name.startswith("action_"):
                space = env.single_action_space if _is_vector(env) else env.action_space
                self.action_space = _countable(space, "actions", name)

    def tick(self) -> int:
        """Count a step of the wrapper. Gives the agent's age, if the formula reads that."""
        if self._ledger and not self._has_paid:
            self._ledger.note_use()
        self._has_paid = True
        return self._clock.tick() if self._clock else 0


def _is_vector(env: Any) -> bool:
    return isinstance(env, VectorEnv)


def _countable(space: Any, what: str, name: str) -> Any:
    if not places.is_countable(space):
        raise InputError(
            f"The formula reads {name}, which counts visits, but the {what} are {quote(space)}, "
            f"which are not discrete. Make them so with a wrapper beneath Rewarded, or let a terms "
            "function give a count of your own."
        )
    return space


def _clock_for(env: Any, copies: int | None, ledger: StepLedger | None) -> Clock | SharedClock:
    members = env.num_envs if _is_vector(env) else 1
    if copies is not None:
        return Clock(members, copies)
    if ledger is not None:
        return SharedClock(members, ledger)
    if _is_vector(env):
        return Clock(members, copies=1)
    raise InputError(
        "The formula counts the agent's steps, and only a Life's reward can see those of other "
        f"environments. {GIVE_COPIES}"
    )


class Account:
    """Of one environment: the totals of its episode, and the memories and visits of its life."""

    def __init__(self, payer: Payer) -> None:
        self._payer = payer
        self._visits = Visits()
        self.formula = Stepwise(payer.formula)
        self.start_episode(None)

    def start_episode(self, observation: Any) -> None:
        self.observation = observation
        """That from which the next step is taken, if the payer `needs_observations`."""
        self.amounts: dict[str, float] = {}
        """Of the last step."""
        self.has_ended = False
        self._totals = self._payer.reader.zeros()
        self._episode_step = 0

    def totals(self) -> dict[str, float]:
        return self._payer.reader.shown(self._totals)

    def pay(self, action: Any, outcome: tuple[Any, Any, Any, Any, Any], age: int) -> float:
        """`outcome` is what the environment's step gave. The caller then sets the `observation`."""
        reached, reward, terminated, truncated, info = outcome
        if self.has_ended:  # An environment may start its next episode by itself.
            self.start_episode(self.observation)
        self.has_ended = bool(terminated or truncated)
        step = self.observation, action, reached, info
        self.amounts = self._payer.reader.amounts(step, reward, self.has_ended)
        for term, amount in self.amounts.items():
            self._totals[term] += amount
        agent = {"age": float(age), "episode_step": float(self._episode_step)}
        self._episode_step += 1
        if self._payer.observation_space is not None:
            agent |= self._count_visit(action, reached, terminated, truncated)
        return self.formula.pay(self.amounts, agent) + 0.0  # Never -0.0.

    def _count_visit(
        self, action: Any, reached: Any, terminated: bool, truncated: bool
    ) -> dict[str, int]:
        observations = self._payer.observation_space
        actions = self._payer.action_space
        taken: Hashable = None if actions is None else places.key_of(actions, action)
        arrival = ENDED if terminated else places.key_of(observations, reached)
        left = places.key_of(observations, self.observation)
        return self._visits.count(left, taken, arrival, truncated)
