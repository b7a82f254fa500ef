"""A search in a small space, whose candidates stand for those of another."""

from collections import deque
from collections.abc import Callable

from optreward.core.arrays import Floats
from optreward.estimation.goals import Results
from optreward.searches.interface import Proposal, Scores, Search


class Mapped:
    def __init__(self, search: Search, mapping: Callable[[Floats], Floats]) -> None:
        self.search = search
        self.deal = search.deal
        self.mapping = mapping
        self._asked: deque[Proposal] = deque()

    @property
    def planned(self) -> int:
        return self.search.planned

    def ask(self) -> list[Proposal]:
        self._asked = deque(self.search.ask())
        return [batch._replace(candidates=self.mapping(batch.candidates)) for batch in self._asked]

    def tell(self, batch: Proposal, results: Results) -> None:
        self.search.tell(self._asked.popleft(), results)

    def scores(self) -> Scores:
        found = self.search.scores()
        return found._replace(candidates=self.mapping(found.candidates), front=None)
