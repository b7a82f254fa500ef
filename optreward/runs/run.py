"""Reading a run folder."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.parquet as pq

from optreward.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1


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
    if not isinstance(record, dict) or not {"format", "identity", "command"} <= record.keys():
        raise InputError(f"{path} was not written by optreward.")
    if record["format"] != FORMAT:
        raise InputError(
            f"{folder} has format {record['format']!r}, and this optreward reads {FORMAT}. "
            "Upgrade optreward."
        )
    return record


class Run:
    """A finished run. Its tables are DataFrames, read from its folder on first use."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.record = read_record(Path(folder))
        """run.json: the resolved spec, versions, machine and timings."""
        if not (self.folder / "summary.json").is_file():
            raise InputError(
                f"This run is unfinished. To resume it, repeat its command with --out {folder}."
            )

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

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
        """The same for a search's best, shifted and baseline, on fresh lifetimes.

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
        """For a genetic search: a row for each individual."""
        return self.table("lineage")

    @cached_property
    def claims(self) -> "pd.DataFrame":
        """For `reproduce`: paper, claim, published, measured and verdict."""
        return self.table("claims")

    def table(self, name: str) -> "pd.DataFrame":
        path = self.folder / f"{name}.parquet"
        try:
            with path.open("rb") as file:
                frame: pd.DataFrame = pq.ParquetFile(file).read().to_pandas()
        except FileNotFoundError:
            raise InputError(f"This {self.record['command']} run has no table {path}.") from None
        except (OSError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}). Repeat the run's command.") from None
        return frame

    def document(self, name: str) -> Any:
        """The content of one of the folder's other JSON files."""
        return read_json(self.folder / f"{name}.json")
