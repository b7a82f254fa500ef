"""What an `evolve` run stores of one replicate.

    TABLE/ERL-0/FIRST-LAST-HASH.parquet   the rows of the steps after FIRST, up to LAST
    TABLE/ERL-0/end-HASH.parquet          the rows that hold only because the run ends where it does
    states/ERL-0/STEP-HASH.npz            the world after a step, as plain arrays

Rows depend only on their step, so a stretch never has to be written twice. Where the logs are
ahead of the latest whole state, the world is stepped up to them without recording.
"""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from optreward.core.arrays import Arrays
from optreward.core.errors import InputError
from optreward.runs.files import HASH, as_parquet, hashed, is_whole, write_whole

ENDS = f"end-{HASH}.parquet"

_MEND = "Repeat the run's command."


def _steps(path: Path) -> tuple[int, ...]:
    """The steps in a file's name: FIRST and LAST of a table's rows, or the STEP of a state."""
    return tuple(map(int, path.stem.split("-")[:-1]))


def _parts(folder: Path, suffix: str = ".parquet") -> list[Path]:
    return sorted(folder.glob(f"{'[0-9]' * 10}-*{HASH}{suffix}"))


def stored(run: Path, table: str, world: str, steps: int, ended: bool = True) -> list[Path]:
    """The files with a world's rows up to step `steps`. One of them may go on past it."""
    folder = run / table / world
    paths = []
    reached = 0
    for path in _parts(folder):
        if _steps(path)[0] == reached < steps:
            reached = _steps(path)[1]
            paths.append(path)
    if reached < steps and table != "survivors":
        raise InputError(f"{folder} lacks the steps after {reached:,}. {_MEND}")
    if not ended:
        return paths
    ends = list(folder.glob(ENDS))
    if not ends and table != "frames":
        raise InputError(f"{folder} lacks its end. {_MEND}")
    return paths + ends


def read_part(path: Path, steps: int, columns: Sequence[str] | None = None) -> pa.Table:
    """The rows of one of those files, up to step `steps`."""
    try:
        file = pq.ParquetFile(pa.BufferReader(_checked(path)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_MEND}") from None
    if path.match(ENDS) or _steps(path)[1] <= steps:
        return file.read(columns, use_threads=False)
    part = file.read()  # An earlier, longer run in this folder logged later steps.
    clock = part["died" if "died" in part.column_names else "step"]
    return part.filter(pc.less_equal(clock, steps)).select(columns or part.column_names)


def latest_state(run: Path, world: str, steps: int) -> Arrays | None:
    """A world as last saved, up to step `steps`, even while another process goes on with it."""
    tried: list[Path] = []
    while True:
        paths = _parts(run / "states" / world, ".npz")
        if paths == tried:
            return None
        tried = paths
        early = [path for path in paths if _steps(path)[0] <= steps]
        if early:
            with suppress(FileNotFoundError), np.load(io.BytesIO(_checked(early[-1]))) as arrays:
                return dict(arrays)


def _checked(path: Path) -> bytes:
    content = path.read_bytes()
    if not path.stem.endswith(hashed(content)):
        raise InputError(f"{path} is damaged. {_MEND}")
    return content


class Stretches:
    def __init__(self, run: Path, strategy: str, replicate: int, logs: Sequence[str]) -> None:
        """Open a replicate's files for writing, dropping those after a gap or a damaged one."""
        self._run = run
        self._name = f"{strategy}-{replicate}"
        self._state: Path | None = None
        self.logged = 0
        """The step up to which all logs are whole."""
        parts = [_parts(self._folder(table)) for table in logs]
        for stretch in zip(*parts, strict=False):
            first, last = _steps(stretch[0])
            aligned = first == self.logged and len(set(map(_steps, stretch))) == 1
            if not (aligned and all(map(is_whole, stretch))):
                break
            self.logged = last
        for table in logs:
            self._drop_end(table)
            for path in _parts(self._folder(table)):
                if _steps(path)[1] > self.logged:
                    path.unlink()

    def _folder(self, table: str) -> Path:
        return self._run / table / self._name

    def latest(self, steps: int) -> Arrays | None:
        """The last whole state that is past neither step `steps` nor the logs."""
        for path in reversed(_parts(self._folder("states"), ".npz")):
            if _steps(path)[0] <= min(steps, self.logged) and is_whole(path):
                self._state = path
                with np.load(path, allow_pickle=False) as arrays:
                    return dict(arrays)
        return None

    def add(self, step: int, logs: Mapping[str, Any], state: Mapping[str, Any]) -> None:
        """Keep the logs of the steps up to `step`, and the state then in place of the last."""
        for table, content in logs.items():
            self._write(table, f"{self.logged:010}-{step:010}-{hashed(content)}.parquet", content)
        self.logged = max(self.logged, step)
        file = io.BytesIO()
        np.savez(file, **state)
        content = file.getvalue()
        path = self._write("states", f"{step:010}-{hashed(content)}.npz", content)
        if self._state:
            self._state.unlink(missing_ok=True)
        self._state = path

    def end(self, table: str, rows: pa.Table) -> None:
        self._drop_end(table)
        content = as_parquet(rows)
        self._write(table, f"end-{hashed(content)}.parquet", content)

    def _drop_end(self, table: str) -> None:
        for path in self._folder(table).glob(ENDS):
            path.unlink()

    def _write(self, table: str, name: str, content: Any) -> Path:
        self._folder(table).mkdir(parents=True, exist_ok=True)
        write_whole(self._folder(table) / name, content)
        return self._folder(table) / name
