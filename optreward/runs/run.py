"""Reading a run folder."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from optreward.core.errors import InputError, quote, suggest
from optreward.runs import upgrades
from optreward.runs.stretches import read_part, stored

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

    from optreward.simulators.policy import Policy

FORMAT = 1
POLICY = "policy.npz"

_KEPT_BY = {
    "lineage": "evolution.lineage = true",
    "carnivore_lineage": "evolution.lineage and domain.adaptive_carnivores = true",
    "frames": "evolution.frames above 0",
}


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def read_record(folder: Path) -> dict[str, Any]:
    """A folder's run.json."""
    path = folder / "run.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no run.json.")
    record = read_json(path)
    stored_format = record.get("format") if isinstance(record, dict) else None
    if type(stored_format) is int and stored_format > FORMAT:
        raise InputError(
            f"{folder} has format {stored_format}, and this optreward reads {FORMAT}. "
            "Upgrade optreward."
        )
    is_ours = (
        stored_format == FORMAT and "command" in record and isinstance(record.get("identity"), dict)
    )
    if not is_ours:
        raise InputError(f"{path} was not written by optreward.")
    return upgrades.with_version(record)


def is_trained_by_hand(record: dict[str, Any]) -> bool:
    return bool(record.get("spec", {}).get("trainer", {}).get("external"))


def has_worlds(record: dict[str, Any]) -> bool:
    """Whether a run keeps tables for each world, as `evolve` does."""
    return "tables" in record


def merit_of(candidate: dict[str, Any]) -> float:
    """The number by which a summary's candidate is ranked, unless it diverged."""
    if "merit" in candidate:
        return float(candidate["merit"]["value"])
    return float(candidate["fitness"]["mean"])


def holds_runs(record: dict[str, Any]) -> bool:
    """Whether a run's subfolders are runs too."""
    return record["command"] in ("reproduce", "sweep")


def holder_of(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    """The folder and record of the sweep or the reproduction that a run is a part of, if any."""
    for home in folder.absolute().parents[:2]:
        with suppress(InputError):
            record = read_record(home)
            if holds_runs(record):
                return home, record
    return None


class StoredRun:
    """What a finished run's folder holds. Its tables are DataFrames, read on first use."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.record = read_record(Path(folder))
        """run.json: the resolved spec, versions, machine and timings."""
        self.given: dict[str, Any] = {}
        """By key, the functions and classes that the call that made it was given."""
        if (self.folder / "summary.json").is_file():
            return
        if is_trained_by_hand(self.record):
            raise InputError(
                f"This run is unfinished. `optreward ask {folder}` gives the trainings that it "
                "still needs, and finishes it once they are told."
            )
        raise InputError(
            f"This run is unfinished. To resume it, repeat its command with --out {folder}."
        )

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
        feasible = [candidate for candidate in sound if candidate.get("feasible", True)]
        return dict(max(feasible or sound, key=merit_of))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """summary.json: what `--json` prints."""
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
        return any((self.folder / f"{name}.{kind}").is_file() for kind in ("parquet", "json"))

    def table(
        self, name: str, strategy: str | None = None, replicate: int | None = None
    ) -> "pd.DataFrame":
        """A table by name. Those that `evolve` keeps for each world can be read for some only."""
        by_world = has_worlds(self.record) and name != "replicates"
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
            for path in stored(self.folder, name, world_name, world["steps"]):
                yield read_part(path, world["steps"])

    def worlds(
        self, strategy: str | None = None, replicate: int | None = None
    ) -> list[dict[str, Any]]:
        """For `evolve`: some of the summary's `replicates`."""
        worlds = [
            world
            for world in self.summary["replicates"]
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
