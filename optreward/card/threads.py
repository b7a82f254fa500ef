"""How a kernel is divided among threads.

A launch has many *blocks*, which never wait for each other. A block has some threads, and a little
fast memory that they share. Its work is a series of *phases*:

    for thread in each_thread():
        ...

On a card each thread takes its own turn of that loop, once all have reached it. The simulator takes
all the turns, one after another. So within a phase, no thread may read what another writes.

Code outside the phases is run by every thread alike. It must write nothing to memory. It may read
what a phase wrote only after `wait_for_all`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from optreward.numerics.kernels import inlined

WORD = ir.IntType(64)
POINTER = ir.IntType(8).as_pointer()


def call_device(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of the functions that each device defines in its own way, when it links a kernel."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"card.{name}")
    return builder.call(function, arguments)


def _number(name: str) -> Any:
    def number(typing: Any) -> Any:
        return types.int64(), lambda context, builder, *_: call_device(builder, name, WORD)

    return intrinsic(number)


block_number = _number("block_number")
thread_count = _number("thread_count")
_first_thread = _number("first_thread")
_end_of_threads = _number("end_of_threads")
_next_thread = _number("next_thread")
wait_for_all = _number("wait_for_all")


@inlined
def each_thread() -> range:
    wait_for_all()
    return range(_first_thread(), _end_of_threads(), _next_thread())


@intrinsic
def shared_numbers(typing: Any) -> Any:
    """The block's shared memory, as float32 without end. It holds nothing when a launch begins."""
    array_type = types.Array(types.float32, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        start = call_device(builder, "shared", POINTER)
        numbers = builder.bitcast(start, ir.FloatType().as_pointer())
        array = context.make_array(array_type)(context, builder)
        populate_array(array, numbers, [WORD(1 << 30)], [WORD(4)], WORD(4), meminfo=None)
        return array._getvalue()

    return array_type(), emit


@intrinsic
def quotient(typing: Any, numerator: Any, denominator: Any) -> Any:
    """Of float32 that are far from the ends of their range. A card then needs no branch for it."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return call_device(builder, "quotient", ir.FloatType(), *given)

    return types.float32(types.float32, types.float32), emit


@intrinsic
def every(typing: Any, array: Any, first: Any, stride: Any, length: Any, dtype: Any) -> Any:
    """So many items of a flat array, `stride` apart, as another type of the same size."""
    view_type = types.Array(dtype.dtype, 1, "A")

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        whole = context.make_array(array)(context, builder, given[0])
        item_type = context.get_data_type(view_type.dtype)
        size = WORD(context.get_abi_sizeof(item_type))
        start = builder.bitcast(builder.gep(whole.data, [given[1]]), item_type.as_pointer())
        view = context.make_array(view_type)(context, builder)
        strides = [builder.mul(given[2], size)]
        populate_array(view, start, [given[3]], strides=strides, itemsize=size, meminfo=None)
        return view._getvalue()

    return view_type(array, types.int64, types.int64, types.int64, dtype), emit


@intrinsic
def private_copy(typing: Any, record: Any) -> Any:
    """A copy that lasts until the caller returns. A card keeps its fields in registers."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        words = cgutils.alloca_once(builder, ir.ArrayType(WORD, (record.size + 7) // 8))
        cgutils.raw_memcpy(builder, words, given[0], WORD(record.size), 1)
        return builder.bitcast(words, given[0].type)

    return record(record), emit
