"""One simulated lifetime, step by step, as a DataFrame in the domain's own words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.machines.label_bits import labels_of
from optreward.simulators.dynamics import TERMINATED, TRUNCATED, Rows, Spaces

TALLIED = "episodes", "episode_fitness"
"""The columns of counts that follow the terms and events."""

_AS_THEY_ARE = ("reward", "fitness", "raw_fitness", "value", "td_error", "advantage")


def _cells(values: NDArray[Any]) -> Any:
    """A column of numbers, or of one array for each step."""
    return values if values.ndim == 1 else pd.Series(list(values), dtype=object)


@dataclass(frozen=True)
class SteppedLegend:
    """The names behind the numbers of a stepped domain's history."""

    spaces: Spaces
    terms: Sequence[str]
    counted: Sequence[str]
    """The events, whose amounts follow those of the terms."""

    @property
    def _amounts(self) -> list[str]:
        return [*(f"term_{term}" for term in self.terms), *self.counted]

    @property
    def events(self) -> list[str]:
        """The names of all the columns of counts."""
        return [*self._amounts, *TALLIED]

    def _observations(self, seen: NDArray[np.float32]) -> Any:
        return _cells(seen[:, 0].astype(int) if self.spaces.categories else seen)

    def _actions(self, numbers: NDArray[np.float64]) -> Any:
        if self.spaces.chooses_one:
            codes = numbers[:, 0].astype(int)
            return pd.Categorical.from_codes(codes, pd.Index(self.spaces.actions))
        if self.spaces.parts:
            return _cells(numbers.astype(int) + self.spaces.first_choices)
        return _cells(numbers)

    def _of_machines(self, before: Rows, after: Rows) -> dict[str, Any]:
        bits, of_step = np.unique(after["progress"]["labels"], return_inverse=True)
        labels = np.array(["".join(sorted(labels_of(each))) for each in bits.tolist()], object)
        columns = {
            "task": before["progress"]["task"],
            "machine_state": before["progress"]["machine_state"],
            "labels": labels[of_step],
        }
        if self.spaces.categories:  # `observation` is one number for that and the machine's state.
            columns["domain_observation"] = self._observations(before["domain_observation"])
        return columns

    def frame(self, history: Arrays) -> pd.DataFrame:
        before = history["before"]
        after = history["after"]
        columns = {name: history[name] for name in ("copy", "episode", "testing")}
        if before.dtype["state"].names:
            state = before["state"]["now"]
            columns |= {f"state_{name}": _cells(state[name]) for name in state.dtype.names or ()}
        columns |= {
            "observation": self._observations(before["observation"]),
            "action": self._actions(before["action"]),
            "next_observation": self._observations(after["observation"]),
            "terminated": history["status"] == TERMINATED,
            "truncated": history["status"] == TRUNCATED,
        }
        if "progress" in (before.dtype.names or ()):
            columns |= self._of_machines(before, after)
        columns |= {name: history[name] for name in _AS_THEY_ARE}
        for name, amounts in zip(self._amounts, after["amounts"].T, strict=False):
            columns[f"event_{name}" if name in columns else name] = amounts
        return pd.DataFrame(columns).rename_axis("step")
