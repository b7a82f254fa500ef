"""A domain as arrays."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers

TERMINAL = -1


@dataclass(frozen=True)
class Tables:
    """Every reachable state of every environment, numbered together, and all that can follow.

    A *choice* is (state, phase, action), numbered in that order. Its outcomes are numbers
    `first_outcome[choice]` up to `first_outcome[choice + 1]`; the other `first_` arrays divide
    states among the environments, and starts among [environment, turn], in the same way.
    Outcomes with equal features, events and labels are of one *kind*.
    """

    actions: int
    phases: Integers  # [phase] its first step
    fitness: Floats  # [event] its worth

    all_environments: int  # how many the whole domain has
    environments: dict[int, Any]  # by their numbers in the whole domain
    names: list[str]  # [environment]
    weights: Floats  # [environment]
    observations: Sequence[Sequence[Hashable]]  # [environment][observation]

    # By observation, with those of all environments numbered together.
    site: Integers  # numbered from 1 within its environment
    reference: Floats  # [observation, action]; no rows if it is uniform

    first_state: Integers
    observation: Integers  # [state] numbered within its environment

    first_start: Integers
    start_state: Integers
    start_probability: Floats

    first_outcome: Integers
    probability: Floats  # [outcome]
    successor: Integers  # [outcome] a state, or TERMINAL
    kind: Integers  # [outcome]

    features: Floats  # [kind, term]
    events: Integers  # [kind, event]
    labels: list[frozenset[str]]  # [kind]

    keys: Sequence[Hashable] = ()  # [state] as the domain has it
    measured: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """[kind, column]: each function on a machine's edge, and then each variable for formulas."""
    left: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """[kind, variable] in the state that the step left, if formulas read that."""

    # Only a cross product has these.
    turn: Integers | None = None  # [state] its task; episodes take those in turn
    pauses: NDArray[np.bool_] | None = None  # [kind] a learner's return ends, but not the episode
    arrival: Integers | None = None  # [outcome] the domain's own observation, even at an end

    @property
    def turns(self) -> int:
        return (len(self.first_start) - 1) // len(self.weights)

    @property
    def first_observation(self) -> Integers:
        return np.cumsum([0, *map(len, self.observations)])

    def amounts(self) -> Floats:
        """[kind, term]: what each term's value is multiplied by."""
        return self.features

    def inputs(self) -> Floats:
        """What formulas may read [input, kind]: the terms, the events and then the variables.

        If kinds tell the state `left`, the same follow for that, in which terms and events are 0.
        """
        columns = [self.features, self.events, self.measured]
        if self.left.size:
            columns += [np.zeros(self.features.shape), np.zeros(self.events.shape), self.left]
        return np.ascontiguousarray(np.hstack(columns).T)

    def telling_apart(self, inputs: Sequence[int], keeps_labels: bool = False) -> "Tables":
        """With as few kinds as there can be if only these inputs are read. Others become 0."""
        first_measured = self.features.shape[1] + self.events.shape[1]
        is_read = np.isin(first_measured + np.arange(self.measured.shape[1]), inputs)
        measured = np.where(is_read, self.measured, 0.0) + 0.0  # Without any -0.
        facts = [self.features, self.events, measured]
        if keeps_labels:
            numbers = {labels: number for number, labels in enumerate(dict.fromkeys(self.labels))}
            facts.append(np.array([[numbers[labels]] for labels in self.labels]))
        _, kept, merged = np.unique(
            np.hstack(facts), axis=0, return_index=True, return_inverse=True
        )
        return replace(
            self,
            kind=merged[self.kind],
            features=self.features[kept],
            events=self.events[kept],
            labels=[self.labels[kind] for kind in kept] if keeps_labels else [],
            measured=measured[kept],
        )

    def telling_origins(self, variables: Floats) -> "Tables":
        """With each kind divided by the `variables` [state, variable] of the state left."""
        distinct, of_state = np.unique(variables, axis=0, return_inverse=True)
        origins = of_state[self.choices() // (len(self.phases) * self.actions)]
        pairs, kind = np.unique(self.kind * len(distinct) + origins, return_inverse=True)
        undivided, origin = np.divmod(pairs, len(distinct))
        return replace(
            self,
            kind=kind,
            features=self.features[undivided],
            events=self.events[undivided],
            labels=[self.labels[each] for each in undivided] if self.labels else [],
            measured=self.measured[undivided],
            left=distinct[origin],
        )

    @property
    def gains(self) -> Floats:
        """The fitness of each kind."""
        return np.asarray((self.events * self.fitness).sum(axis=1))

    @property
    def states(self) -> int:
        return len(self.observation)

    @property
    def ends_early(self) -> bool:
        """Whether an episode can end before its time limit."""
        return bool((self.successor == TERMINAL).any())

    def choices(self) -> Integers:
        """For each outcome, its choice."""
        sizes = np.diff(self.first_outcome)
        return np.repeat(np.arange(len(sizes)), sizes)

    def digest(self) -> str:
        """A hash that changes with anything that an agent could notice."""
        digest = hashlib.sha256(repr(list(map(sorted, self.labels))).encode())
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                digest.update(array.tobytes())
        return digest.hexdigest()[:16]
