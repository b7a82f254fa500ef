"""A trainer that is a Python function, and one that is named by its file."""

import functools
import importlib
import inspect
import itertools
import socket
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from optreward.core.errors import InputError, RunError, quote, suggest
from optreward.interop.given_reward import FormulaReward
from optreward.interop.ledger import StepLedger
from optreward.trainers.host import Host
from optreward.trainers.imports import import_ahead
from optreward.trainers.life import Life, TrainingOutcome, outcome_of, seed_generators
from optreward.trainers.logs import TrainingLog
from optreward.trainers.program import TrainerProgram, users_traceback
from optreward.usercode import projects
from optreward.usercode.projects import Project

KEY = "trainer.function"


class TrainerFunction(TrainerProgram):
    """It is loaded by a `Host`, and never in the driver or in a worker itself."""

    def __init__(self, home: Path, sources: Iterable[Path], folders: list[Path]) -> None:
        """Its own modules are imported from `folders`."""
        self.folders = folders
        self.project = Project(home, projects.with_imports(sources, folders))
        self.on_trial = True
        """Whether a failure to load it is still the fault of the input, and not of a machine."""

    def load(self) -> Callable[[Life], Any]:
        raise NotImplementedError

    def prepare(self, scratch: Path) -> Any:
        """Gives what `findings` gave in the host."""
        super().prepare(scratch)
        self._scratch = scratch
        self._host = Host(self, scratch)
        return self._host.start()

    def findings(self) -> Any:
        """What the driver is to know from a trial, once the function has been loaded."""

    def complete(self, try_out: Callable[[], Any]) -> None:
        """In the driver, before any lifetime. `try_out` loads it anew, and gives the findings."""
        try_out()
        self.on_trial = False

    def make_ready(self) -> None:
        if not self._host.is_ready():
            self._host.start()

    def train(self, life: Life, log: TrainingLog) -> TrainingOutcome:
        if not isinstance(life.reward, FormulaReward):
            return self._host.live(life, log)
        reward = life.reward
        ledger = reward.ledger = StepLedger(self._scratch)
        outcome = self._host.live(life, log)
        if outcome.failure:
            return outcome
        if not ledger.was_used():
            return TrainingOutcome(failure=_never_paid(reward), misused=True)
        if not outcome.stopped:
            ledger.check_counting(life.steps)  # As a failure, it would count against schedules.
        return outcome

    def load_here(self) -> None:
        """In a host, or in a Python that a lifetime starts."""
        sys.path[:0] = [str(self.project.here(folder)) for folder in self.folders]
        sys.dont_write_bytecode = True  # It would miss an edit made within a second.
        try:
            self.loaded = self.load()
            import_ahead(self.loaded)
        except InputError:
            raise
        except BaseException as error:
            raise self._unloadable(error) from None
        _check_signature(self.loaded)

    def _unloadable(self, error: BaseException) -> Exception:
        where = "" if self.on_trial else f" on {socket.gethostname()}"
        cause = f"Loading it{where} raised an error.\n{users_traceback(error)}"
        if isinstance(error, ModuleNotFoundError):
            cause = f"It needs the package {error.name!r}, which is missing{where}. Install that."
        message = f"{KEY}: {cause}"
        return InputError(message) if self.on_trial else RunError(message, resumes=True)

    def call(self, life: Life) -> TrainingOutcome:
        """In the lifetime's own process."""
        seed_generators(life.seed)
        result = self.loaded(life)
        if self.logs_fitness:  # The fitness that it logged will take the place of this one.
            result = {**(result if isinstance(result, Mapping) else {}), "fitness": 0}
        return outcome_of(result)


def _never_paid(reward: FormulaReward) -> str:
    return (
        f"The trainer was given the formula {quote(reward.text)}, but never paid it. Train in "
        "optreward.Rewarded(env, life.reward), with life.reward itself and no dict made from it. "
        "If you pay the formula by other means or on other machines, read life.formula."
    )


def _check_signature(function: Callable[..., Any]) -> None:
    try:
        inspect.signature(function).bind(None)
    except ValueError:  # Compiled functions may not say.
        pass
    except TypeError:
        name = getattr(function, "__name__", "train")
        raise InputError(
            f"{KEY}: {name}{inspect.signature(function)} has the wrong signature. It must take one "
            f"argument, as in def {name}(life), and find life.reward and life.seed there."
        ) from None


def _is_package(folder: Path) -> bool:
    return folder.name.isidentifier() and (folder / "__init__.py").is_file()


class FromFile(TrainerFunction):
    """The file is imported as a module, so what it registers or caches as it loads holds."""

    def __init__(self, name: str, home: Path, files: Iterable[Path]) -> None:
        file, _, self.name = name.rpartition(":")
        self.file = Path(file)
        if not self.file.is_file():
            raise InputError(f"{KEY}: there is no file {file}. Paths start at the spec's folder.")
        packages = list(itertools.takewhile(_is_package, self.file.parents))
        self.package = ".".join(folder.name for folder in reversed(packages))
        root = packages[-1].parent if packages else self.file.parent
        folders = list(dict.fromkeys([root, self.file.parent, home]))
        starts = (folder / "__init__.py" for folder in packages)
        super().__init__(home, [self.file, *starts, *files], folders)
        self.identity = f"{self.file.name}:{self.name}"

    def load(self) -> Callable[[Life], Any]:
        file = self.project.here(self.file)
        sys.argv = [str(file)]
        if self.package:
            module = importlib.import_module(f"{self.package}.{file.stem}")
        else:
            taken = file.stem in sys.modules or file.stem in sys.stdlib_module_names
            module = ModuleType(f"users_{file.stem}" if taken else file.stem)
            module.__file__ = str(file)
            sys.modules[module.__name__] = module
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
        function = getattr(module, self.name, None)
        if not callable(function):
            functions = inspect.getmembers(module, inspect.isfunction)
            defined = [name for name, each in functions if each.__module__ == module.__name__]
            mend = suggest(self.name, defined) if defined else "Define it there."
            raise InputError(f"{KEY}: {self.file} has no function {quote(self.name)}. {mend}")
        # What the file has saved as a script names its classes as those of __main__.
        vars(sys.modules["__main__"])["__getattr__"] = functools.partial(_public_member, module)
        return function  # type: ignore[no-any-return]


def _public_member(module: ModuleType, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(module, name)
