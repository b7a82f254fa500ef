"""What learners know of a formula that is worked out step by step: its code and its registers.

Registers are float64 [register, lane], and a lane belongs to one agent. A learner fills those that
the formula `reads`, calls `run`, and finds the `REWARD`. The interpreter is called by its address,
so no kernel is compiled again for a formula.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.numerics.addresses import call
from optreward.numerics.kernels import inlined

LANES = 32
INSTRUCTION = 6
"""The length of an instruction: its opcode, and the registers of its result and four operands."""

REWARD, LEARNS, COUNTS = range(3)
"""The last two are 1 in the steps that the agent learns from, and in those that fitness counts."""
AGE, EPISODE_STEP = range(3, 5)
"""The code counts these on by itself."""
Q, VALUE, NEXT_VALUE, LATER = range(5, 9)
"""`LATER` is what the learner's own target adds to what the formula pays."""
ACTION_VISITS, ACTION_GAP, VISITS, GAP = range(9, 13)
"""How often the agent has taken this action there before, and how many steps ago it last did; the
same for any action at the site reached."""
REWARD_SCALE = 13
"""What the learner multiplies its rewards by. It starts at 1, so most learners never set it."""

PARTS = 14
"""The first of the registers that sum what each part of the formula has paid."""
MAX_PARTS = 8
INPUTS = PARTS + MAX_PARTS
"""The first of the registers that hold the domain's numbers."""


class Code(NamedTuple):
    """One formula, for several candidates. Without instructions, there is no formula."""

    address: int  # of the interpreter
    instructions: NDArray[np.int32]  # [instruction, INSTRUCTION]
    reads: NDArray[np.bool_]  # [register before PARTS]
    inputs: Integers  # [register from INPUTS on] which of the domain's numbers it holds
    start: Floats  # [candidate, register] at birth


def no_code() -> Code:
    return Code(
        address=0,
        instructions=np.zeros((0, INSTRUCTION), np.int32),
        reads=np.zeros(PARTS, np.bool_),
        inputs=np.zeros(0, np.int64),
        start=np.zeros((0, 0)),
    )


@inlined
def run(code: Code, registers: Floats) -> None:
    """Work the formula out in all lanes."""
    code_at = np.int64(code.instructions.ctypes.data)
    registers_at = np.int64(registers.ctypes.data)
    blocks = np.int64(1)
    call(code.address, (code_at, registers_at, len(code.instructions), registers.size, blocks))
