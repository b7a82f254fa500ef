"""Walking a domain's reachable states, once, to fill its tables."""

import itertools
import math
from array import array
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.settings import MAX_VALUE
from optreward.domains.answers import amounts_by_name, blamed, checked_variables, with_weights
from optreward.domains.drawing import check_drawing
from optreward.domains.interface import Domain, Features, Outcome
from optreward.domains.tables import TERMINAL, Tables
from optreward.machines.edges import Function

MAX_ACTIONS = 256
MAX_ENVIRONMENTS = 100_000
MAX_STATES = 200_000  # in one environment
MAX_CHOICES = 4_000_000  # states x phases x actions, over all environments
MAX_OUTCOMES = 16_000_000
SINGLE_PRECISION = 2e-6  # how far from 1 a row of float32 probabilities may sum


def enumerate_domain(
    domain: Domain,
    on_departure: bool = False,
    functions: Sequence[Function] | None = None,
    variables: Sequence[str] = (),
) -> Tables:
    """The tables of `domain`. With `on_departure`, a step pays the term of the state left.

    Where machines pay in place of terms, `functions` are those on their edges. Where formulas do,
    `variables` are the domain's.
    """
    with blamed(domain, "in its declarations"):
        refuse_past(MAX_ACTIONS, len(domain.actions), "the number of actions", "Merge some.")
        worth = amounts_by_name(domain.fitness if functions is None else {}, domain.events, "event")
        if functions is None:
            amounts_by_name(domain.fitness_reward, domain.terms, "term")
        phases = list(domain.phases())
        if phases[:1] != [0] or phases != sorted({int(step) for step in phases}):
            raise InputError(f"phases() gave {quote(phases)}, not whole steps that rise from 0.")
        weight_of = with_weights(domain.all_environments(), "environments", MAX_ENVIRONMENTS)
    every = list(weight_of)
    numbers = domain.environments or range(len(every))
    for number in numbers:
        if not 0 <= number < len(every):
            raise InputError(
                f"domain.environments holds {number}, which is past the limit: "
                f"they are numbered 0 to {len(every) - 1}."
            )
    walk = _Explorer(domain, len(phases), on_departure, functions, variables)
    for number in numbers:
        walk.explore(every[number])
    weights = np.array([weight_of[every[number]] for number in numbers])
    return Tables(
        actions=len(domain.actions),
        phases=np.array(phases, np.int64),
        fitness=np.array(worth, float),
        all_environments=len(every),
        environments={number: every[number] for number in numbers},
        names=walk.names,
        weights=weights / weights.sum(),
        observations=walk.observations,
        site=np.array(walk.site),
        reference=np.reshape(walk.reference, (-1, len(domain.actions))),
        first_state=np.array(walk.first_state),
        observation=np.array(walk.observation),
        first_start=np.array(walk.first_start),
        start_state=np.array(walk.start_state),
        start_probability=np.array(walk.start_probability),
        first_outcome=np.array(walk.first_outcome),
        probability=np.array(walk.probability),
        successor=np.array(walk.successor),
        kind=np.array(walk.kind),
        features=np.array(walk.features, float),
        events=np.array(walk.events, np.int64),
        labels=walk.labels,
        keys=walk.keys,
        measured=np.array(walk.measured, float),
    )


def variables_of(domain: Domain) -> list[str]:
    """Their names, as the first state gives them."""
    with blamed(domain, "in its variables"):
        environments = with_weights(domain.all_environments(), "environments", MAX_ENVIRONMENTS)
        starts = with_weights(domain.starts(next(iter(environments))), "start states", MAX_STATES)
        given = domain.variables(next(iter(starts)))
        if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
            raise InputError(f'variables() gave {quote(given)}. It must be like {{"energy": 3}}.')
        return list(given)


def variables_in(domain: Domain, states: Sequence[Hashable]) -> Floats:
    """Their values [state, variable]."""
    names = variables_of(domain)
    with blamed(domain, "in its variables"):
        return np.array([checked_variables(domain, state, names) for state in states], float)


class _Explorer:
    """A breadth-first walk that numbers states, observations and kinds as it meets them."""

    def __init__(
        self,
        domain: Domain,
        phases: int,
        on_departure: bool,
        functions: Sequence[Function] | None,
        variables: Sequence[str],
    ) -> None:
        self.variables = variables
        self.domain = domain
        self.on_departure = on_departure
        self.functions = functions
        self.choices = list(itertools.product(range(phases), domain.actions))
        self.first_state = array("q", [0])
        self.first_start = array("q", [0])
        self.first_outcome = array("q", [0])
        self.observation = array("q")
        self.start_state = array("q")
        self.successor = array("q")
        self.kind = array("q")
        self.site = array("q")
        self.start_probability = array("d")
        self.probability = array("d")
        self.reference = array("d")
        self.has_reference = type(domain).reference is not Domain.reference
        self.observations: list[list[Hashable]] = []
        self.names: list[str] = []
        self.features: list[list[float]] = []
        self.events: list[list[float]] = []
        self.labels: list[frozenset[str]] = []
        self.measured: list[tuple[float, ...]] = []
        self.keys: list[Hashable] = []
        self.kinds: dict[Hashable, int] = {}
        self.numbers: dict[Hashable, int] = {}
        self.queue: list[Hashable] = []
        self.at: tuple[Any, ...] = ()

    def __str__(self) -> str:
        names = ("environment", "state", "phase", "action")
        parts = [f"{name} {quote(value)}" for name, value in zip(names, self.at, strict=False)]
        return "at " + ", ".join(parts)

    def explore(self, environment: Any) -> None:
        self.numbers = {}
        self.queue = []
        self.at = (environment,)
        seen: dict[Hashable, int] = {}
        sites: dict[Hashable, int] = {}
        with blamed(self.domain, self):
            starts = with_weights(self.domain.starts(environment), "start states", MAX_STATES)
            self.start_state.extend(map(self._number, starts))
            self.start_probability.extend(starts.values())
            for state in self.queue:
                self.at = (environment, state)
                observation = self.domain.observe(environment, state)
                if observation not in seen:
                    self.site.append(
                        sites.setdefault(self.domain.site(observation), len(sites) + 1)
                    )
                    if self.has_reference:
                        self.reference.extend(self._chances(environment, observation))
                self.observation.append(seen.setdefault(observation, len(seen)))
                for phase, action in self.choices:
                    self.at = (environment, state, phase, action)
                    self._expand(environment, state, action, phase)
            self.at = (environment,)
            self.names.append(str(self.domain.describe(environment)))
            if len(self.names) == 1:
                check_drawing(self.domain, environment, seen)
        self.observations.append(list(seen))
        self.keys += self.queue
        self.first_state.append(len(self.observation))
        self.first_start.append(len(self.start_state))

    def _chances(self, environment: Any, observation: Hashable) -> list[float]:
        actions = self.domain.actions
        given = self.domain.reference(environment, observation) or dict.fromkeys(actions, 1)
        weights = amounts_by_name(given, actions, "action") if isinstance(given, Mapping) else []
        if not weights or min(weights) <= 0:
            raise InputError(
                f"reference() gave {quote(given)}. It must map every action to a weight above 0."
            )
        return [weight / sum(weights) for weight in weights]

    def _expand(self, environment: Any, state: Hashable, action: str, phase: int) -> None:
        total = 0.0
        for outcome in self.domain.step(environment, state, action, phase):
            if not isinstance(outcome, Outcome):
                raise InputError("step() must yield Outcomes, or return a list of them.")
            if not outcome.probability >= 0:
                raise InputError(f"an outcome has the probability {outcome.probability}.")
            if outcome.probability:
                total += outcome.probability
                self.probability.append(outcome.probability)
                self.successor.append(TERMINAL if outcome.terminal else self._number(outcome.state))
                self.kind.append(self._kind(state, action, outcome))
                refuse_past(MAX_OUTCOMES, len(self.kind), "the number of outcomes", "Give fewer.")
        if abs(total - 1) > 1e-9:
            outcomes = range(self.first_outcome[-1], len(self.kind))
            total = math.fsum(self.probability[at] for at in outcomes)
            if abs(total - 1) > SINGLE_PRECISION:
                raise InputError(f"the outcomes' probabilities sum to {total:.10g}, not 1.")
            for at in outcomes:
                self.probability[at] /= total
        self.first_outcome.append(len(self.kind))

    def _number(self, state: Hashable) -> int:
        number = self.numbers.get(state)
        if number is None:
            number = self.numbers[state] = self.first_state[-1] + len(self.queue)
            self.queue.append(state)
            mend = "Does the state hold a counter without an end?"
            refuse_past(MAX_STATES, len(self.queue), "the states of one environment", mend)
            choices = (number + 1) * len(self.choices)
            refuse_past(MAX_CHOICES, choices, "states x phases x actions", mend)
        return number

    def _kind(self, state: Hashable, action: str, outcome: Outcome) -> int:
        measured = self._measured(state, action, outcome)
        term = self._term(state, outcome)
        events = (outcome.events,) if isinstance(outcome.events, str) else tuple(outcome.events)
        labels = frozenset(outcome.labels)
        key = (term if isinstance(term, str) else tuple(term.items()), events, labels, measured)
        if key not in self.kinds:
            self.kinds[key] = len(self.kinds)
            self._add_kind(term, events, measured)
            if not all(isinstance(label, str) for label in labels):
                raise InputError(f"the labels {quote(outcome.labels)} are not all strings.")
            self.labels.append(labels)
        return self.kinds[key]

    def _measured(self, state: Hashable, action: str, outcome: Outcome) -> tuple[float, ...]:
        """What the edges' functions give, and then the variables."""
        measured: tuple[float, ...] = ()
        if self.functions:
            measured = tuple(float(each(state, action, outcome.state)) for each in self.functions)
        if self.variables:
            reads_state_left = self.on_departure or (outcome.terminal and outcome.state is None)
            read = state if reads_state_left else outcome.state
            measured += checked_variables(self.domain, read, self.variables)
        return measured

    def _term(self, state: Hashable, outcome: Outcome) -> Features:
        """What the step pays. Where machines pay, it has no term."""
        term = outcome.term if self.functions is None else {}
        if term is None:
            return self.domain.term(state if self.on_departure else outcome.state)
        if self.on_departure:
            raise InputError(
                "reward.paid_on = 'departure' needs terms that belong to states, but this "
                "outcome has its own. Use 'arrival'."
            )
        return term

    def _add_kind(self, term: Features, events: Sequence[str], measured: tuple[float, ...]) -> None:
        amounts = {term: 1.0} if isinstance(term, str) else term
        terms = self.domain.terms if self.functions is None else ()
        self.features.append(amounts_by_name(amounts, terms, "term"))
        if not all(abs(value) <= MAX_VALUE for value in measured):
            raise InputError(f"edges pay {quote(measured)}, past the limit of {MAX_VALUE:g}.")
        self.measured.append(measured)
        counts = {event: events.count(event) for event in events}
        self.events.append(amounts_by_name(counts, self.domain.events, "event"))
