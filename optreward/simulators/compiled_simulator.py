"""A simulator as the dynamics that learners step."""

from collections.abc import Collection
from typing import Any

import cloudpickle

from optreward.compiler import gatherer
from optreward.compiler.provenance import Provenance
from optreward.core.arrays import Arrays
from optreward.simulators import entry_point, trial
from optreward.simulators.dynamics import Rows, offset_of
from optreward.simulators.interface import Simulator
from optreward.simulators.interpreted_simulator import (
    InterpretedSimulator,
    gather,
    record_of_floats,
)
from optreward.simulators.session import SimulatorSession
from optreward.usercode import fingerprints

_WAY_OUT = "For any Python, write a Gymnasium environment."


class CompiledSimulator(InterpretedSimulator):
    """Its method `labels` is compiled and called only if it is `labelled`."""

    effort = 20

    def __init__(self, simulator: Simulator, labelled: bool = False) -> None:
        gathered = gather(simulator, labelled)
        super().__init__(simulator, gathered, labelled)
        layout = self._layout()
        self.version = fingerprints.of_function([self.methods, layout], gatherer.__name__)
        self.provenance = Provenance(gathered)
        self._compiled_layout = layout | {
            "variable_names": tuple(self.variables),
            "labels_at": offset_of(self.row, "state", "labels") if labelled else 0,
        }
        self._key = self.provenance.key.joined(self._compiled_layout)

    def _layout(self) -> dict[str, Any]:
        """The types and sizes of a row's parts, and the byte at which each starts."""
        amounts_at = offset_of(self.row, "amounts")
        return {
            "state": self.fields,
            "terms": record_of_floats(self.terms),
            "events": record_of_floats(self.events),
            "state_at": offset_of(self.row, "state"),
            "stream_at": offset_of(self.row, "state", "stream"),
            "variables_at": offset_of(self.row, "state", "variables"),
            "variables": len(self.variables),
            "terms_at": amounts_at,
            "events_at": amounts_at + 8 * len(self.terms),
            "observation_at": offset_of(self.row, "observation"),
            "amounts": len(self.terms) + len(self.events),
            "continuous": self.spaces.limits is not None,
            "action_size": self.row["action"].shape[0],
            "size": len(self.spaces.names),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (CompiledSimulator,), cloudpickle.dumps(vars(self))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))

    @property
    def address(self) -> int:
        try:
            callback = entry_point.compiled(self.code, self._compiled_layout, self._key)
        except Exception as error:
            raise self.code.not_compiled(error, "step", _WAY_OUT) from None
        return callback.address

    def for_a_card(self) -> str:
        """Its function in LLVM's intermediate form."""
        assert self.address  # That names the line of anything that does not compile.
        return entry_point.for_a_card(self.code, self._compiled_layout, self._key)

    def open(self, rows: Rows, saved: Arrays | None) -> SimulatorSession:
        return SimulatorSession(self, self.address, rows)

    def try_out(self, limit: int | None, tiled: Collection[str] = ()) -> None:
        """Episodes last up to `limit` steps. A learner relies on the ranges of what is `tiled`."""
        observations = trial.in_python(self, limit)
        trial.compiled(self, self.address, limit)
        trial.check_ranges(self, observations, tiled)
