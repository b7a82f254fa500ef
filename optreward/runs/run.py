"""Reading a run folder."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from optreward.core.errors import InputError, quote, suggest
from optreward.runs import status, unfinished
from optreward.runs.records import (
    has_worlds,
    is_trained_by_hand,
    read_json,
    read_record,
    standing_of,
)
from optreward.runs.stretches import read_part, stored

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

    from optreward.simulators.policy import Policy

POLICY = "policy.npz"

_KEPT_BY = {
    "lineage": "evolution.lineage = true",
    "carnivore_lineage": "evolution.lineage and domain.adaptive_carnivores = true",
    "frames": "evolution.frames above 0",
}


class StoredRun:
    """What a run's folder holds. Its tables are DataFrames, read on first use."""

    may_be_unfinished: ClassVar[bool] = False

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.finished = status.is_finished(self.folder)
        """As it was when this was opened."""
        self.record = read_record(Path(folder))
        """run.json: the resolved spec, versions, machine and timings."""
        self.given: dict[str, Any] = {}
        """By key, the functions and classes that the call that made it was given."""
        self.so_far = {} if self.finished else status.status_of(self.folder, self.record)
        """What `status` gives, if it is not finished."""
        if not (self.finished or self.may_be_unfinished):
            raise self._unfinished(folder)

    def _unfinished(self, folder: str | Path) -> InputError:
        if is_trained_by_hand(self.record):
            mend = (
                f"`optreward ask {folder}` gives the trainings that it still needs, and finishes "
                "it once they are told."
            )
        elif self.so_far["writing"]:
            mend = "It is still going."
        else:
            mend = f"To resume it, repeat its command with --out {folder}."
        return InputError(f"This run is unfinished. {mend} `status` shows how it stands.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    @property
    def best(self) -> dict[str, Any]:
        """A search's winner, or an evaluation's fittest candidate: reward, learner and fitness."""
        if "best" in self.summary:
            return dict(self.summary["best"])
        sound = [
            candidate
            for candidate in self.summary.get("candidates", ())
            if not candidate["diverged"]
        ]
        if not sound:
            raise InputError(f"{self.folder} has no candidate with a fitness, so none is best.")
        return dict(max(sound, key=standing_of))

    @cached_property
    def leaders(self) -> "pd.DataFrame":
        """The ten best candidates, the best first. While a run is unfinished, they are unconfirmed.

        For a search their numbers are from the lifetimes that chose them, which flatter them.
        """
        import pandas as pd

        if self.finished and self.record["command"] == "search":
            ranked = self.candidates.dropna(subset="rank").sort_values("rank")
            return ranked.head(status.LEADERS).drop(columns="rank").reset_index(drop=True)
        so_far = self.so_far or status.status_of(self.folder, self.record)
        return pd.DataFrame(list(map(unfinished.leader_row, so_far["leaders"])))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """summary.json: what `--json` prints."""
        if not self.finished:
            raise self._unfinished(self.folder)
        return dict(read_json(self.folder / "summary.json"))

    @cached_property
    def candidates(self) -> "pd.DataFrame":
        """Every candidate scored: its terms and settings, then mean, sd, n, low and high."""
        return self.table("candidates")

    @cached_property
    def finalists(self) -> "pd.DataFrame":
        """The same for a search's best and its controls, on fresh lifetimes.

        For `evaluate`, its candidates; if there are many, the best few.
        """
        return self.table("finalists").set_index("candidate")

    @cached_property
    def lifetimes(self) -> "pd.DataFrame":
        """candidate, lifetime, environment and fitness, for each lifetime of each finalist."""
        return self.table("lifetimes")

    @cached_property
    def events(self) -> "pd.DataFrame":
        """Fitness and each event's count in each time bin, named by the `step` that ends it."""
        return self.table("events")

    @cached_property
    def progress(self) -> "pd.DataFrame":
        """For `search`: the steps spent on choosing, and the leader's fitness as it then looked."""
        return self.table("progress")

    @cached_property
    def lineage(self) -> "pd.DataFrame":
        """For `evolve` and a genetic search: a row for each individual, all in memory."""
        return self.table("lineage")

    @cached_property
    def trainings(self) -> "pd.DataFrame":
        """For a trainer: a row for each training, with its result or failure, and its log."""
        return self.table("trainings")

    @cached_property
    def curves(self) -> "pd.DataFrame":
        """For a trainer: each `step` and `fitness` that it reported, by row of `trainings`."""
        return self.table("curves")

    @cached_property
    def policy(self) -> "Policy":
        """For a search with one of our learners: what a typical agent learned under the winner."""
        from optreward.simulators.policy import Policy

        if not self.finished:
            raise self._unfinished(self.folder)
        path = self.folder / POLICY
        if not path.is_file():
            raise InputError(
                f"{self.folder} has no {POLICY}. A search keeps one if its limit leaves room, and "
                "optreward.policy trains one for any finalist of a run with one of our learners."
            )
        try:
            with np.load(path) as arrays:
                return Policy(arrays)
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise InputError(f"{path} is damaged ({error}). Repeat the run's command.") from None

    @cached_property
    def replicates(self) -> "pd.DataFrame":
        """For `evolve`: how each world ended."""
        return self.table("replicates")

    @cached_property
    def series(self) -> "pd.DataFrame":
        """For `evolve`: each world's populations and mean genes, by step."""
        return self.table("series")

    @cached_property
    def survivors(self) -> "pd.DataFrame":
        """For `evolve`: the lineage rows of the agents alive at the end, with all their genes."""
        return self.table("survivors")

    def frames(self, strategy: str, replicate: int) -> "tuple[NDArray[Any], NDArray[Any]]":
        """For `evolve`: the steps of one world's frames, and their flags [frame, y, x]."""
        table = self.table("frames", strategy, replicate)
        domain = self.record["spec"]["domain"]
        flags = np.frombuffer(b"".join(table["ground"]), np.uint8)
        return table["step"].to_numpy(), flags.reshape(-1, domain["height"], domain["width"])

    @cached_property
    def claims(self) -> "pd.DataFrame":
        """For `reproduce`: paper, claim, published, measured and verdict."""
        return self.table("claims")

    @cached_property
    def sweep(self) -> "pd.DataFrame":
        """For `sweep`: a row for each finalist or strategy of each `run`, a subfolder."""
        return self.table("sweep")

    @cached_property
    def channels(self) -> "pd.DataFrame":
        """For `analyse`: each channel's pooled statistics, with their intervals."""
        return self.table("channels").set_index("channel")

    def has(self, name: str) -> bool:
        """Whether the folder has this table or document."""
        if not self.finished:  # Any files are an earlier attempt's.
            return name in unfinished.tables_of(self.record)
        return any((self.folder / f"{name}.{kind}").is_file() for kind in ("parquet", "json"))

    def table(
        self, name: str, strategy: str | None = None, replicate: int | None = None
    ) -> "pd.DataFrame":
        """A table by name. Those that `evolve` keeps for each world can be read for some only."""
        by_world = has_worlds(self.record) and name != "replicates"
        if not self.finished and (not by_world or name == "survivors"):
            so_far = unfinished.table(self.folder, self.record, self.so_far, name)
            if so_far is None:
                raise self._unfinished(self.folder)
            return so_far
        if by_world or (strategy, replicate) != (None, None):
            whole = pa.concat_tables(self.parts(name, strategy, replicate))
        else:
            whole = self._read(self.folder / f"{name}.parquet")
        frame: pd.DataFrame = whole.to_pandas()
        return frame

    def parts(
        self, name: str, strategy: str | None = None, replicate: int | None = None
    ) -> Iterator[pa.Table]:
        """A table of `evolve` in pieces of bounded size, world by world and in order of time."""
        kept = self.record.get("tables", ())
        if name not in kept:
            if not kept:
                mend = "Only evolve keeps such tables."
            elif name in _KEPT_BY:
                mend = f"It needs {_KEPT_BY[name]}."
            else:
                mend = suggest(name, kept)
            raise InputError(f"This run has no table {quote(name)} for each world. {mend}")
        self._check_unchanged()
        for world in self.worlds(strategy, replicate):
            world_name = f"{world['strategy']}-{world['replicate']}"
            for path in stored(self.folder, name, world_name, world["steps"], self.finished):
                yield read_part(path, world["steps"])

    def worlds(
        self, strategy: str | None = None, replicate: int | None = None
    ) -> list[dict[str, Any]]:
        """For `evolve`: some of the summary's `replicates`."""
        begun = self.summary["replicates"] if self.finished else self.so_far.get("worlds", ())
        worlds = [
            world
            for world in begun
            if (strategy or world["strategy"]).upper() == world["strategy"]
            and replicate in (None, world["replicate"])
        ]
        if not worlds:
            evolution = self.record["spec"]["evolution"]
            raise InputError(
                f"This run has no such world. Its strategies are {evolution['strategies']}, and "
                f"its replicates 0 to {evolution['replicates'] - 1}."
            )
        return worlds

    def _check_unchanged(self) -> None:
        if read_record(self.folder)["spec"] != self.record["spec"]:
            raise InputError(
                f"{self.folder} has been run again with other settings since this Run was opened. "
                "Use the newer Run, or optreward.load."
            )

    def _read(self, path: Path) -> pa.Table:
        self._check_unchanged()
        try:
            with path.open("rb") as file:
                return pq.ParquetFile(file).read()
        except FileNotFoundError:
            mend = suggest(path.stem, sorted(each.stem for each in self.folder.glob("*.parquet")))
            raise InputError(f"{self.folder} has no table {path.stem!r}. {mend}") from None
        except (OSError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}). Repeat the run's command.") from None

    def document(self, name: str) -> Any:
        """The content of one of the folder's other JSON files."""
        return read_json(self.folder / f"{name}.json")
