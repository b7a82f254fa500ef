"""The two sources of dynamics, a simulator and a Gymnasium environment, in one shape."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from optreward.engine.worlds.stepped import Path
from optreward.formulas.vocabulary import input_names
from optreward.machines.conditions import Labels
from optreward.problems.interface import Needs
from optreward.rewards.reward import MACHINE, TASK
from optreward.simulators.dynamics import Dynamics
from optreward.simulators.interface import OWN, Stepped
from optreward.simulators.machine_dynamics import COUNTED, places_for
from optreward.usercode import loader, user_functions
from optreward.usercode.dependencies import UserCode


@dataclass(frozen=True)
class Labelling:
    """How a domain with tasks gives its labels."""

    letters: Sequence[str]
    """The labels that formulas may read: all that are `declared`, or that a task names."""
    declared: Labels
    """The letters that it is said to give."""
    sources: Mapping[str, int]
    """For some of those, the place of the amount that is above 0 whenever the letter holds."""
    met: Callable[[int | None], set[Labels]]
    """The sets that a trial meets, with episodes of up to so many steps."""


@dataclass(frozen=True, kw_only=True)
class SteppedDomain:
    domain: Stepped
    dynamics: Dynamics
    terms: Sequence[str]
    events: Sequence[str]
    identity: Mapping[str, object]
    """What stands for the keys that name code."""
    check: Callable[[int | None], None]
    """Tries it before any work, with episodes of up to so many steps."""
    fitness: Mapping[str, float] = field(default_factory=lambda: {OWN: 1})
    fitness_reward: Mapping[str, float] | None = None
    learner: Mapping[str, object] = field(default_factory=dict)
    """The usual settings."""
    needs: Needs | None = None
    functions: Sequence[user_functions.UserFunction] = ()
    """The user's functions that are called on its steps."""
    neighbours: loader.Neighbours | None = None
    variables: Sequence[str] = ()
    meanings: Mapping[str, str] = field(default_factory=dict)
    code: Callable[[], UserCode] | None = None
    labelling: Labelling | None = None
    """It has one only with tasks."""

    @property
    def counted(self) -> list[str]:
        """Its events, and any that it gains with tasks."""
        if self.labelling is None:
            return list(self.events)
        return [*self.events, *COUNTED]

    def input_groups(self) -> dict[str, list[tuple[str, Path]]]:
        """What formulas may read, in the order of a vocabulary, each with its path in a row."""
        terms: list[tuple[str, Path]] = []
        events: list[tuple[str, Path]] = []
        for place, name in enumerate(self.terms):
            terms.append((name, ("amounts", place)))
        for place, name in enumerate(self.events, len(self.terms)):
            events.append((name, ("amounts", place)))
        observation = "observation"
        if self.labelling:
            observation = "domain_observation"
            places = places_for(self.dynamics, len(self.labelling.letters))
            machine_pay = "amounts", places.machine_pay
            terms = [(MACHINE.leaf, machine_pay), (TASK.leaf, machine_pay), *terms]
            for place, letter in enumerate(self.labelling.letters, places.labels):
                events.append((f"label_{letter}", ("amounts", place)))
        return {
            "term": terms,
            "event": events,
            "variable": [
                (name, ("state", "variables", place)) for place, name in enumerate(self.variables)
            ],
            "state": [(name, ("state", "now", name)) for name in self._single_fields()],
            "observation": [
                (name, (observation, place))
                for place, name in enumerate(self.dynamics.spaces.names)
            ],
        }

    def _single_fields(self) -> list[str]:
        """The fields of a simulator's state that are no arrays."""
        state = self.dynamics.row["state"]
        if not state.names:
            return []
        return [name for name in state["now"].names or () if not state["now"][name].shape]

    def inputs(self) -> dict[str, Path]:
        """The same, by the names that formulas use."""
        groups = self.input_groups()
        names = input_names({key: [name for name, _ in group] for key, group in groups.items()})
        paths = [path for group in groups.values() for _, path in group]
        return dict(zip(names, paths, strict=True))
