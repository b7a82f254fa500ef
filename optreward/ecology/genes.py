"""The genes of a genome: their names, and where each goes in a newborn's mind."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core.vectors import WIDTH
from optreward.ecology.learners import Learner
from optreward.ecology.network import ACTIONS, EVALUATION, NOTES
from optreward.ecology.settings import BODY, Ecology

GENE = np.dtype([("place", "i8"), ("number", "i8")])
"""`number` addresses a gene's draws, so that adding a gene leaves the others' as they were."""

FIRST_SIGHT = 1 + len(BODY)  # Inputs are the bias, the body, vision and then the alarm.
MAX_INPUTS = 32


class Genes(NamedTuple):
    """The evaluation's weights and bias, `call` if there are alarms, then the action network."""

    names: list[str]
    table: NDArray[Any]  # of GENE
    before_actions: int
    width: int

    @classmethod
    def of(cls, ecology: Ecology, learner: type[Learner]) -> Self:
        inputs = ["bias", *BODY, *(name for name in ecology.channels if name not in BODY)]
        columns = {name: inputs.index(name) for name in [*ecology.channels, "bias"]}
        genes = {name: (EVALUATION, column) for name, column in columns.items()}
        if ecology.alarm_calls:
            genes["call"] = (NOTES, 4)  # No network uses it, and no learner makes this note.
        before_actions = len(genes)
        for row, output in enumerate(learner.outputs, ACTIONS):
            genes |= {f"action_{output}_{name}": (row, at) for name, at in columns.items()}
        width = -(-len(inputs) // WIDTH) * WIDTH
        table = [(row * width + at, row * MAX_INPUTS + at) for row, at in genes.values()]
        return cls(list(genes), np.array(table, GENE), before_actions, width)


class Pool(NamedTuple):
    """Genomes [genome, gene] for founders, in groups that worlds take in turn."""

    genomes: NDArray[np.float32]
    edges: NDArray[np.int64]

    def of(self, world: int) -> NDArray[np.float32]:
        group = world % (len(self.edges) - 1)
        return self.genomes[self.edges[group] : self.edges[group + 1]]
