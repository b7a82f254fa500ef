"""Lineage logs from Python, read only when asked and only in part."""

from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from optreward.analysis.ancestry import Ancestry, ancestry, lines_of_descent
from optreward.analysis.discovery import Replicates, Sources, Strategies, find
from optreward.analysis.logs import NOBODY, Log, as_arrays, cautions_of
from optreward.core.errors import InputError, quote, suggest

NO_LINEAGE = "These runs logged no lineage. Evolve with evolution.lineage = true."


class Lineage:
    """Run folders, CSV files, or folders of them, as `analyse` takes them.

    A *log* is the lineage of one world, one genetic search or one file. `strategy` and
    `replicate` keep only some worlds.
    """

    def __init__(
        self, paths: Sources, *, strategy: Strategies = None, replicate: Replicates = None
    ) -> None:
        logs, _, self._cautions = find(paths, strategy, replicate)
        self._logs = logs
        if not logs:
            raise InputError(NO_LINEAGE)
        self.logs = pd.DataFrame(
            [(log.source, log.strategy, log.replicate) for log in logs],
            columns=["source", "strategy", "replicate"],
        ).rename_axis("log")
        self.channels = list(logs[0].channels)
        shared = set(logs[0].columns).intersection(*(log.columns for log in logs))
        self.columns = ["log", *(name for name in logs[0].columns if name in shared)]
        """The columns that every log has."""

    def __repr__(self) -> str:
        return f"<Lineage of {len(self._logs):,} logs>"

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[dict[str, NDArray[Any]]]:
        """Arrays by column, of bounded size, log by log. A missing parent, mate or death is -1."""
        return map(as_arrays, filter(len, self._tables(self._chosen(columns))))

    def frame(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Every row of some columns, in memory."""
        tables = list(self._tables(self._chosen(columns)))
        if len({table["id"].type for table in tables if "id" in table.column_names}) > 1:
            place = tables[0].column_names.index("id")  # Some ids are numbers, and some are text.
            tables = [
                table.set_column(place, "id", table["id"].cast(pa.string())) for table in tables
            ]
        frame: pd.DataFrame = pa.concat_tables(tables, promote_options="permissive").to_pandas()
        return frame

    def descent(
        self, id: int | str, *, log: int | None = None, gene: str | None = None
    ) -> pd.DataFrame:
        """An individual's ancestors, from its founder down to itself.

        The line goes through parents or, with `gene`, through whoever passed that gene on.
        `log` is a row of `logs`, and may be left out if there is only one.
        """
        return descent_of(one_of(self._logs, log), id, gene)

    def ancestry(self, log: int | None = None) -> Ancestry:
        """The tables `common_ancestors` and `founders`, at some 40 steps of one log."""
        return ancestry(one_of(self._logs, log))

    def _chosen(self, columns: Sequence[str] | None) -> list[str]:
        chosen = [columns] if isinstance(columns, str) else list(columns or self.columns)
        for name in chosen:
            if name not in self.columns:
                raise InputError(f"Unknown column {quote(name)}. {suggest(name, self.columns)}")
        return list(dict.fromkeys(chosen))

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        stored = [name for name in columns if name != "log"] or ["id"]
        for number, log in enumerate(self._logs):
            for piece in log.pieces(stored):
                table = piece()
                yield table.append_column("log", pa.repeat(number, len(table))).select(columns)
        self._cautions += cautions_of(self._logs, self._cautions)


def one_of(logs: Sequence[Log], number: int | None) -> Log:
    if number is None and len(logs) == 1:
        return logs[0]
    if not isinstance(number, Integral) or not 0 <= number < len(logs):
        raise InputError(
            f"The logs kept are numbered 0 to {len(logs) - 1:,}, and each has ids of its own. "
            "Name one, as in --descent 0:1234 or log=0."
        )
    return logs[number]


def descent_of(log: Log, agent: int | str, gene: str | None = None) -> pd.DataFrame:
    genes = [name for name in log.columns if f"{name}_from_mate" in log.columns]
    if gene is not None and "parent" in log.columns and not genes:
        raise InputError(f"{log.source} does not say from whom each gene came. Leave out `gene`.")
    if gene is not None and genes and gene not in genes:
        raise InputError(f"Unknown gene {quote(gene)}. {suggest(gene, genes)}")
    is_whole = isinstance(agent, Real) and not agent % 1  # A DataFrame's parents are floats.
    if not (is_whole or isinstance(agent, str)):
        raise InputError(f"The id {quote(agent)} is not a whole number.")
    columns = [name for name in log.columns if not name.endswith("_from_mate")]
    agent_id = log.id_of(int(agent) if is_whole else agent)
    line = lines_of_descent(log, agent_id, {gene: columns})[gene]
    absent = [name for name in ("parent", "mate", "died") if name in line]
    line[absent] = line[absent].astype("Int64").mask(line[absent] == NOBODY)
    return line
