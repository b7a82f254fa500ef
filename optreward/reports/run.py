"""The public `Run`: a stored run, with its report's figures."""

from typing import TYPE_CHECKING

from optreward.reports.gallery import figures_of
from optreward.reports.pages import headline
from optreward.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run(StoredRun):
    """A run. Its tables are DataFrames, read from its folder on first use.

    Unless it is `finished`, it has only `leaders`, and its trainings or worlds so far.
    """

    may_be_unfinished = True

    def _repr_html_(self) -> str:
        return headline(self)

    @property
    def figures(self) -> list[str]:
        """The names of its report's figures, for `plot`."""
        return list(figures_of(self))

    def plot(self, name: str | None = None) -> "Figure":
        """One of its `figures`, by default the first, as a matplotlib figure."""
        from optreward.reports.plots import plot  # matplotlib is optional.

        return plot(self, name)
