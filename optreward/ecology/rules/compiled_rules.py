"""A user's rules, checked and gathered, and at work on a world."""

import ctypes
import functools
from collections.abc import Callable, Mapping
from numbers import Real
from types import FunctionType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

import cloudpickle
import numpy as np
from numba import types
from numpy.typing import NDArray

from optreward.compiler import copier, gatherer
from optreward.compiler.cache_key import CacheKey
from optreward.compiler.declarations import Declarations
from optreward.compiler.methods import Methods
from optreward.compiler.provenance import Provenance
from optreward.core.errors import InputError, nearest
from optreward.ecology import tables
from optreward.ecology.additions import Additions, Gene
from optreward.ecology.rules import comparison, handles, method_calls
from optreward.ecology.rules.interface import METHODS, Rules
from optreward.ecology.rules.views import WOUNDS
from optreward.numerics.addresses import address_of
from optreward.numerics.kernels import Callback
from optreward.usercode import fingerprints

if TYPE_CHECKING:
    from optreward.ecology.world import World

MAX_NAMES = 64  # of channels, of events, or of genes
MAX_AGENT_STATE = 1000  # numbers

_SIGNATURE = types.int64(types.int64, types.int64, types.int64)
_FUNCTION = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)
_COMPILED: dict[CacheKey, Callback] = {}


class CompiledRules:
    """It pickles by value, so workers need none of the user's files."""

    def __init__(self, rules: Rules) -> None:
        self.name = type(rules).__name__
        self.title = f"Rules {self.name}"
        declared = Declarations(rules, self.title)
        channels, events = (declared.names(what, MAX_NAMES) for what in ("channels", "events"))
        self.additions = Additions(tuple(channels), tuple(events), _genes(declared))
        self.state = _padded(declared.state("state", MAX_AGENT_STATE, needed=False))
        fields = declared.state("world_state", needed=False)
        numbers = [(name, fields[name]) for name in fields.names or () if not fields[name].shape]
        arrays = [(name, fields[name]) for name in fields.names or () if fields[name].shape]
        self.logged_state = np.dtype(numbers, align=True)
        """The fields of the world's state that are one number each, which come first."""
        self.world_state = _padded(np.dtype(numbers + arrays, align=True))
        self.defined = [getattr(type(rules), m) is not getattr(Rules, m) for m in METHODS]
        gathered = gatherer.Gathered(rules, METHODS, self.title)
        self.methods, self.files = gathered.methods, gathered.files
        self.code = Methods(self.title, self.methods, self.files)
        self._check_methods(type(rules))
        described = [self.methods, self.additions, self.state, self.world_state]
        self.source = fingerprints.of_function(described, gatherer.__name__)
        self.provenance = Provenance(gathered)

    @property
    def first_method(self) -> str:
        """The first that the rules define, at which an error with no other line is placed."""
        return METHODS[self.defined.index(True) if any(self.defined) else 0]

    def _check_methods(self, kind: type[Rules]) -> None:
        if bool(self.additions.channels) != self.defined[METHODS.index("sense")]:
            raise InputError(f"{self.title} needs both `channels` and `sense`, or neither.")
        for name in dir(kind):
            is_own = not hasattr(Rules, name) and isinstance(getattr(kind, name, 0), FunctionType)
            if is_own and name not in vars(self.methods):
                guess = nearest(name, METHODS, 0.5)
                raise InputError(
                    f"{self.title}: nothing calls its method `{name}`. "
                    + (f"Did you mean `{guess}`? " if guess else "")
                    + f"The ecology calls {', '.join(METHODS)}."
                )

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (CompiledRules,), cloudpickle.dumps(vars(self))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))

    def open(self, world: "World") -> "Session":
        return Session(self, world)


def _padded(state: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy cannot view bytes as records of none."""
    return state if state.itemsize else np.dtype({"names": [], "formats": [], "itemsize": 1})


def _genes(declared: Declarations) -> dict[str, Gene]:
    genes = declared.value("genes")
    if not isinstance(genes, Mapping):
        return dict.fromkeys(declared.names("genes", MAX_NAMES), Gene())
    Declarations(SimpleNamespace(genes=list(genes)), declared.title).names("genes", MAX_NAMES)
    for gene in genes.values():
        if not isinstance(gene, Gene) or not all(
            isinstance(number, Real) and least <= float(number) <= 1e6
            for number, least in zip(
                (gene.mean, gene.sd or 0, gene.mutation_sd or 0), (-1e6, 0, 0), strict=True
            )
        ):
            wanted = 'names, or a Gene for each name, as in {"size": Gene(mean=1, sd=0.1)}'
            raise declared.refusal("genes", wanted)
    return {name: Gene._make(n and float(n) for n in own) for name, own in genes.items()}


class Session:
    """Points a world's kernel at the rules, which are compiled when it first takes a step."""

    def __init__(self, program: CompiledRules, world: "World") -> None:
        self.program, self.hooks, self.arrays = (
            program,
            world.scratch.hooks,
            _arrays(program, world),
        )
        self._table, self._python = handles.table_of(self.arrays), None
        self._error: BaseException | None = None
        self.hooks["arrays"] = self._table.ctypes.data
        self.hooks["methods"] = sum(own << at for at, own in enumerate(program.defined))

    def prepare(self) -> None:
        if not self.hooks["address"]:
            self.hooks["address"] = self._compiled()

    def _compiled(self) -> int:
        program, dtypes = self.program, [array.dtype for array in self.arrays.values()]
        if (key := program.provenance.key.joined(program.source, dtypes)) not in _COMPILED:
            own = {"methods": program.methods, "arrays_at": handles.opener(self.arrays)}
            try:
                functions = method_calls.enter, method_calls.perform
                sites = program.code.sites
                callback = copier.compiled(*functions, _SIGNATURE, key, sites, **own)
            except Exception as error:
                raise program.code.not_compiled(error, program.first_method) from None
            _COMPILED.setdefault(key, callback)
        return _COMPILED[key].address

    def interpret(self, compared: bool = False) -> None:
        """From now on, run the methods in Python. Each call may be `compared` with machine code."""
        code = self.program.code
        names = {**vars(method_calls), "OWN": SimpleNamespace(methods=code.in_python)}
        perform = FunctionType(method_calls.perform.__code__, names)
        arrays = SimpleNamespace(**self.arrays, views={})
        compiled = _FUNCTION(self._compiled()) if compared else None

        def in_python(method: int, first: int) -> None:
            try:
                with np.errstate(divide="raise", invalid="raise", over="ignore"):
                    perform(method, first, arrays)
            except Exception as error:
                raise code.raised(error, METHODS[method]) from None

        def enter(method: int, first: int, table: int) -> int:
            try:
                call = functools.partial(in_python, method, first)
                if compiled is None:
                    call()
                else:
                    twin = functools.partial(compiled, method, first, table)
                    comparison.compare(code, METHODS[method], self.arrays, call, twin)
            except BaseException as error:  # It cannot pass through the kernel, even from Ctrl-C.
                self._error = error
                return 1
            return 0

        self._python = _FUNCTION(enter)  # type: ignore[assignment]
        self.hooks["address"] = address_of(self._python)

    def explain(self, step_before: Callable[[], "World"]) -> NoReturn:
        """Raise the error behind a failure. To find it, Python may take the step again."""
        if self._error:
            raise self._error

        def replay() -> None:
            world = step_before()
            assert world.session
            world.session.interpret()
            world.advance(world.step + 1, 1)

        self.program.code.explain(int(self.hooks["failed"]), self.program.first_method, replay)


def _arrays(program: CompiledRules, world: "World") -> dict[str, NDArray[Any]]:
    """The kernel's own, as views read them: flat, and with a name for each column."""
    land, agents, ecology, genes = world.land, world.both[0], world.setup.ecology, world.setup.genes
    names = genes.names[: genes.before_actions]
    genome = {"names": names, "formats": ["f4"] * len(names), "itemsize": 4 * len(genes.names)}
    events = [(name, "f8") for name in (WOUNDS, *program.additions.events)]
    records = {"settings": world.settings, "tally": land.tally, "census": agents.census}
    return {
        **{
            name: record.base for name, record in (records | {"hooks": world.scratch.hooks}).items()
        },
        **{name: getattr(land, name) for name in ("rows", "columns", "occupant", "food_at")},
        "stock": land.foods.stock,
        "world_state": land.state.view(program.world_state),
        "foods": _numbered(list(ecology.all_foods)),
        "causes": _numbered(tables.causes_in(ecology)),
        "slots": agents.slots,
        "order": world.scratch.order,
        "bodies": agents.bodies,
        "lives": world.lives[0].rows,
        "deeds": agents.extras.deeds,
        "genes": agents.genomes.ravel().view(np.dtype(genome)),  # type: ignore[call-overload]
        "events": agents.extras.amounts.ravel().view(events),
        "senses": agents.extras.senses.ravel(),
        "state": agents.extras.state.ravel().view(program.state),
        "stream": np.zeros(1, np.uint64),
    }


def _numbered(names: Any) -> NDArray[Any]:
    return np.array([tuple(range(1, len(names) + 1))], [(name, "i8") for name in names])
