"""What a command prints on standard output: the points of its curve, and last its result."""

import json
import math
import re
from contextlib import suppress
from typing import Any

from optreward.core.errors import InputError, quote
from optreward.trainers.life import Hopeless, Life, TrainingOutcome, outcome_of
from optreward.trainers.program import outcome_of_error

MAX_LINE = 1_000_000


class Printed:
    def __init__(self, life: Life) -> None:
        self._life = life
        self._last_line = ""
        self._pending = b""
        self.cut_short: TrainingOutcome | None = None
        """The outcome, once a point has settled it."""

    def add(self, output: bytes) -> bool:
        """Report the points in more output. Gives whether the command should go on."""
        *lines, self._pending = re.split(b"[\r\n]", self._pending[-MAX_LINE:] + output)
        for line in filter(None, map(bytes.strip, lines)):
            if not self.cut_short:
                self._read(line.decode("utf-8-sig", errors="replace"))
        return not self.cut_short

    def _read(self, line: str) -> None:
        self._last_line = line
        point = _table(line)
        if _is_point(point):
            try:
                self._life.report(point["step"], point["fitness"])
            except (Hopeless, InputError) as error:
                self.cut_short = outcome_of_error(error)

    def outcome(self) -> TrainingOutcome:
        """Of a command that was cut short, or that ended with the status 0."""
        self.add(b"\n")
        try:
            return self.cut_short or self._result()
        except InputError as error:
            return outcome_of_error(error)

    def _result(self) -> TrainingOutcome:
        with suppress(ValueError):
            return outcome_of(float(self._last_line))
        result = _table(self._last_line)
        if not result:
            raise InputError(
                f"The last line that the trainer printed is {quote(self._last_line)}, which is not "
                'a number. It should be the fitness, or JSON such as {"fitness": 1.5}.'
            )
        if _is_point(result) and not float(result["step"]) >= self._life.steps:
            return TrainingOutcome(
                failure=f"it gave no result after step {result['step']} of {self._life.steps}",
                traceback="Its last line is a point of its curve, which is the result only from "
                "the step lifetime.steps on. If it had finished, let it print its fitness last.",
            )
        return outcome_of(result)


def _table(line: str) -> dict[str, Any]:
    """Empty unless the line is a JSON object. JSON has no NaN, and null stands for it."""
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            return {key: math.nan if x is None else x for key, x in json.loads(line).items()}
    return {}


def _is_point(table: dict[str, Any]) -> bool:
    return "step" in table and "fitness" in table
