"""What a tabular domain says about itself, in plain Python.

Environments, states and observations are any hashable values. Every reachable state is
enumerated once, so these methods are never called while agents live, and need not be fast.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from optreward.core.settings import Choices, Settings
from optreward.domains.grid import Cell, Picture
from optreward.machines.machine import Machine
from optreward.machines.sources import Named

Weighted = Mapping[Any, float] | Iterable[Any]
"""Things with their weights, or a plain collection of equally likely things."""

Features = str | Mapping[str, float]
"""The term that is paid, or amounts by term: the reward is their weighted sum."""


class Outcome(NamedTuple):
    """One way in which a step can turn out."""

    probability: float
    state: Hashable
    events: Sequence[str] = ()
    """What happened. An event named twice counts twice."""
    term: Features | None = None
    """What the step pays. If None, `Domain.term` of the state reached, or of the state left."""
    labels: Iterable[str] = ()
    """The propositions that are true after the step."""
    terminal: bool = False
    """Ends the episode. Nothing is bootstrapped from `state`."""


class Preset(NamedTuple):
    """A named spec: a line for `optreward show`, and what it sets."""

    description: str
    settings: Mapping[str, Any] = {}
    method: str = "race"


class Domain(Settings):
    """A distribution of environments, with terms to reward and events that count as fitness.

    Annotated fields of a subclass are its settings, in the spec's `[domain]` section. Reports open
    with the first paragraph of its docstring.
    """

    actions: ClassVar[Sequence[str]]
    terms: ClassVar[Sequence[str]]
    """A domain that is used only with tasks needs none of this and the next three."""
    events: ClassVar[Sequence[str]] = ()
    fitness: ClassVar[Mapping[str, float]]
    """What each event adds to fitness. Other events are only counted."""
    fitness_reward: ClassVar[Mapping[str, float]]
    """The reward that pays what fitness counts. Terms left out are 0."""
    fitness_unit: ClassVar[str] = ""
    """What reports call the things that fitness counts, in the plural."""
    meanings: ClassVar[Mapping[str, str]] = {}
    """For reports, what each term, event and variable means, as in "reaching the goal"."""
    label_meanings: ClassVar[Mapping[str, str]] = {}
    """What each letter of a reward machine stands for."""
    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """By section, the defaults of other keys in specs with this domain."""
    built_in_tasks: ClassVar[Mapping[str, Machine]] = {}
    """By name. All of them are the tasks of a spec that needs some and names none."""
    paths: ClassVar[Sequence[str]] = ()
    """The settings that are lists of files. They start at the spec's folder."""
    presets: ClassVar[Mapping[str, Preset]] = {}

    name: str = Field("", description="A built-in domain, or your own as my_file.py:Name.")
    environments: Choices[int] | None = Field(
        None, description="Use only the environments with these numbers.", examples=[[0, 3]]
    )
    tasks: Named | None = Field(
        None,
        description="Reward machines, built in or in files. Episodes take them in turn, and "
        "what they pay is fitness.",
        examples=[["task.txt"]],
    )

    @classmethod
    def defaults_for(cls, given: Mapping[str, Any]) -> Mapping[str, Mapping[str, Any]]:
        """`defaults`, where they depend on what `[domain]` says."""
        return cls.defaults

    def all_environments(self) -> Weighted:
        """The environments, which are numbered from 0 in this order."""
        return [None]

    def starts(self, environment: Any) -> Weighted:
        """The states in which a lifetime or an episode starts."""
        raise NotImplementedError("a domain needs a method starts(environment)")

    def step(self, environment: Any, state: Any, action: str, phase: int) -> Iterable[Outcome]:
        """The outcomes of an action, with probabilities that sum to 1."""
        raise NotImplementedError("a domain needs a method step(environment, state, action, phase)")

    def term(self, state: Any) -> Features:
        """What is paid on arrival in a state, or on departure from it."""
        raise NotImplementedError("give each Outcome a term, or the domain a method term(state)")

    def variables(self, state: Any) -> Mapping[str, float]:
        """Numbers that a formula may read, by name. Every state must give the same names."""
        return {}

    def observe(self, environment: Any, state: Any) -> Hashable:
        """What the agent sees of a state."""
        return state  # type: ignore[no-any-return]

    def site(self, observation: Any) -> Hashable:
        """What recency and novelty count as the same place."""
        return observation  # type: ignore[no-any-return]

    def reference(self, environment: Any, observation: Any) -> Mapping[str, float] | None:
        """The actions' weights in the policy that a KL penalty pulls towards. None is uniform."""
        return None

    def phases(self) -> Sequence[int]:
        """The learning step, counted from 0, at which each phase starts."""
        return [0]

    def describe(self, environment: Any) -> str:
        """A short name for an environment."""
        return "" if environment is None else str(environment)

    def picture(self, environment: Any) -> Picture | None:
        """The grid on which reports draw a policy, if there is one."""
        return None

    def place(self, observation: Any) -> tuple[Cell, str] | None:
        """Where an observation is drawn: its cell and the title of its panel. None omits it.

        Several may share a place.
        """
        return None
