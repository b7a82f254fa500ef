"""A log is the lineage of one history: a world, a genetic search, or a CSV file.

Whatever its source, it is read as pieces of bounded size, which have the columns of the lineage
table, and `censored`.
"""

import gzip
import logging
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from optreward.core.errors import InputError, quote
from optreward.core.guesses import Guess

NEUTRAL = "bias"
NOBODY = -1
SAMPLED = 4_000_000  # bytes
HEAVY = 4  # degrees of freedom, up to which a mutation's kurtosis is infinite

Piece = Callable[[], pa.Table]
"""Decodes some rows. Pieces may be decoded side by side."""


class Heredity(NamedTuple):
    """How a log's genes were passed on. Its founders have the first ids."""

    key: int
    """The key of a random stream, which is the same for logs that started alike."""
    crossover: float
    mutation: float
    degrees: float
    """The degrees of freedom of a mutation's size. 0 stands for the normal distribution."""
    mutation_sds: Mapping[str, float]
    founders: int
    survivors: int

    @property
    def has_heavy_tails(self) -> bool:
        return 0 < self.degrees <= HEAVY


@dataclass
class Log:
    source: str
    strategy: str | None
    replicate: int
    channels: list[str]
    columns: list[str]
    steps: int | None
    """Its last step, where that is known without reading it."""
    cautions: set[str] = field(default_factory=set, kw_only=True)
    """What a reader of its analysis should know. Reading it may add to them."""
    treatment: str = field(default="", kw_only=True)
    start: Hashable = field(default=None, kw_only=True)
    """Logs that are known to have started alike share this, and are not independent."""
    heredity: Heredity | None = field(default=None, kw_only=True)
    no_heredity: str = field(default="a log names no parents", kw_only=True)
    """Why its genes cannot be dropped, if it has no `heredity`."""
    is_renumbered: bool = field(default=False, kw_only=True)
    """Whether reading it has shown that its ids are not those of its source."""
    is_one_piece: ClassVar[bool] = False
    """If so, its ids need only rise from parent to child. Otherwise they count births."""

    @property
    def name(self) -> str:
        return f"{self.source} {self.strategy}-{self.replicate}" if self.strategy else self.source

    @property
    def genes(self) -> list[str]:
        """The channels, then the neutral gene if there is one."""
        neutral = NEUTRAL in self.columns and NEUTRAL not in self.channels
        return [*self.channels, NEUTRAL] if neutral else [*self.channels]

    @property
    def died_out(self) -> bool:
        """Whether it is known, without reading it, to have no survivors."""
        return self.heredity is not None and not self.heredity.survivors

    def id_of(self, name: int | str) -> int:
        """The id of the individual that its source calls so."""
        if isinstance(name, str):
            raise InputError(f"The id {quote(name)} is not a whole number.")
        return name

    def names_of(self, ids: Sequence[int]) -> list[str]:
        """What its source calls some individuals."""
        return list(map(str, ids))

    def lifetimes(self) -> Guess:
        """Its rows, without reading them all."""
        return rows_in(Path(self.source))

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        """Its rows. In a log with parents they come in order of death, or else `backwards`."""
        raise NotImplementedError


def rows_in(path: Path) -> Guess:
    """Of a CSV file, from the lines at its start."""
    with path.open("rb") as file, suppress(EOFError):
        head = b""
        head = (gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file).read(SAMPLED)
        if len(head) == SAMPLED:
            return Guess.within(1.5, len(head.splitlines()) * path.stat().st_size / file.tell())
    return Guess.within(1.1, max(len(head.splitlines()) - 1, 0))


def cautions_of(logs: Sequence[Log], said: Sequence[str] = ()) -> list[str]:
    """Each of the logs' cautions once, after the first log that has it. New ones are logged."""
    sources: dict[str, str] = {}
    for log in logs:
        for caution in sorted(log.cautions):
            sources.setdefault(caution, log.source)
    cautions = [f"{source}: {text}" for text, source in sources.items()]
    new = [caution for caution in cautions if caution not in said]
    for caution in new:
        logging.getLogger(__name__).warning("%s", caution)
    return new


def as_arrays(table: pa.Table) -> dict[str, NDArray[Any]]:
    """A missing parent, mate or step of death becomes -1, so that those stay integers."""
    arrays = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(pa.string())
        elif column.null_count and pa.types.is_integer(column.type):
            column = column.fill_null(NOBODY)
        arrays[name] = np.asarray(column.to_numpy())
    return arrays
