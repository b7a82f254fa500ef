"""The names that a formula may use."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from optreward.formulas.operations import OPERATIONS
from optreward.formulas.trees import AGENT, BEFORE, CONSTANT, DOMAIN, MEMORIES, PROGRESS, Tree

OF_TIME = ("age", "episode_step", "progress")
OF_VISITS = ("visits", "recency", "action_recency", "novelty", "action_novelty")
OF_LEARNER = ("q", "value", "next_value", "surprise")
OF_AGENT = (*OF_TIME, *OF_VISITS, *OF_LEARNER)
MEANINGS = {
    "age": "the steps that the agent has lived",
    "episode_step": "the steps of this episode so far",
    "progress": "the share of its lifetime that the agent has lived, from 0 to 1",
    "visits": "how often the agent has been where it arrives",
    "recency": "0 if it was just there, and nearer 1 the longer it has been away",
    "action_recency": "0 if it has just taken this action here, and nearer 1 the longer ago it did",
    "novelty": "1 in a new place, and less with each visit",
    "action_novelty": "1 for an action that is new in this place, and less each time",
    "q": "the value that the learner expected of its action",
    "value": "the learner's value of the state left",
    "next_value": "the learner's value of the state reached",
    "surprise": "the size of the learner's prediction error",
}
"""For reports, as are the next."""
FUNCTION_MEANINGS = {
    name: operation.meaning for name, operation in OPERATIONS.items() if operation.meaning
}


def identifier(name: str) -> str:
    """A name as a formula spells it."""
    letters = unicodedata.normalize("NFKC", name)
    word = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in letters)
    if not word or word[0].isdecimal():
        word = f"_{word}"
    if keyword.iskeyword(word) or not word.isidentifier():
        word = f"{word}_"
    return word


def dotted_identifier(name: str) -> str:
    """The same for a term that is a path, such as `parts.pace` or `own.0`, which keeps its dots."""
    first, *deeper = name.split(".")
    keys = [key if re.fullmatch(r"\w+", key, re.ASCII) else identifier(key) for key in deeper]
    return ".".join([identifier(first), *keys])


def input_names(groups: Mapping[str, Iterable[str]]) -> list[str]:
    """For a domain's terms, events and so on. A name that is taken gets its group's in front."""
    names: dict[str, None] = {}
    for group, members in groups.items():
        for name in map(identifier, members):
            while name in names:
                name = f"{group}_{name}"
            names[name] = None
    return list(names)


@dataclass(frozen=True)
class Vocabulary:
    domain: Sequence[str]
    """The domain's inputs: its terms, its events, and then the numbers of its state. They hide
    the agent's of the same names."""
    terms: int
    lacking: Mapping[str, str] = field(default_factory=dict)
    """Names that one might expect but cannot read here, each with the reason."""
    constants: Sequence[str] = ()
    events: int = 0
    seldom: Sequence[str] = (PROGRESS.leaf,)
    """The agent's inputs that are left out of `leaves`. `progress` is `age` on another scale."""
    for_unknown: str = "A number to be searched goes in reward.constants."
    """The advice to one who uses a name that is not here."""
    without_state: str = (
        "Here the state has no numbers: name some in the domain's method `variables`."
    )
    """The advice to one who uses `before`, if no input has a value in a state."""

    @property
    def of_state(self) -> Sequence[str]:
        """The inputs that have a value in a state, which `before` may read."""
        return self.domain[self.terms + self.events :]

    def stateless(self, node: Tree) -> str | None:
        """What a node is, if it has no value in a state whatever its operands."""
        if node.operation == DOMAIN and node.leaf not in self.of_state:
            return "a term" if node.leaf in self.domain[: self.terms] else "an event"
        if node.operation == AGENT:
            return "an input of the agent"
        if node.operation in (BEFORE, *MEMORIES):
            return "a look at the past"
        return None

    def readable(self) -> dict[str, Tree]:
        """Every name that a formula may use, with the leaf that it stands for."""
        kinds = dict.fromkeys(self.domain, DOMAIN)
        for name in OF_AGENT:
            if name not in kinds and name not in self.lacking:
                kinds[name] = AGENT
        kinds |= dict.fromkeys(self.constants, CONSTANT)
        return {name: Tree(kind, (), name) for name, kind in kinds.items()}

    def leaves(self) -> dict[str, Tree]:
        """Those that `program` builds with, unless it is told which."""
        return {
            name: leaf
            for name, leaf in self.readable().items()
            if leaf.operation != AGENT or name not in self.seldom
        }
