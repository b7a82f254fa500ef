"""The names that a formula may use."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from optreward.formulas.trees import AGENT, CONSTANT, DOMAIN, Tree

OF_TIME = ("age", "episode_step")
OF_VISITS = ("visits", "recency", "action_recency", "novelty", "action_novelty")
OF_LEARNER = ("q", "value", "next_value", "surprise")
OF_AGENT = (*OF_TIME, *OF_VISITS, *OF_LEARNER)


def identifier(name: str) -> str:
    """A name as a formula spells it."""
    letters = unicodedata.normalize("NFKC", name)
    word = re.sub(
        r"^(?=\d)|^$", "_", "".join(c if f"_{c}".isidentifier() else "_" for c in letters)
    )
    return f"{word}_" if keyword.iskeyword(word) or not word.isidentifier() else word


def input_names(groups: Mapping[str, Iterable[str]]) -> list[str]:
    """For a domain's terms, events and so on. A name that is taken gets its group's in front."""
    names: dict[str, None] = {}
    for group, own in groups.items():
        for name in map(identifier, own):
            while name in names:
                name = f"{group}_{name}"
            names[name] = None
    return list(names)


@dataclass(frozen=True)
class Vocabulary:
    domain: Sequence[str]
    """The domain's inputs, with its terms first. They hide the agent's of the same names."""
    terms: int
    lacking: Mapping[str, str] = field(default_factory=dict)
    """The agent's inputs that this learner has not, each with the reason."""
    constants: Sequence[str] = ()

    def leaves(self) -> dict[str, Tree]:
        kinds = dict.fromkeys(self.domain, DOMAIN)
        kinds |= {name: AGENT for name in OF_AGENT if name not in (*kinds, *self.lacking)}
        kinds |= dict.fromkeys(self.constants, CONSTANT)
        return {name: Tree(kind, (), name) for name, kind in kinds.items()}
