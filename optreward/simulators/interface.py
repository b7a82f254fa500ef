"""What a simulator says about itself, in the part of Python that Numba compiles."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from optreward.core.settings import Settings
from optreward.core.sketches import Sketch
from optreward.machines.machine import Machine
from optreward.machines.sources import Named

OWN = "own"


def _rising(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("each range should be [lowest, highest]")
    return ends


class Stepped(Settings):
    """The `[domain]` section of any domain that is stepped."""

    name: str = Field(
        "", description="A built-in simulator, your own as my_file.py:Name, or gymnasium:ID."
    )
    ranges: dict[str, Annotated[list[float], AfterValidator(_rising)]] = Field(
        {}, description="For tile-q: other ranges for some numbers of an observation, by name."
    )
    tasks: Named | None = Field(
        None,
        description="Reward machines, built in or in files. Episodes take them in turn, and "
        "what they pay is fitness.",
        examples=[["task.txt"]],
    )


class Simulator(Stepped):
    """A domain whose state may be continuous, or too large to list.

    Annotated fields of a subclass are its settings, in the spec's `[domain]` section. Its methods
    but `draw` are compiled, with the functions and methods that they call. They may read `self`,
    and must keep all that changes in `state`. Reports open with its docstring's first paragraph.
    """

    state: ClassVar[Mapping[str, Any]]
    """Each field's type: float, int or bool, or a tuple such as (int, 7, 7) for an array."""
    actions: ClassVar[Sequence[str] | Mapping[str, tuple[float, float]]]
    """The names of the actions to choose from, or the limits of each number to set."""
    observations: ClassVar[Mapping[str, tuple[float, float]] | None] = None
    """The name and the range of each number that `observe` gives. Only tile-q needs them."""
    terms: ClassVar[Sequence[str]] = (OWN,)
    events: ClassVar[Sequence[str]] = ()
    fitness: ClassVar[Mapping[str, float]] = {OWN: 1}
    """What each event or term adds to fitness."""
    fitness_reward: ClassVar[Mapping[str, float] | None] = None
    """The reward that pays what fitness counts. By default `fitness`, if that names only terms."""
    fitness_unit: ClassVar[str] = ""
    """What reports call the things that fitness counts, in the plural."""
    meanings: ClassVar[Mapping[str, str]] = {}
    """For reports, what each term, event or other number means, as in "reaching the goal"."""
    label_meanings: ClassVar[Mapping[str, str]] = {}
    """What each letter of a reward machine stands for."""
    built_in_tasks: ClassVar[Mapping[str, Machine]] = {}
    """By name. All of them are the tasks of a spec that needs some and names none."""
    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """By section, the defaults of other keys in specs with this domain."""

    def draw_environment(self, state: Any, random: Any) -> None:
        """Set the fields that stay the same for a lifetime. All fields start as 0."""

    def reset(self, state: Any, random: Any) -> None:
        """Start an episode."""
        raise NotImplementedError("a simulator needs a method reset(self, state, random)")

    def step(self, state: Any, action: Any, terms: Any, events: Any, random: Any) -> Any:
        """Take an action, and give True if that terminates the episode.

        `action` is its place in `actions`, or an array of the numbers set. The fields of `terms`
        and `events` start each step as 0.
        """
        raise NotImplementedError(
            "a simulator needs a method step(self, state, action, terms, events, random)"
        )

    def observe(self, state: Any) -> Any:
        """What the agent sees: a number, an array, or a tuple of those."""
        raise NotImplementedError("a simulator needs a method observe(self, state)")

    def variables(self, state: Any) -> Any:
        """More numbers for formulas to read after each step, as a dict by name.

        They can already read each field of `state` that is one number, and each observation.
        """

    def labels(self, state: Any) -> Any:
        """For reward machines: the letters that are true after a step, as in "kd", or ""."""

    def draw(self, state: Any, sketch: Sketch) -> None:
        """Draw a state, for `replay` and `render`. This may be any Python, and is not compiled."""
