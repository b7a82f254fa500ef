"""Units that are part-way through long lifetimes, kept so that a stop loses little of them.

A checkpoint is an .npz file named by the hash of its bytes. Its array `unit` is JSON: the unit's
fields, with the numbers of the file's other arrays in place of those.
"""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Integers
from optreward.problems.interface import Unit
from optreward.runs.files import HASH, hashed, is_whole, write_whole


class Checkpoint(NamedTuple):
    """Where a unit that an earlier attempt began lies in a larger one, and how far it got."""

    rows: Integers
    columns: range
    state: Any
    steps: int


class _Saved(NamedTuple):
    """What a checkpoint's file holds: a unit with its state, after so many steps in all."""

    unit: Unit
    steps: int


class Checkpoints:
    """Units are told apart by the identity of the object that was first submitted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        paths = filter(is_whole, sorted(folder.glob(f"{HASH}.npz")))
        found = {path: _read(path, with_state=False) for path in paths}
        furthest_first = sorted(found, key=lambda path: -found[path].steps)
        self._earlier = {path: found[path].unit for path in furthest_first}
        self._files: dict[int, Path] = {}
        self._unsaved: dict[int, _Saved] = {}
        self._outdated: list[Path] = []

    def within(self, unit: Unit, known: NDArray[np.bool_]) -> Iterator[tuple[Unit, Checkpoint]]:
        """The parts of a unit that can go on from a checkpoint. They are marked as `known`."""
        if not self._earlier:
            return
        places = defaultdict(list)
        for row, candidate in enumerate(unit.candidates):
            places[candidate.tobytes()].append(row)
        for path, begun in list(self._earlier.items()):
            left = begun.lifetimes.start - unit.lifetimes.start
            right = begun.lifetimes.stop - unit.lifetimes.start
            alike = begun.purpose == unit.label and begun.detailed == unit.detailed
            if not alike or left < 0 or right > len(unit.lifetimes):
                continue
            rows = _rows(begun, places, known[:, left:right])
            if rows is None:
                continue
            del self._earlier[path]
            if known[rows, left:right].any():
                self._outdated.append(path)
                continue
            known[rows, left:right] = True
            columns = range(left, right)
            part = unit.part(rows, columns)
            self._files[id(part)] = path
            saved = _read(path)
            yield part, Checkpoint(rows, columns, saved.unit.state, saved.steps)

    def note(self, unit: Unit, state: Any, steps: int) -> None:
        """A unit has reached this state, after so many steps in all."""
        self._unsaved[id(unit)] = _Saved(replace(unit, state=state), steps)

    def drop(self, unit: Unit) -> None:
        """A unit has ended. Its results must be stored before the next `flush`."""
        self._unsaved.pop(id(unit), None)
        if path := self._files.pop(id(unit), None):
            self._outdated.append(path)

    def flush(self) -> None:
        for key, (unit, steps) in list(self._unsaved.items()):
            content = _as_bytes(unit, steps)
            path = self.folder / f"{hashed(content)}.npz"
            write_whole(path, content)
            del self._unsaved[key]
            before = self._files.get(key, path)
            self._files[key] = path
            if before != path:
                before.unlink(missing_ok=True)
        while self._outdated:
            self._outdated.pop().unlink(missing_ok=True)


def _rows(part: Unit, places: dict[bytes, list[int]], known: NDArray[np.bool_]) -> Integers | None:
    """A different row for each of the part's candidates, if possible one that is not `known`."""
    rows: dict[int, None] = {}
    for candidate in part.candidates:
        free = [row for row in places.get(candidate.tobytes(), ()) if row not in rows]
        if not free:
            return None
        rows[min(free, key=lambda row: known[row].any())] = None
    return np.array(list(rows))


def _as_bytes(unit: Unit, steps: int) -> bytes:
    arrays: list[NDArray[Any]] = []

    def encoded(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"array": len(arrays) - 1}
        if isinstance(value, np.generic):  # Such as a record, or a number that must keep its type.
            arrays.append(np.asarray(value))
            return {"scalar": len(arrays) - 1}
        if isinstance(value, dict):
            return {"mapping": {key: encoded(item) for key, item in value.items()}}
        if isinstance(value, tuple):
            return [encoded(item) for item in value]
        return value

    ends = unit.lifetimes.start, unit.lifetimes.stop
    fields = unit.candidates, unit.label, ends, unit.detailed, int(steps), unit.state
    described = json.dumps(encoded(fields))
    file = io.BytesIO()
    np.savez(file, *arrays, unit=np.array(described))
    return file.getvalue()


def _read(path: Path, with_state: bool = True) -> _Saved:
    with np.load(path, allow_pickle=False) as arrays:

        def decoded(value: Any) -> Any:
            if isinstance(value, dict) and "array" in value:
                return arrays[f"arr_{value['array']}"]
            if isinstance(value, dict) and "scalar" in value:
                return arrays[f"arr_{value['scalar']}"][()]
            if isinstance(value, dict):
                return {key: decoded(item) for key, item in value["mapping"].items()}
            if isinstance(value, list):
                return tuple(decoded(item) for item in value)
            return value

        candidates, purpose, ends, detailed, steps, state = json.loads(arrays["unit"].item())
        state = decoded(state) if with_state else None
        return _Saved(Unit(decoded(candidates), purpose, range(*ends), detailed, state), steps)
