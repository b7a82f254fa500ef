"""What a user's rules add to a world, apart from their code. A run's record keeps it."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self


class Gene(NamedTuple):
    """A heritable number. Founders draw it from a normal distribution.

    Without a value, `sd` is `domain.founder_sd`, and `mutation_sd` is `domain.mutation_sd`.
    """

    mean: float = 0
    sd: float | None = None
    mutation_sd: float | None = None


class Additions(NamedTuple):
    channels: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    genes: Mapping[str, Gene] = {}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        genes = {name: Gene(*law) for name, law in stored["genes"].items()}
        return cls(tuple(stored["channels"]), tuple(stored["events"]), genes)
