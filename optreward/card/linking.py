"""Joining a program, a device's own definitions and our runtime into one optimised module."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from llvmlite import binding

from optreward.card import heap
from optreward.card.kernels import Program

ENTRY = "launch"
"""The one function of the module that can be called from outside."""

_CALLBACK_WORDS = 7
"""The arguments of the callback, as `simulators/dynamics.py` lists them."""

_BY_ADDRESS = re.compile(r"(call i64) %[\w.$]+\(([^()]*)\)")
_OF_TARGET = re.compile(r"^target (?:triple|datalayout) = .*$", re.MULTILINE)
_NEVER_INTERRUPTED = (
    "@optreward_interrupts = constant [6 x i64] [i64 0, i64 1, i64 0, i64 0, i64 0, i64 0]"
)

_KERNEL = """
declare i32 @{name}(ptr, ptr, ptr, i64)
declare i64 @card.block_number()

define void @card.kernel(ptr %words, i64 %words_a_block, i64 %work) alwaysinline {{
  %result = alloca ptr
  %error = alloca ptr
  %block = call i64 @card.block_number()
  %first = mul i64 %block, %words_a_block
  %parcel = getelementptr i64, ptr %words, i64 %first
  %status = call i32 @{name}(ptr %result, ptr %error, ptr %parcel, i64 %work)
  ret void
}}

; No other function is ever called by its address on a card.
define i64 @card.other_callback(...) alwaysinline {{
  unreachable
}}
"""
_CALLBACK = """
declare i32 @{name}(ptr, ptr, i64, i64, i64, i64, i64, ptr, ptr)
declare void @card.clear_scratch(ptr)
declare ptr @card.pointer(i64)

define i64 @card.callback(
  i64 %request, i64 %copy, i64 %key, i64 %age, i64 %clock, i64 %scratch_at, i64 %row_at
) noinline {{
  %result = alloca i64
  %error = alloca ptr
  %scratch = call ptr @card.pointer(i64 %scratch_at)
  %row = call ptr @card.pointer(i64 %row_at)
  call void @card.clear_scratch(ptr %scratch)
  %status = call i32 @{name}(
    ptr %result, ptr %error, i64 %request, i64 %copy, i64 %key, i64 %age, i64 %clock,
    ptr %scratch, ptr %row
  )
  %answer = load i64, ptr %result
  ret i64 %answer
}}
"""


def _name_of(form: str) -> str:
    """That of its outermost function."""
    return form.partition("\n")[0].removeprefix("; ")


def _as_one_function(kernel: str) -> str:
    """With every step inlined, so that all that a thread keeps can be in registers."""

    def direct(call: re.Match[str]) -> str:
        if call[2].count(",") + 1 == _CALLBACK_WORDS:
            return f"{call[1]} @card.callback({call[2]})"
        return f"{call[1]} (...) @card.other_callback()"

    def inlined(attributes: re.Match[str]) -> str:
        return attributes[0].replace(" optsize", "").replace(" noinline", " alwaysinline")

    kernel = re.sub(r"^attributes #.*$", inlined, kernel, flags=re.MULTILINE)
    declared = f"declare i64 @card.callback({', '.join(['i64'] * _CALLBACK_WORDS)})"
    return f"{_BY_ADDRESS.sub(direct, kernel)}\n{declared}\ndeclare i64 @card.other_callback(...)"


def callback_texts(callback: str) -> list[str]:
    wrapper = _CALLBACK.format(name=f'"{_name_of(callback)}"')
    # A loop's look at the clock of `compiler/interrupts.py` then folds away.
    callback = re.sub(r"load atomic (.*) monotonic,", r"load \1,", callback)
    return [callback, wrapper, heap.DEFINITIONS, _NEVER_INTERRUPTED]


def texts_of(program: Program) -> list[str]:
    """They leave to the device the functions of `threads.py`, and an `ENTRY` that calls ours."""
    wrapper = _KERNEL.format(name=f'"{_name_of(program.kernel)}"')
    of_callback = callback_texts(program.callback) if program.callback else []
    return [_as_one_function(program.kernel), wrapper, *of_callback]


def linked(texts: Iterable[str], machine: Any, library: bytes = b"", entry: str = ENTRY) -> Any:
    """An optimised module for a target machine. `library` is bitcode."""
    context = binding.create_context()
    parts = [binding.parse_assembly(_OF_TARGET.sub("", text), context) for text in texts]
    if library:
        parts.append(binding.parse_bitcode(library, context))
    for part in parts:
        part.triple = machine.triple
        part.data_layout = str(machine.target_data)
        for function in part.functions:  # The linker would drop those that nothing calls yet.
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.weak_odr
    module, *others = parts
    for part in others:
        module.link_in(part)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != entry and not value.name.startswith("llvm."):
            value.linkage = binding.Linkage.internal
    module.verify()
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    builder = binding.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return module


def undefined(module: Any) -> Iterator[str]:
    """The functions and variables that it uses and lacks, with LLVM's own."""
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration:
            yield value.name
