"""A card that the CPU imitates, under Numba's own switch for that: NUMBA_ENABLE_CUDASIM=1.

It runs the same linked module as a card does, block after block and thread after thread. Shared
memory and new arrays start as bytes that are no number, so a read of either is noticed.
"""

import ctypes
import itertools
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from optreward.card import linking
from optreward.card.interface import Bytes, Launch
from optreward.card.kernels import Program
from optreward.numerics.kernels import aligned_zeros

NO_NUMBER = 0xFF

_FACTS = "block_number", "thread_count", "first_thread", "end_of_threads", "next_thread"
_DEFINITIONS = (
    "".join(
        f"""
@{fact} = global i64 0
define i64 @card.{fact}() alwaysinline {{
  %number = load i64, ptr @{fact}
  ret i64 %number
}}
"""
        for fact in _FACTS
    )
    + f"""
@shared_memory = global ptr null
@scratch = global ptr null

declare void @card.kernel(ptr, i64, i64)

define i64 @card.wait_for_all() alwaysinline {{
  ret i64 0
}}

define float @card.quotient(float %top, float %bottom) alwaysinline {{
  %quotient = fdiv float %top, %bottom
  ret float %quotient
}}

define ptr @card.shared() alwaysinline {{
  %shared = load ptr, ptr @shared_memory
  ret ptr %shared
}}

define ptr @card.pointer(i64 %address) alwaysinline {{
  %pointer = inttoptr i64 %address to ptr
  ret ptr %pointer
}}

define ptr @card.scratch_of_thread() alwaysinline {{
  ret ptr @scratch
}}

define void @{linking.ENTRY}(
  ptr %words, i64 %words_a_block, i64 %work, ptr %shared, {", ".join(f"i64 %{f}" for f in _FACTS)}
) {{
  store ptr %shared, ptr @shared_memory
  {" ".join(f"store i64 %{fact}, ptr @{fact}" for fact in _FACTS)}
  call void @card.kernel(ptr %words, i64 %words_a_block, i64 %work)
  ret void
}}
"""
)
_ARGUMENTS = "words", "words_a_block", "work", "shared", *_FACTS
_FUNCTION = ctypes.CFUNCTYPE(None, *(ctypes.c_int64 for _ in _ARGUMENTS))


_ACCESS = re.compile(r"^  (?:%\S+ = load|store) .*, ptr (%[\w.$]+), align (\d+)\b.*$", re.MULTILINE)


def _watched(module: Any) -> Any:
    """With a note in `misaligned` of any access that a card would refuse and a CPU lets pass."""
    numbers = itertools.count()

    def watched(access: re.Match[str]) -> str:
        name = f"%watched.{next(numbers)}"
        return f"""
  {name}.address = ptrtoint ptr {access[1]} to i64
  {name}.odd = and i64 {name}.address, {int(access[2]) - 1}
  {name}.before = load i64, ptr @misaligned
  {name}.after = or i64 {name}.before, {name}.odd
  store i64 {name}.after, ptr @misaligned
{access[0]}"""

    text = _ACCESS.sub(watched, str(module)) + "\n@misaligned = global i64 0"
    return binding.parse_assembly(text, binding.create_context())


class SimulatedCard:
    name = "the simulated card"
    is_simulated = True
    memory = 4_000_000_000
    shared_memory = 227 * 1024

    def __init__(self) -> None:
        self.is_backwards = False
        """The order of the threads. Results that depend on it would be a matter of luck."""
        self._engines: dict[Program, Any] = {}
        self._lock = threading.Lock()

    def _function(self, program: Program) -> Any:
        if program not in self._engines:
            machine = binding.Target.from_default_triple().create_target_machine(
                binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), jit=True
            )
            module = linking.linked([*linking.texts_of(program), _DEFINITIONS], machine)
            self._engines[program] = binding.create_mcjit_compiler(_watched(module), machine)
            self._engines[program].finalize_object()
        return _FUNCTION(self._engines[program].get_function_address(linking.ENTRY))

    @contextmanager
    def stretch(self, size: int) -> Iterator["_Stretch"]:
        yield _Stretch(self, size)

    def run(self, launch: Launch) -> None:
        count = launch.threads
        threads = (count - 1, -1, -1) if self.is_backwards else (0, count, 1)
        shared = aligned_zeros(launch.shared_bytes + 64, np.uint8)
        with self._lock:
            function = self._function(launch.program)
            arguments = launch.words, launch.words_a_block, launch.work, shared.ctypes.data
            for block in range(launch.blocks):
                shared[:] = NO_NUMBER
                function(*arguments, block, count, *threads)
                assert (shared[launch.shared_bytes :] == NO_NUMBER).all(), "past shared memory"
            misaligned = self._engines[launch.program].get_global_value_address("misaligned")
            assert not ctypes.c_int64.from_address(misaligned).value, "a misaligned address"


class _Stretch:
    def __init__(self, card: SimulatedCard, size: int) -> None:
        self._bytes: NDArray[np.uint8] = aligned_zeros(size, np.uint8)
        self._bytes[:] = NO_NUMBER
        self.address = self._bytes.ctypes.data
        self.run = card.run

    def put(self, start: int, content: Bytes) -> None:
        self._bytes[start : start + len(content)] = content

    def clear(self, start: int, size: int) -> None:
        self._bytes[start : start + size] = 0

    def get(self, start: int, size: int) -> Bytes:
        return self._bytes[start : start + size].copy()
