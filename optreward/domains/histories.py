"""One lifetime, step by step, as a DataFrame in the domain's own words."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optreward.core.errors import refuse_past

MAX_STEPS = 10_000_000

Columns = dict[str, NDArray[Any]]
"""A history as a problem gives it, in numbers."""

_AS_THEY_ARE = ("task", "machine_state", "reward", "fitness", "value", "td_error", "advantage")


def check_length(steps: int) -> None:
    refuse_past(MAX_STEPS, steps, "The steps of a history", "Use a shorter lifetime.")


class TabularLegend:
    """The names behind the numbers of a tabular history."""

    def __init__(
        self,
        environments: Sequence[int],
        states: Sequence[Hashable],
        actions: Sequence[str],
        events: Sequence[str],
    ) -> None:
        self.environments = environments
        self.states = np.fromiter([*states, None], object)  # The last is that after an ending.
        self.actions = pd.CategoricalDtype(list(actions))
        self.events = events

    def frame(self, history: Columns) -> pd.DataFrame:
        last = history["last"]
        terminated = history["next_state"] < 0
        columns = {
            "episode": last.cumsum() - last,
            "testing": history["testing"],
            "state": pd.Series(self.states[history["state"]], dtype=object),
            "action": pd.Categorical.from_codes(history["action"], dtype=self.actions),
            "next_state": pd.Series(self.states[history["next_state"].clip(-1)], dtype=object),
            "terminated": terminated,
            "truncated": last & ~terminated,
            **{name: history[name] for name in _AS_THEY_ARE if name in history},
        }
        for name, counts in zip(self.events, history["events"].T, strict=False):
            columns[f"event_{name}" if name in columns else name] = counts
        columns["raw_fitness"] = history["raw_fitness"]
        frame = pd.DataFrame(columns, copy=False).rename_axis("step")
        frame.attrs["environment"] = self.environments[int(history["environment"])]
        return frame
