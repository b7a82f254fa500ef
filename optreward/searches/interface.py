"""What a search method provides."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self, runtime_checkable

from pydantic import Field, model_validator

from optreward.core.arrays import Floats, Integers
from optreward.core.guesses import Guess
from optreward.core.settings import Settings, discover
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Results
from optreward.estimation.standings import Standings
from optreward.problems.digests import Digest
from optreward.problems.interface import Problem
from optreward.rewards.space import Space
from optreward.searches.ranking import Quantile, Worst

MAX_LIFETIMES = 10_000_000
BATCH_LIFETIMES = 1 << 18  # bounds the memory of a batch, whatever the size of the grid


class Proposal(NamedTuple):
    candidates: Floats
    lifetimes: range
    digest: Callable[[Problem], Digest] | None = None
    """Be told what this makes of the problem's lifetimes. A round's batches must agree in it."""


class Arrived(NamedTuple):
    """A part of a round that has not ended: some of a batch's candidates and lifetimes."""

    batch: Proposal
    results: Results


class Audit(NamedTuple):
    """How a race checked the candidates that it dropped."""

    dropped: int = 0
    audited: int = 0
    overturned: int = 0
    """How often one of them then proved better than the winner so far."""


class Scores(NamedTuple):
    candidates: Floats
    """Those that were tried. The other fields name them by row."""
    standings: Standings
    ranking: Integers
    """The order of merit of those that never diverged."""
    progress: list[tuple[int, float]]
    """Now and then: the lifetimes asked for so far, and the merit of the one then in the lead."""
    lineage: Mapping[str, Any] | None = None
    skipped: int = 0
    """Candidates of a grid that the allowance did not reach."""
    audit: Audit | None = None
    importance: Mapping[str, float] | None = None
    """By a model of fitness: the share of its variance in which each term or setting has a part."""
    importance_for: Mapping[str, Mapping[str, float]] = {}
    """The same by the model of each measure of a goal."""
    by_size: Floats | None = None
    """Candidates of rising size, each of which scored better than any smaller one."""
    front: Floats | None = None
    """The candidates that a model of the results puts on the front of a trade-off."""
    evidence: int = 0
    """How many lifetimes from outside the run it learned from."""
    unlisted: int = 0
    """Candidates that were tried and dropped, and that are not among these."""
    unlisted_diverged: int = 0


class Outline(NamedTuple):
    """What a plan needs to know of a search."""

    lifetimes: Guess
    widest: int
    """The lifetimes of a round, where most of them are lived."""
    rows: int
    """Its candidates, or the blocks of them that are stored."""
    is_digested: bool = False
    """Whether only those rows are stored, and not each lifetime."""


class Search(Protocol):
    @property
    def deal(self) -> Deal:
        """It ranks by this, and is told the measures of its goal."""

    @property
    def planned(self) -> int:
        """The lifetimes that it now expects to ask for in all.

        Past its allowance only if it cannot do with less, and then from the start.
        """

    @property
    def outline(self) -> Outline:
        """Before it has begun."""

    def ask(self) -> Iterable[Proposal]:
        """The next round: batches that may be scored at once. None of them ends the search."""

    def tell(self, batch: Proposal, results: Results) -> None:
        """Fitness is NaN where a lifetime diverged. Batches come in order."""

    def scores(self) -> Scores:
        """Once it has ended."""

    def so_far(self, arrived: Sequence[Arrived]) -> Scores | None:
        """As they stand in the middle of a round, if it has any. This changes nothing in it."""


class Lived(NamedTuple):
    """One lifetime of one candidate."""

    candidate: Floats
    lifetime: int


@runtime_checkable
class ProposesAhead(Protocol):
    """A search that proposes candidates before it has been told the results of earlier ones."""

    pending: list[Proposal]
    """All that it has proposed and not been told. Later rounds will ask for them."""


class Method(Settings):
    """The spec's `[search]` section. A subclass adds the settings of one method."""

    reads: ClassVar[str] = "values"
    """The key of `[reward]` that says what it may try."""
    needs_machines: ClassVar[bool] = False
    needs_formulas: ClassVar[bool] = False
    frugal: ClassVar[bool] = True
    """Whether it makes do with any allowance."""
    weighs_controls: ClassVar[bool] = False
    """Whether its pick is already weighed against the controls, so that no play-off is needed."""

    method: str = Field(
        "",
        description="exhaustive and race try reward.values. bayes, genetic and cma search "
        "reward.bounds, and refine searches them from the baseline outwards. structure evolves "
        "machines, and program formulas.",
    )
    lifetimes: int = Field(
        120,
        ge=1,
        le=MAX_LIFETIMES,
        description="The most lifetimes on which one candidate is scored while choosing.",
    )
    budget: int | None = Field(
        None,
        ge=1,
        le=10**18,
        description="The most steps to simulate in the whole run, controls and confirmation "
        "included.",
        examples=[5e9],
    )
    total_lifetimes: int | None = Field(
        None,
        ge=1,
        le=10**15,
        description="The most lifetimes in the whole run, controls and confirmation included.",
        examples=[110],
    )
    confirm: int = Field(
        1200,
        ge=1,
        le=MAX_LIFETIMES,
        description="The fresh lifetimes on which the winner and the controls are scored.",
    )
    explain: int = Field(
        120,
        ge=0,
        le=MAX_LIFETIMES,
        description="The lifetimes for each variation of the winner that the report shows.",
    )

    rank_by: Literal["mean", "quantile", "worst-environment"] = Field(
        "mean",
        description='Rank by "mean" fitness, by a "quantile" of it, or by that in the "worst-'
        'environment".',
    )
    quantile: float = Field(
        0.1, gt=0, lt=1, description='The quantile that rank_by = "quantile" uses.'
    )

    @model_validator(mode="after")
    def _a_quantile_is_used(self) -> Self:
        if self.rank_by != "quantile" and self.quantile != Method.model_fields["quantile"].default:
            raise ValueError("search.quantile has no effect. Add search.rank_by = 'quantile'.")
        return self

    def ranking(self, deal: Deal) -> Deal:
        """The same lifetimes, ranking candidates as `rank_by` says."""
        if self.rank_by == "quantile":
            return Quantile(**vars(deal), share=self.quantile)
        return deal if self.rank_by == "mean" else Worst(**vars(deal))

    def begin(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        """Search the space, asking for no more than `allowance` lifetimes in all."""
        return self.among(space.grid(), deal, allowance)

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        """Find the best of a list. The baselines are chosen in this way."""
        raise NotImplementedError

    def choices(self, space: Space) -> Mapping[str, list[Any]]:
        """The learner settings among which the baselines get their best."""
        return space.choices


@functools.cache
def methods() -> dict[str, type[Method]]:
    return discover("optreward.searches", Method, "method")


def batches(candidates: Floats, lifetimes: range) -> Iterator[Proposal]:
    """Split `candidates` into batches of a power of two, which fill the lanes."""
    size = 1 << (max(1, BATCH_LIFETIMES // len(lifetimes)).bit_length() - 1)
    for first in range(0, len(candidates), size):
        yield Proposal(candidates[first : first + size], lifetimes)


def warn_of_unmet_starts(room: int, starts: int, keys: str) -> None:
    if room < starts:
        logging.getLogger(__name__).warning(
            "Only the first %d of the %d candidates in search.start are tried. Raise %s.",
            room,
            starts,
            keys,
        )
