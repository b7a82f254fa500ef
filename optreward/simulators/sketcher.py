"""Pictures of a stepped domain: the simulator's own, or else a bar for each number that is seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from optreward.compiler import faults
from optreward.core.sketches import SIDE, Sketch
from optreward.simulators.dynamics import Rows, Spaces
from optreward.simulators.interface import Simulator
from optreward.usercode import loader

MAX_BARS = 16
ROW = 22  # pixels


@dataclass(frozen=True)
class Sketcher:
    domain: Any
    spaces: Spaces
    neighbours: loader.Neighbours | None = None

    def __call__(self, state: Any, observation: Any) -> Sketch:
        """`state` is a mapping or a record of the simulator's fields.

        An observation may go on with the state of a machine, which is not drawn.
        """
        domain = self.domain
        if not isinstance(domain, Simulator) or type(domain).draw is Simulator.draw:
            return self._bars(np.ravel(observation)[: len(self.spaces.names)])
        sketch = Sketch()
        fields = {name: state[name] for name in domain.state}
        try:
            with loader.importable(self.neighbours):
                domain.draw(SimpleNamespace(**fields), sketch)
        except Exception as error:
            files = [type(domain).draw.__code__.co_filename]
            raise faults.raised(f"Simulator {type(domain).__name__}", error, files) from None
        return sketch

    def _bars(self, numbers: Any) -> Sketch:
        shown = list(zip(self.spaces.names, numbers, self.spaces.ranges, strict=True))[:MAX_BARS]
        sketch = Sketch(height=ROW * len(shown))
        quarter = SIDE / 4
        for row, (name, number, (low, high)) in enumerate(shown):
            bounded = np.isfinite(high - low) and high > low
            share = 2 * (number - low) / (high - low) - 1 if bounded else np.tanh(number)
            sketch.text(quarter, (row + 0.5) * ROW, f"{name[:16]}: {number:.3g}")
            sketch.box(2 * quarter, row * ROW + 4, 2 * quarter, ROW - 8, "silver")
            sketch.box(3 * quarter, row * ROW + 4, quarter * np.clip(share, -1, 1), ROW - 8, "blue")
        return sketch


@dataclass
class SteppedFilm:
    steps: pd.DataFrame
    after: Rows
    """The row after each step."""
    sketcher: Sketcher

    def pictures(self, shown: pd.DataFrame) -> Iterator[Sketch]:
        names = self.after.dtype.names or ()
        seen = "domain_observation" if "domain_observation" in names else "observation"
        has_state = self.after.dtype["state"].names
        for row in self.after[shown.index.to_numpy()]:
            yield self.sketcher(row["state"]["now"] if has_state else {}, row[seen])
