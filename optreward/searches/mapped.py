"""A search in a small space, whose candidates stand for those of another."""

from collections import deque
from collections.abc import Callable, Sequence

from optreward.core.arrays import Floats
from optreward.estimation.goals import Results
from optreward.searches.interface import Arrived, Outline, Proposal, Scores, Search


class Mapped:
    def __init__(self, search: Search, mapping: Callable[[Floats], Floats]) -> None:
        self.search = search
        self.deal = search.deal
        self.mapping = mapping
        self._asked: deque[Proposal] = deque()

    @property
    def planned(self) -> int:
        return self.search.planned

    @property
    def outline(self) -> Outline:
        return self.search.outline

    def ask(self) -> list[Proposal]:
        self._asked = deque(self.search.ask())
        return [batch._replace(candidates=self.mapping(batch.candidates)) for batch in self._asked]

    def tell(self, batch: Proposal, results: Results) -> None:
        self.search.tell(self._asked.popleft(), results)

    def scores(self) -> Scores:
        return self._mapped(self.search.scores())

    def so_far(self, arrived: Sequence[Arrived]) -> Scores | None:
        """What has arrived is in the other space, so it is left out."""
        found = self.search.so_far([])
        return found and self._mapped(found)

    def _mapped(self, found: Scores) -> Scores:
        return found._replace(candidates=self.mapping(found.candidates), front=None)
