"""A trainer that is a function given in Python, as from a script or a notebook."""

import functools
import logging
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.core.hashes import short_hash
from optreward.trainers import by_value, module_state
from optreward.trainers.function import TrainerFunction
from optreward.trainers.life import Life
from optreward.usercode import fingerprints, projects
from optreward.usercode.modules import is_installed, is_library, modules_behind, sources_behind

MOST_NAMED = 5  # variables in a warning


class GivenFunction(TrainerFunction):
    """It travels by value, with what it uses of its own module or notebook as that is now."""

    def __init__(self, function: Any, home: Path, files: Iterable[Path]) -> None:
        inner = function.func if isinstance(function, functools.partial) else function
        module = sys.modules.get(getattr(inner, "__module__", ""))
        users_module = module if module and not is_library(module) else None
        _, used = by_value.pickled(function, users_module)
        beside = []
        name = users_module.__name__ if users_module else ""
        self.registered: list[bytes] = []
        self.definitions = {}
        self.identity = fingerprints.of_function(function, name)
        # A notebook registers environments in another cell than the trainer's, or by an import.
        for spec in getattr(sys.modules.get("gymnasium"), "registry", {}).values():
            with suppress(InputError):
                spec = by_value.with_entry_point(spec, users_module)
                pickled, modules = by_value.pickled(spec, users_module)
                if any(each in modules for each in by_value.copied_modules(users_module).values()):
                    beside.append(spec)  # It must share its global variables with the function.
                else:
                    self.registered.append(pickled)
                if not str(spec.entry_point).startswith("gymnasium."):
                    used += modules
                    described = fingerprints.of_function(spec, name)
                    self.definitions[f"the environment {spec.id}"] = described
        self.pickled, _ = by_value.pickled((function, beside), users_module)
        self.packages = sorted({each.__name__.partition(".")[0] for each in used})
        names = getattr(getattr(inner, "__code__", None), "co_names", ())  # It may import these.
        used += filter(None, map(sys.modules.get, names))
        others = list(modules_behind([each for each in used if each is not users_module]))
        self._home_name = name
        self._module_names = [each.__name__ for each in others if each is not users_module]
        self._changes = b""
        """The pickle of what this process has changed in those modules."""
        folders = [Path(os.path.abspath(each)) for each in sys.path]  # noqa: PTH100
        folders = [each for each in folders if not is_installed(each)]
        late = [path for folder in folders for path in projects.imported(names, folder)]
        super().__init__(home, [*sources_behind(others), *late, *files], folders)

    def findings(self) -> Any:
        return module_state.hashes_on_import(self._module_names) if self.on_trial else None

    def complete(self, try_out: Callable[[], Any]) -> None:
        """A value that differs at each import, such as the time, says nothing about a resume."""
        modules = [sys.modules[name] for name in self._module_names if name in sys.modules]
        variables = module_state.variables_of(modules)
        hashes = module_state.hashes_of(variables)
        first = try_out()
        changed = module_state.differing(hashes, first)
        second = try_out() if changed else first
        steady = []
        for place in changed:
            module = place[0]
            if first[module].get(place) == second.get(module, {}).get(place):
                steady.append(place)
        for module in first:
            described = [(place, hashes[place]) for place in steady if place[0] == module]
            self.definitions[f"what was set in {module}"] = short_hash(repr(described).encode())
        if changed:
            home = sys.modules.get(self._home_name)
            values = {place: variables[place] for place in changed}
            self._changes, _ = by_value.pickled(values, home)
        if steady:
            logging.getLogger(__name__).warning(
                "Lifetimes get %s as in this process, and not as in its file. If you have edited "
                "that file, import it again.",
                ", ".join(".".join(place) for place in steady[:MOST_NAMED]),
            )
        self.on_trial = False

    def load(self) -> Callable[[Life], Any]:
        if self._changes:
            module_state.restore(by_value.unpickled(self._changes))
        function, specs = by_value.unpickled(self.pickled)
        for pickled in self.registered:
            with suppress(ImportError, AttributeError):  # The trainer may well not need it.
                specs.append(by_value.unpickled(pickled))
        for spec in specs:
            sys.modules["gymnasium"].registry.setdefault(spec.id, spec)
        return function  # type: ignore[no-any-return]
