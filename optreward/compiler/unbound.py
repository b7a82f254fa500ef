"""Stopping where a variable is read before it has a value. Numba would read 0, or a null pointer.

Each variable that some path leaves without a value gets a flag, which says whether it has one.
"""

from typing import Any

from numba import types
from numba.core import ir
from numba.core.analysis import compute_use_defs
from numba.extending import intrinsic

from optreward.compiler.emitter import Emitter
from optreward.compiler.operators import assignments
from optreward.compiler.rewrites import Body
from optreward.compiler.stops import Reason


@intrinsic  # type: ignore[untyped-decorator]
def _require_bound(typing: Any, flag: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        Emitter(context, builder).require(given[0], Reason.UNBOUND)
        return context.get_dummy_value()

    return types.none(types.boolean), emit


def _is_undefined(statement: Any) -> bool:
    return isinstance(statement.value, ir.Expr) and statement.value.op == "undef"


def _is_set_aside(statement: Any) -> bool:
    """From Python 3.12 on, a comprehension saves and restores its variable, bound or not."""
    if not (isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Var)):
        return False
    return bool(statement.target.is_temp or statement.value.is_temp)


def _read_before_set(blocks: Any) -> set[str]:
    """The variables that some path reads unset. Numba's own liveness leaves just these out."""
    uses = compute_use_defs(blocks)
    live = {label: set(names) for label, names in uses.usemap.items()}
    has_grown = True
    while has_grown:
        has_grown = False
        for label, block in reversed(blocks.items()):
            for target in block.terminator.get_targets():
                more = live[target] - uses.defmap[label] - live[label]
                live[label] |= more
                has_grown |= bool(more)
    return live[min(blocks)]


def _doubtful(function: Any) -> set[str]:
    names = {name for name in _read_before_set(function.blocks) if not name.startswith("$")}
    names |= {each.target.name for each in assignments(function) if _is_undefined(each)}
    copies = [each for each in assignments(function) if _is_set_aside(each)]
    while True:
        more = {each.target.name for each in copies if each.value.name in names} - names
        if not more:
            return names
        names |= more


def _read(statement: Any) -> list[Any]:
    if not isinstance(statement, ir.Assign):
        return list(statement.list_vars())
    value = statement.value
    if isinstance(value, ir.Var):
        return [value]
    return list(value.list_vars()) if isinstance(value, ir.Inst) else []


def guard_reads(function: Any) -> None:
    """Add the flags and their checks to a function in Numba's intermediate form."""
    first = function.blocks[min(function.blocks)]
    flags = {
        name: first.scope.redefine("$bound", first.loc) for name in sorted(_doubtful(function))
    }
    if not flags:
        return
    for block in function.blocks.values():
        body = Body(block)
        if block is first:
            for flag in flags.values():
                body.statements.append(ir.Assign(ir.Const(False, first.loc), flag, first.loc))
        for statement in block.body:
            loc = statement.loc
            if not _is_set_aside(statement):
                for variable in _read(statement):
                    if variable.name in flags:
                        body.call(_require_bound, [flags[variable.name]], loc)
            if isinstance(statement, ir.Assign) and statement.target.name in flags:
                bound = ir.Const(not _is_undefined(statement), loc)
                if _is_set_aside(statement):
                    bound = flags.get(statement.value.name, bound)
                body.statements.append(ir.Assign(bound, flags[statement.target.name], loc))
            body.statements.append(statement)
        block.body = body.statements
