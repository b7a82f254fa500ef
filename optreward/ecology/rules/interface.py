"""What a user's rules for the ecology say, in the part of Python that Numba compiles."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from optreward.core.settings import Settings
from optreward.ecology.additions import Gene

METHODS = "sense", "on_act", "wants_child", "on_death", "on_birth", "each_step"
"""In the order in which a step runs them."""


class Rules(Settings):
    """Additions to the ecology: channels, events, genes, and methods that run in every step.

    Annotated fields of a subclass are its settings, in `domain.rule_settings`. Its methods are
    compiled, with the functions and methods that they call. They may read `self`, and must keep all
    that changes in `agent.state` or `world.state`. Each runs for one agent after another, between
    two parts of a step, and may read or change any agent or cell.
    """

    channels: ClassVar[Sequence[str]] = ()
    """The names of the numbers that `sense` gives."""
    events: ClassVar[Sequence[str]] = ()
    """What methods may count in `agent.events`, for an agent to be rewarded for."""
    genes: ClassVar[Sequence[str] | Mapping[str, Gene]] = ()
    """The heritable numbers that methods may read in `agent.genes`."""
    meanings: ClassVar[Mapping[str, str]] = {}
    """For reports, what each channel, event and gene means, in a phrase."""
    state: ClassVar[Mapping[str, Any]] = {}
    """The fields of `agent.state`: float, int or bool, or a tuple such as (int, 4) for an array."""
    world_state: ClassVar[Mapping[str, Any]] = {}
    """The same for `world.state`. All fields start as 0."""

    def sense(self, agent: Any, world: Any, random: Any) -> Any:
        """At the start of a step, give a number for each of `channels`."""

    def on_act(self, agent: Any, world: Any, random: Any) -> None:
        """When the agents have acted, for each that is alive, in the order of their turns."""

    def wants_child(self, agent: Any, world: Any, random: Any) -> Any:
        """Give True if it breeds in this step. This replaces `domain.agent_breeds_at`."""

    def on_death(self, agent: Any, world: Any, random: Any) -> None:
        """Once for each agent that has died, in the step of its death."""

    def on_birth(self, child: Any, parent: Any, world: Any, random: Any) -> None:
        """When the step's children have been born, for each of them."""

    def each_step(self, world: Any, random: Any) -> None:
        """At the end of a step, when things have grown."""
