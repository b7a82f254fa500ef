"""The genes of a genome: their names, and where each goes in a newborn's mind."""

import hashlib
import math
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from optreward.ecology.additions import Gene
from optreward.ecology.learners import EcologyLearner
from optreward.ecology.network import ACTIONS, EVALUATION, NOTES
from optreward.ecology.records import Records
from optreward.ecology.settings import BODY, Ecology
from optreward.numerics.vectors import WIDTH

GENE = np.dtype(
    [("place", "i8"), ("number", "i8"), ("mean", "f8"), ("sd", "f8"), ("mutation_sd", "f8")]
)
"""A gene's place in a mind, the number that addresses its draws, and its `law_of`."""

FIRST_SIGHT = 1 + len(BODY)
"""Inputs are the bias, the body, vision, the alarm, the foods' looks and a user's channels."""
UNREAD = NOTES, 4
"""The row and column for genes that are no weights. No network or learner uses that place."""


def law_of(ecology: Ecology, gene: str) -> tuple[float, float, float]:
    """The founders' mean and sd, and the sd of a mutation."""
    mean, sd, mutation_sd = ecology.added.genes.get(gene, Gene())
    return (
        mean,
        ecology.founder_sd if sd is None else sd,
        ecology.mutation_sd if mutation_sd is None else mutation_sd,
    )


def _number_of(gene: str) -> int:
    """A hash of its name, so that adding a gene leaves the others' draws as they were."""
    return int.from_bytes(hashlib.sha256(gene.encode()).digest()[:7], "little")


class Genes(NamedTuple):
    """The evaluation's weights and bias, any `call` and other genes, then the action network."""

    names: list[str]
    table: Records  # of GENE
    before_actions: int
    width: int  # of a row of a mind

    @classmethod
    def of(cls, ecology: Ecology, learner: type[EcologyLearner]) -> Self:
        channels = ecology.channels
        inputs = ["bias", *BODY, *(name for name in channels if name not in BODY)]
        width = WIDTH * math.ceil(len(inputs) / WIDTH)
        columns = {name: inputs.index(name) for name in [*channels, "bias"]}

        places = {name: (EVALUATION, column) for name, column in columns.items()}
        if ecology.alarm_calls:
            places["call"] = UNREAD
        for name in ecology.extra_genes:
            places[name] = UNREAD
        before_actions = len(places)
        for row, output in enumerate(learner.outputs, ACTIONS):
            for name, column in columns.items():
                places[f"action_{output}_{name}"] = row, column

        table = [
            (row * width + column, _number_of(name), *law_of(ecology, name))
            for name, (row, column) in places.items()
        ]
        return cls(list(places), np.array(table, GENE), before_actions, width)

    @property
    def names_before_actions(self) -> list[str]:
        return self.names[: self.before_actions]


class GenomePool(NamedTuple):
    """Genomes [genome, gene] for founders, in groups that worlds take in turn."""

    genomes: NDArray[np.float32]
    edges: NDArray[np.int64]  # where each group starts, and the last ends

    @classmethod
    def by_world(cls, genomes: NDArray[Any], worlds: ArrayLike) -> Self:
        groups, _ = pd.factorize(np.asarray(worlds), use_na_sentinel=False)
        ordered = np.ascontiguousarray(genomes[groups.argsort(kind="stable")], np.float32)
        return cls(ordered, np.append(0, np.bincount(groups).cumsum()))

    def of(self, world: int) -> NDArray[np.float32]:
        group = world % (len(self.edges) - 1)
        return self.genomes[self.edges[group] : self.edges[group + 1]]
