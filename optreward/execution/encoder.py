"""Workers put a large unit's results in the form in which they are stored.

Doing so takes longer than all else that the driver does with them, which a cluster would notice.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from optreward.core.devices import counting_card_work
from optreward.problems.interface import Reply, Runner, Unit

OWN_PART = 1 << 13
"""The lifetimes from which a unit is worth a file of its own."""


@dataclass(frozen=True)
class Encoding:
    problem: Runner

    def prepare(self, scratch: Path) -> Any:
        return self.problem.prepare(scratch) if hasattr(self.problem, "prepare") else None

    def run(self, unit: Unit, steps: int) -> Reply:
        with counting_card_work() as work:
            reply = replace(self.problem.run(unit, steps), card_work=work)
        is_small = len(unit.candidates) * len(unit.lifetimes) < OWN_PART
        if reply.arrays is None or (is_small and not reply.to_store):
            return reply
        from optreward.runs.parts import encoded  # Most workers never need pyarrow.

        return replace(reply, part=encoded([reply.to_store or (unit, reply.arrays)]), to_store=None)
