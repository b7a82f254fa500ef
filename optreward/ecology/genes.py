"""The genes of a genome: their names, and where each goes in a newborn's mind."""

import zlib
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from optreward.ecology.additions import Gene
from optreward.ecology.learners import Learner
from optreward.ecology.network import ACTIONS, EVALUATION, NOTES
from optreward.ecology.settings import BODY, Ecology
from optreward.numerics.vectors import WIDTH

GENE = np.dtype(
    [("place", "i8"), ("number", "i8"), ("mean", "f8"), ("sd", "f8"), ("mutation_sd", "f8")]
)
"""`number` addresses a gene's draws, so that adding a gene leaves the others' as they were."""

FIRST_SIGHT = 1 + len(BODY)
"""Inputs are the bias, the body, vision, the alarm, the foods' looks and a user's channels."""
BUILT_IN_INPUTS = 32  # at most
CALL, UNREAD = (NOTES, 4), (NOTES, 5)  # No network uses these places, and no learner notes them.


def law_of(ecology: Ecology, gene: str) -> tuple[float, float, float]:
    """The founders' mean and sd, and the sd of a mutation."""
    mean, sd, mutation_sd = ecology.added.genes.get(gene, Gene())
    return (
        mean,
        ecology.founder_sd if sd is None else sd,
        ecology.mutation_sd if mutation_sd is None else mutation_sd,
    )


class Genes(NamedTuple):
    """The evaluation's weights and bias, any `call` and own genes, then the action network."""

    names: list[str]
    table: NDArray[Any]  # of GENE
    before_actions: int
    width: int

    @classmethod
    def of(cls, ecology: Ecology, learner: type[Learner]) -> Self:
        channels, own = ecology.channels, ecology.own_channels
        inputs = ["bias", *BODY, *(name for name in channels if name not in BODY)]
        columns = {name: inputs.index(name) for name in [*channels, "bias"]}
        genes = {name: (EVALUATION, column) for name, column in columns.items()}
        genes |= {"call": CALL} if ecology.alarm_calls else {}
        genes |= dict.fromkeys(ecology.own_genes, UNREAD)
        before_actions = len(genes)
        for row, output in enumerate(learner.outputs, ACTIONS):
            genes |= {f"action_{output}_{name}": (row, at) for name, at in columns.items()}
        width, table = -(-len(inputs) // WIDTH) * WIDTH, []
        for name, (row, at) in genes.items():
            built_in = (row, at) == CALL or (row != NOTES and at < len(inputs) - len(own))
            number = row * BUILT_IN_INPUTS + at if built_in else 2**32 + zlib.crc32(name.encode())
            table.append((row * width + at, number, *law_of(ecology, name)))
        return cls(list(genes), np.array(table, GENE), before_actions, width)


class Pool(NamedTuple):
    """Genomes [genome, gene] for founders, in groups that worlds take in turn."""

    genomes: NDArray[np.float32]
    edges: NDArray[np.int64]

    @classmethod
    def by_world(cls, genomes: NDArray[Any], worlds: ArrayLike) -> Self:
        groups, _ = pd.factorize(np.asarray(worlds), use_na_sentinel=False)
        ordered = np.ascontiguousarray(genomes[groups.argsort(kind="stable")], np.float32)
        return cls(ordered, np.append(0, np.bincount(groups).cumsum()))

    def of(self, world: int) -> NDArray[np.float32]:
        group = world % (len(self.edges) - 1)
        return self.genomes[self.edges[group] : self.edges[group + 1]]
