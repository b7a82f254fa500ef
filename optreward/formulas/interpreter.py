"""The one compiled function that works out any formula, for many lanes at a time, in float64.

It has a case for each operation of the table, which is that operation's own `arithmetic`, compiled
for vectors. A whole register is one vector.
"""

import ctypes
from typing import Any

import numpy as np
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.formulas import arithmetic, vectors
from optreward.formulas.operations import OPERATIONS
from optreward.formulas.registers import INSTRUCTION, LANES, Code
from optreward.numerics.addresses import pointer
from optreward.numerics.kernels import Callback, inlined
from optreward.numerics.vectors import Vector, load_like, store, zeros

_UNNAMED = (
    arithmetic.copy,
    arithmetic.tally,
    arithmetic.add_product,
    arithmetic.surprise,
    arithmetic.recency,
    arithmetic.novelty,
)
_NAMED = [operation.arithmetic for operation in OPERATIONS.values() if operation.arithmetic]
OPCODES = {function: opcode for opcode, function in enumerate([*_UNNAMED, *_NAMED])}

_CASES: list[Any] = [arithmetic.for_numbers(function, vectors, inlined) for function in OPCODES]
_limited = arithmetic.for_numbers(arithmetic.limited, vectors, inlined)


@inlined
def _operand(registers: Floats, instruction: NDArray[np.uint32], place: int) -> Vector:
    return load_like(zeros(registers, LANES), registers, instruction[2 + place] * LANES)


@intrinsic  # type: ignore[untyped-decorator]
def _switch(typing: Any, opcode: Any, registers: Any, instruction: Any) -> Any:
    """`_CASES[opcode]` of the instruction's operands. Each case loads only those that it takes."""
    operand_types = registers, instruction, types.intp
    vector = (
        typing.resolve_value_type(_operand).get_call_type(typing, operand_types, {}).return_type
    )

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        def call(function: Any, kinds: Any, arguments: Any) -> Any:
            callee = typing.resolve_value_type(function)
            typed = callee.get_call_type(typing, tuple(kinds), {})
            return context.get_function(callee, typed)(builder, arguments)

        result = cgutils.alloca_once(builder, context.get_value_type(vector))
        unknown = builder.append_basic_block("unknown")
        done = builder.append_basic_block("done")
        switch = builder.switch(given[0], unknown)
        for number, case in enumerate(_CASES):
            block = builder.append_basic_block("case")
            switch.add_case(given[0].type(number), block)
            builder.position_at_end(block)
            operands = []
            for place in range(case.py_func.__code__.co_argcount):
                arguments = given[1], given[2], context.get_constant(types.intp, place)
                operands.append(call(_operand, operand_types, arguments))
            builder.store(call(case, [vector] * len(operands), operands), result)
            builder.branch(done)
        builder.position_at_end(unknown)
        builder.unreachable()
        builder.position_at_end(done)
        return builder.load(result)

    return vector(opcode, registers, instruction), emit


def _interpret(code_at: int, registers_at: int, length: int, size: int, blocks: int) -> int:
    """Carry out `length` instructions in so many blocks of registers, each of `size` numbers."""
    instructions = carray(pointer(code_at, 0), (length, INSTRUCTION), np.uint32)
    for block in range(blocks):
        registers = carray(pointer(registers_at, 8 * block * size), 1, np.float64)
        for step in range(length):
            instruction = instructions[step]
            result = _switch(instruction[0], registers, instruction)
            store(registers, instruction[1] * LANES, _limited(result))
    return 0


INTERPRETER = Callback(_interpret, types.int64(*[types.int64] * 5))
_FUNCTION: Any = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)


def interpret(code: Code, registers: Floats) -> None:
    """What `registers.run` does in a kernel, for all of some registers [block, register, lane]."""
    _FUNCTION(INTERPRETER.address)(
        code.instructions.ctypes.data,
        registers.ctypes.data,
        len(code.instructions),
        registers[0].size,
        len(registers),
    )
