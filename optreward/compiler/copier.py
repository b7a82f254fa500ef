"""Two copies of gathered methods: one that Python runs, and machine code that kernels call."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaWarning
from numba.extending import intrinsic, register_jitable
from numba.np import arrayobj

from optreward.compiler import compilation, conversions, gatherer, interrupts, substitutes
from optreward.compiler.cache_key import CacheKey, numba_is_extended
from optreward.compiler.constants import Constants
from optreward.compiler.pipeline import Checked, Unchecked
from optreward.compiler.stops import Sites
from optreward.core.hashes import source_digest
from optreward.numerics.kernels import Callback
from optreward.numerics.linked_library import intermediate_form
from optreward.numerics.text_cache import kept
from optreward.processes.errands import in_another_process

_COMPILED: dict[tuple[Callable[..., Any], CacheKey], Callback] = {}
_FORMS: dict[tuple[Callable[..., Any], CacheKey], str] = {}


class Copier:
    """Makes a copy of gathered code that Python runs, with other functions in place of some."""

    def __init__(self, replaced: Mapping[Any, Any]) -> None:
        self._copies = {id(original): copy for original, copy in replaced.items()}
        self.codes: list[CodeType] = []
        """The code of each function that was copied, in an order that depends only on them."""

    def value(self, item: Any) -> Any:
        if id(item) in self._copies:
            return self._copies[id(item)]
        if isinstance(item, Constants):
            copy = self._copies[id(item)] = self._namespace()
            vars(copy).update({name: self.value(inner) for name, inner in vars(item).items()})
        elif isinstance(item, functools.partial):
            self._bind(item)
        elif isinstance(item, FunctionType) and item.__module__ == gatherer.__name__:
            self._copy(item)
        return self._copies.get(id(item), item)

    def _namespace(self) -> Any:
        return Constants()

    def _globals(self) -> dict[str, Any]:
        return {"__name__": __name__, "__builtins__": __builtins__}

    def _wrapped(self, function: Any) -> Any:
        return function

    def _copy(self, function: FunctionType) -> None:
        outer = function.__closure__ or ()
        cells = tuple(CellType(None) for _ in outer)
        names = self._globals()
        copy = FunctionType(function.__code__, names, None, None, cells)
        if function.__defaults__:
            copy.__defaults__ = tuple(map(self.value, function.__defaults__))
        if function.__kwdefaults__:
            defaults = function.__kwdefaults__.items()
            copy.__kwdefaults__ = {name: self.value(item) for name, item in defaults}
        self._copies[id(function)] = self._wrapped(copy)
        self.codes.append(function.__code__)
        used = {name: item for name, item in function.__globals__.items() if name not in names}
        names |= {name: self.value(item) for name, item in used.items()}
        for cell, source in zip(cells, outer, strict=True):
            cell.cell_contents = self.value(source.cell_contents)

    def _bind(self, bound: functools.partial[Any]) -> None:
        arguments = [self.value(argument) for argument in bound.args]
        self._copies[id(bound)] = functools.partial(
            self.value(bound.func), *arguments, **bound.keywords
        )


def _defaults(parameters: Iterable[inspect.Parameter]) -> tuple[Any, ...]:
    """The defaults from the first that there is. A later keyword without one gets None."""
    defaults = []
    for parameter in parameters:
        if parameter.default is not parameter.empty:
            defaults.append(parameter.default)
        elif defaults:
            defaults.append(None)
    return tuple(defaults)


def _make_positional(function: FunctionType) -> None:
    """Numba gives the last arguments of a call to keyword-only parameters, named or not."""
    code = function.__code__
    if code.co_kwonlyargcount and not code.co_flags & inspect.CO_VARARGS:
        function.__defaults__ = _defaults(inspect.signature(function).parameters.values())
        function.__kwdefaults__ = None
        count = code.co_argcount + code.co_kwonlyargcount
        function.__code__ = code.replace(co_argcount=count, co_kwonlyargcount=0)


class _Compiler(Copier):
    """Makes the copy to compile: each function is Numba's, and `Constants` are modules."""

    def __init__(self, version: str, sites: Sites) -> None:
        super().__init__(substitutes.compiled())
        self.version = version
        self._names_given = 0
        self.compilation = compilation.Compilation(sites, self._wrapped)

    def value(self, item: Any) -> Any:
        self.compilation.converts_operands |= conversions.calls_for_operands(item)
        return super().value(item)

    def _namespace(self) -> Any:
        return ModuleType("constants")

    def _globals(self) -> dict[str, Any]:
        return super()._globals() | {compilation.GLOBAL: self.compilation}

    def _wrapped(self, function: Any) -> Any:
        _make_positional(function)
        return self.jitted(function, pipeline_class=Checked)

    def jitted(self, function: Any, **options: Any) -> Any:
        jit = numba.njit(
            boundscheck=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
        )
        return jit(self.named(function))

    def named(self, function: Any) -> Any:
        """Machine code is linked by name, also that which other processes have cached."""
        self._names_given += 1
        function.__qualname__ = f"{function.__name__}_{self._names_given}_{self.version}"
        function.__module__ = __name__
        return function

    def _bind(self, bound: functools.partial[Any]) -> None:
        """Numba has no `partial`, so this writes a function with the same parameters."""
        _, *parameters = inspect.signature(bound.func).parameters.values()
        listed = ", ".join(parameter.name for parameter in parameters)
        names = self._globals()
        function = eval(f"lambda {listed}: _method(_self, {listed})", names)
        function.__defaults__ = tuple(map(self.value, _defaults(parameters)))
        self._copies[id(bound)] = self._wrapped(function)
        names |= {"_method": self.value(bound.func), "_self": self.value(*bound.args)}

    def attempted(self, function: Any) -> Any:
        """For compiled code, a function from a tuple of its arguments to its result and a status.

        The status is 0 unless it stopped.
        """
        shared = self.compilation
        dispatcher = self.jitted(function, pipeline_class=Unchecked)

        def attempt(typing: Any, arguments: Any) -> Any:
            dispatcher.compile(tuple(arguments))
            shared.origins.refuse_differences()
            shared.list_indexes.refuse()
            inner = dispatcher.overloads[tuple(arguments)]

            def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
                context.add_linking_libs([inner.library])
                values = cgutils.unpack_tuple(builder, given[0])
                status, result = context.call_internal_no_propagate(
                    builder, inner.fndesc, inner.signature, values
                )
                zero = status.code.type(0)
                is_positive = builder.icmp_signed(">", status.code, zero)
                stop = builder.select(is_positive, status.code, zero.type(1))
                code = builder.select(status.is_error, stop, zero)
                if shared.recurses:
                    interrupts.set_depth(builder, context.get_constant(types.int64, 0))
                return context.make_tuple(builder, signature.return_type, [result, code])

            return types.Tuple([inner.signature.return_type, types.int32])(arguments), emit

        return intrinsic(attempt)


def compiled(
    enter: Callable[..., Any],
    perform: Callable[..., Any],
    signature: Any,
    key: CacheKey,
    sites: Sites,
    **linked: Any,
) -> Callback:
    """Compile copies of two functions, which find all that is `linked` in the global LINKED.

    `enter` calls `perform` as `LINKED.attempt`. Numba's errors pass through. `key` must follow all
    that is given here, since a process compiles only once for each.
    """
    if (enter, key) in _COMPILED:
        return _COMPILED[enter, key]
    version = _version(enter, key)
    _, entry = _copies(enter, perform, version, sites, linked)
    callback = Callback(entry, signature, version if _can_be_cached(key) else None)
    with warnings.catch_warnings(action="ignore", category=NumbaWarning):
        assert callback.address
    return _COMPILED.setdefault((enter, key), callback)


def _shapes_differ(source: tuple[int, ...], target: tuple[int, ...]) -> None:
    """Numba's own error for an assigned array spells out the shapes, and a card has no text."""
    raise ValueError


def in_intermediate_form(
    enter: Callable[..., Any],
    perform: Callable[..., Any],
    signature: Any,
    key: CacheKey,
    sites: Sites,
    **linked: Any,
) -> str:
    """The same two functions, with the same checks, as LLVM's text.

    It changes Numba for the rest of its process, so only `for_a_card` may have it called.
    """
    arrayobj.raise_with_shape_context = register_jitable(_shapes_differ)
    compiler, entry = _copies(enter, perform, _version(enter, key), sites, linked)
    with warnings.catch_warnings(action="ignore", category=NumbaWarning):
        return intermediate_form(compiler.jitted(entry, pipeline_class=Unchecked), signature.args)


def for_a_card(enter: Callable[..., Any], key: CacheKey, form: Callable[[], str]) -> str:
    """What `form` gives, which calls `in_intermediate_form`, from the cache if it can be.

    Numba writes its own library's loops with the CPU's vectors, which LLVM cannot always write for
    a card. Only a new process can be told not to.
    """

    def make() -> str:
        no_vectors = {"NUMBA_LOOP_VECTORIZE": "0", "NUMBA_SLP_VECTORIZE": "0"}
        return in_another_process("Compiling for the GPU", form, no_vectors)

    if (enter, key) not in _FORMS:
        _FORMS[enter, key] = kept(_version(enter, key), make) if _can_be_cached(key) else make()
    return _FORMS[enter, key]


def _version(enter: Callable[..., Any], key: CacheKey) -> str:
    package = Path(__file__).parents[1]
    caller = package / enter.__module__.split(".")[1]
    return key.digest + source_digest(package / "compiler", package / "numerics", caller)


def _can_be_cached(key: CacheKey) -> bool:
    return key.is_sure and not numba_is_extended()


def _copies(
    enter: Callable[..., Any],
    perform: Callable[..., Any],
    version: str,
    sites: Sites,
    linked: Mapping[str, Any],
) -> tuple[_Compiler, Any]:
    """The compiler, and its copy of `enter`, which is still a plain function."""
    interrupts.prepare()
    compiler = _Compiler(version, sites)
    module = ModuleType("linked")
    vars(module).update({name: compiler.value(item) for name, item in linked.items()})
    vars(module)["attempt"] = compiler.attempted(_linked_to(module, perform))
    return compiler, compiler.named(_linked_to(module, enter))


def _linked_to(module: ModuleType, function: Any) -> FunctionType:
    names = function.__globals__ | {"LINKED": module}
    return FunctionType(function.__code__, names)
