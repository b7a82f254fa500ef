"""Writing checks into the machine code of a user's function. One that fails returns a status."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.callconv import RETCODE_NONE, RETCODE_OK, RETCODE_STOPIT, CPUCallConv
from numba.core.cpu import CPUContext
from numba.core.errors import TypingError

from optreward.compiler import floor_division
from optreward.compiler.stops import REASON_BITS, Reason

REFUSED = "Refused: "

_STATUS = ir.IntType(32)


def refusal(sentence: str, loc: Any) -> Exception:
    """Numba hands on only the text of an error, in which `faults` finds this sentence again."""
    return TypingError(f"{REFUSED}{sentence}\n", loc=loc)


class Value(NamedTuple):
    """A value in machine code, with Numba's type for it."""

    code: Any
    kind: Any


class SitedBuilder(ir.IRBuilder):  # type: ignore[misc]
    """Adds the current site to each status of failure that has none, whoever wrote the return."""

    site = 0
    has_try = False

    def call(self, *arguments: Any, **options: Any) -> Any:
        """Each call is marked with its site, by which a card's refusal finds the line."""
        call = super().call(*arguments, **options)
        call.set_metadata(f"site.{self.site}", self.module.add_metadata([]))
        return call

    def ret(self, status: Any) -> Any:
        if isinstance(status, ir.Constant) and status in (RETCODE_OK, RETCODE_NONE, RETCODE_STOPIT):
            return super().ret(status)
        reason = self.select(self.icmp_signed(">", status, _STATUS(0)), status, _STATUS(1))
        has_site = self.icmp_signed(">=", status, _STATUS(1 << REASON_BITS))
        sited = self.or_(reason, _STATUS(self.site << REASON_BITS))
        return super().ret(self.select(has_site, status, sited))


class _Convention(CPUCallConv):  # type: ignore[misc]
    """Keeps a user's `except` from catching a stop at which Python would not raise."""

    def call_function(self, builder: Any, *arguments: Any, **options: Any) -> Any:
        status, result = super().call_function(builder, *arguments, **options)
        if getattr(builder, "has_try", False):
            last = max(reason for reason in Reason if reason.can_be_caught)
            reason = builder.srem(status.code, _STATUS(1 << REASON_BITS))
            with cgutils.if_unlikely(builder, builder.icmp_signed(">", reason, _STATUS(int(last)))):
                builder.ret(status.code)
        return status, result


class _Context(CPUContext):  # type: ignore[misc]
    @property
    def call_conv(self) -> Any:
        return _Convention(self)

    def get_ufunc_info(self, ufunc: np.ufunc) -> Any:
        return super().get_ufunc_info(ufunc) | floor_division.LOOPS.get(ufunc, {})


def with_our_convention(context: Any) -> Any:
    copy = context.subtarget()
    copy.__class__ = _Context
    return copy


def _general(kind: Any) -> Any:
    """A field's array has a type for each shape, but is passed as any other array is."""
    if isinstance(kind, types.NestedArray):
        return types.Array(kind.dtype, kind.ndim, "C")
    return types.unliteral(kind)


class Emitter(NamedTuple):
    """Writes machine code where its builder stands."""

    context: Any
    builder: SitedBuilder

    def require(self, holds: Any, reason: Reason) -> None:
        """Stop for this reason unless a bit `holds`."""
        builder = self.builder
        convention = self.context.call_conv
        with cgutils.if_unlikely(builder, builder.not_(holds)):
            if reason.can_be_caught and hasattr(builder, "_in_try_block"):
                convention.return_user_exc(builder, ValueError)
            else:
                # Numba prunes reference counts only where it sees that the other way out raises.
                convention.set_static_user_exc(builder, ValueError)
                builder.ret(_STATUS(int(reason)))

    def call(self, function: Callable[..., Any], result: Any, *values: Value) -> Any:
        """Compile a plain function of ours for these values, and call it."""
        signature = result(*(_general(value.kind) for value in values))
        codes = [self.cast(value, types.unliteral(value.kind)).code for value in values]
        return self.context.compile_internal(self.builder, function, signature, codes)

    def require_that(self, test: Callable[..., Any], reason: Reason, *values: Value) -> None:
        self.require(self.call(test, types.boolean, *values), reason)

    def cast(self, value: Value, kind: Any) -> Value:
        return Value(self.context.cast(self.builder, value.code, value.kind, kind), kind)

    def present(self, value: Value) -> Value:
        """What a value that may be None holds, or an IntEnum's number. None raises."""
        if isinstance(value.kind, types.Optional):
            value = self.cast(value, value.kind.type)
        if isinstance(value.kind, types.IntEnumMember):
            value = self.cast(value, value.kind.dtype)
        return value

    def items(self, value: Value) -> list[Value]:
        """The items of a tuple."""
        codes = cgutils.unpack_tuple(self.builder, value.code, len(value.kind))
        return [Value(code, kind) for code, kind in zip(codes, value.kind, strict=True)]

    def shape(self, array: Value) -> list[Any]:
        fields = self.context.make_array(array.kind)(self.context, self.builder, array.code)
        return list(cgutils.unpack_tuple(self.builder, fields.shape, array.kind.ndim))

    def intrinsic(self, name: str, *codes: Any) -> Any:
        """One of LLVM's functions of floats."""
        kind = ir.FunctionType(codes[0].type, [code.type for code in codes])
        function = self.builder.module.declare_intrinsic(f"llvm.{name}", [codes[0].type], kind)
        return self.builder.call(function, codes)
