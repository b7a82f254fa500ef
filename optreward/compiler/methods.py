"""A user's gathered methods: run in Python, compiled, and named by their lines in errors."""

import dis
import linecache
import re
from collections.abc import Callable, Collection
from typing import Any, NoReturn

from optreward.compiler import comparison, faults, interrupts, stops, substitutes
from optreward.compiler.constants import Constants
from optreward.compiler.copier import Copier
from optreward.compiler.gatherer import place
from optreward.core.errors import InputError


class Methods:
    def __init__(self, title: str, gathered: Constants, files: Collection[str]) -> None:
        self.title = title
        self.gathered = gathered
        self.files = files
        copier = Copier(substitutes.interpreted())
        self.in_python = copier.value(gathered)
        """The methods for Python to run. They call the same portable functions as compiled code."""
        self.sites = stops.Sites(copier.codes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Methods, (self.title, self.gathered, self.files)

    def place_of(self, method: str) -> str:
        """A method's `return` if it has just one, and otherwise its first line."""
        function = getattr(self.gathered, method)
        code = getattr(function, "func", function).__code__
        steps = (step for step in dis.get_instructions(code) if step.opname.startswith("RETURN_"))
        lines = {step.positions.lineno for step in steps if step.positions}
        line = lines.pop() if len(lines) == 1 else None
        if not (line and "return" in linecache.getline(code.co_filename, line)):
            line = code.co_firstlineno
        return place(code.co_filename, line)

    def place_of_site(self, site: int, method: str) -> str:
        """The method stands in for the site 0, which lies outside the user's code."""
        return place(*self.sites.line(site)) if site else self.place_of(method)

    def raised(self, error: Exception, method: str) -> InputError:
        """The message for an error in Python, in a method or about what it gave."""
        return faults.raised(self.title, error, self.files, self.place_of(method))

    def not_compiled(self, error: Exception, main: str, way_out: str = "") -> InputError:
        """An error at no line of the user's lies with the method that we called, or with `main`."""
        ours = (linecache.getline(*line) for line in faults.lines_in(error))
        called = [name for text in ours for name in re.findall(r"\.methods\.(\w+)", text)]
        where = self.place_of(called[0] if called else main)
        return faults.not_compiled(self.title, error, self.files, where, way_out)

    def explain(self, status: int, method: str, replay: Callable[[], Any]) -> NoReturn:
        """Raise the error behind a stop. `replay` makes the call in Python, which says more."""
        interrupts.raise_pending()
        site, reason = stops.parts_of(status)
        if reason is stops.Reason.INTERRUPTED:
            raise KeyboardInterrupt
        if reason.python_raises:
            replay()
        where = self.place_of_site(site, method)
        raise InputError(f"{self.title} stopped at {where}. {stops.SENTENCES[reason]}")

    def differs(
        self, found: comparison.Difference, method: str, replay: Callable[[], Any]
    ) -> InputError:
        """`replay` makes the call in Python again, on the array in which it was `found`."""
        line = comparison.line_that_sets(found.read, replay, self.files)
        where = place(*line) if line else self.place_of(method)
        return InputError(
            f"{self.title} does not mean the same when it is compiled. In a trial, {method} made "
            f"{found.name} {found.in_python} in Python and {found.compiled} in compiled code, at "
            f"{where}. Write what leads to it in plainer arithmetic or loops."
        )
