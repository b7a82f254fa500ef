"""One simulated lifetime, step by step, as a DataFrame in the domain's own words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.simulators.dynamics import TERMINATED, TRUNCATED, Spaces

TALLIED = "episodes", "episode_fitness"
"""The columns of counts that follow the terms and events."""

_AS_THEY_ARE = ("reward", "fitness", "raw_fitness", "value", "td_error", "advantage")


def _cells(values: NDArray[Any]) -> Any:
    """A column of numbers, or of one array for each step."""
    return values if values.ndim == 1 else pd.Series(list(values), dtype=object)


@dataclass(frozen=True)
class Legend:
    spaces: Spaces
    terms: Sequence[str]
    counted: Sequence[str]

    @property
    def events(self) -> list[str]:
        """The names of all the columns of counts."""
        return [*(f"term_{term}" for term in self.terms), *self.counted, *TALLIED]

    def _observations(self, rows: NDArray[np.void]) -> Any:
        seen = rows["observation"]
        return _cells(seen[:, 0].astype(int) if self.spaces.categories else seen)

    def frame(self, history: Arrays) -> pd.DataFrame:
        before, after = history["before"], history["after"]
        if self.spaces.chooses_one:
            codes = before["action"][:, 0].astype(int)
            actions = pd.Categorical.from_codes(codes, pd.Index(self.spaces.actions))
        elif self.spaces.parts:
            actions = _cells(before["action"].astype(int) + self.spaces.first_choices)
        else:
            actions = _cells(before["action"])
        state = before["state"]["now"] if before.dtype["state"].names else None
        fields = {} if state is None else {name: state[name] for name in state.dtype.names or ()}
        columns = {
            **{name: history[name] for name in ("copy", "episode", "testing")},
            **{f"state_{name}": _cells(values) for name, values in fields.items()},
            "observation": self._observations(before),
            "action": actions,
            "next_observation": self._observations(after),
            "terminated": history["status"] == TERMINATED,
            "truncated": history["status"] == TRUNCATED,
            **{name: history[name] for name in _AS_THEY_ARE},
        }
        for name, amounts in zip(self.events, after["amounts"].T, strict=False):
            columns[f"event_{name}" if name in columns else name] = amounts
        return pd.DataFrame(columns).rename_axis("step")
