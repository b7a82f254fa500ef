"""From a program to PTX, which a card's driver compiles. It takes no card."""

import functools
import re
from typing import Any

from llvmlite import binding

from optreward.card import linking, mathematics
from optreward.card.kernels import Program, kept
from optreward.core.hashes import short_hash
from optreward.processes.errands import in_another_process

OLDEST = 7, 5
"""The compute capability for which the PTX is written. It runs on all later ones."""
MOST_THREADS = 128  # of a block
BLOCKS_AT_ONCE = 3
"""So many full blocks must fit a multiprocessor, which limits the registers of a thread."""

_DEFINITIONS = f"""
@shared_memory = external addrspace(3) global [0 x i8], align 16
@scratches = addrspace(3) global [{MOST_THREADS} x ptr] undef

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare void @llvm.nvvm.barrier.sync(i32)
declare float @llvm.nvvm.rcp.approx.ftz.f(float)
declare float @llvm.fma.f32(float, float, float)

define i64 @card.block_number() alwaysinline {{
  %short = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %number = zext i32 %short to i64
  ret i64 %number
}}

define i64 @card.thread_count() alwaysinline {{
  %short = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %count = zext i32 %short to i64
  ret i64 %count
}}

define i64 @card.first_thread() alwaysinline {{
  %short = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %thread = zext i32 %short to i64
  ret i64 %thread
}}

define i64 @card.end_of_threads() alwaysinline {{
  %thread = call i64 @card.first_thread()
  %end = add nuw nsw i64 %thread, 1
  ret i64 %end
}}

define i64 @card.next_thread() alwaysinline {{
  ret i64 1
}}

; This form of barrier holds even where a compiler has copied it into both arms of a branch.
define i64 @card.wait_for_all() alwaysinline convergent {{
  call void @llvm.nvvm.barrier.sync(i32 0)
  ret i64 0
}}

; Newton's method mends a rough reciprocal, and the quotient is then corrected by its remainder.
define float @card.quotient(float %top, float %bottom) alwaysinline {{
  %rough = call float @llvm.nvvm.rcp.approx.ftz.f(float %bottom)
  %minus = fneg float %bottom
  %error = call float @llvm.fma.f32(float %minus, float %rough, float 1.0)
  %reciprocal = call float @llvm.fma.f32(float %error, float %rough, float %rough)
  %first = fmul float %top, %reciprocal
  %remainder = call float @llvm.fma.f32(float %minus, float %first, float %top)
  %quotient = call float @llvm.fma.f32(float %remainder, float %reciprocal, float %first)
  ret float %quotient
}}

define ptr @card.shared() alwaysinline {{
  ret ptr addrspacecast (ptr addrspace(3) @shared_memory to ptr)
}}

define ptr @card.pointer(i64 %address) alwaysinline {{
  %global = inttoptr i64 %address to ptr addrspace(1)
  %pointer = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %pointer
}}

define ptr @card.scratch_of_thread() alwaysinline {{
  %thread = call i64 @card.first_thread()
  %slot = getelementptr ptr, ptr addrspacecast (ptr addrspace(3) @scratches to ptr), i64 %thread
  ret ptr %slot
}}
"""
_ENTRY = f"""
declare void @card.kernel(ptr, i64, i64)

define ptx_kernel void @{linking.ENTRY}(ptr %words, i64 %words_a_block, i64 %work) {{
  call void @card.kernel(ptr %words, i64 %words_a_block, i64 %work)
  ret void
}}

!nvvm.annotations = !{{!0, !1}}
!0 = !{{ptr @{linking.ENTRY}, !"maxntidx", i32 {MOST_THREADS}}}
!1 = !{{ptr @{linking.ENTRY}, !"minctasm", i32 {BLOCKS_AT_ONCE}}}
"""
_INSTRUCTIONS = """
abs assume bitreverse bswap ceil copysign ctlz ctpop cttz experimental fabs floor fma fshl fshr is
lifetime maximum maxnum memcpy memmove memset minimum minnum nearbyint nvvm ptrmask rint round
roundeven sadd scmp smax smin smul sqrt ssub trap trunc uadd ucmp umax umin umul usub
"""
"""LLVM's own functions that it can write for a card. For others it would end the process."""


def _machine() -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    target = binding.Target.from_triple("nvptx64-nvidia-cuda")
    return target.create_target_machine(cpu="sm_{}{}".format(*OLDEST), features="+ptx70", opt=3)


def _lacking(module: Any) -> list[str]:
    def is_known(name: str) -> bool:
        if name.startswith("llvm."):
            return name.split(".")[1] in _INSTRUCTIONS.split()
        return name == "shared_memory" or name.startswith("__nv")

    return [name for name in linking.undefined(module) if not is_known(name)]


@functools.lru_cache(16)
def sites_of_what_is_lacking(callback: str) -> tuple[int, ...]:
    """The sites in a user's code that need what no card has. A site that is not known is 0.

    `compiler/emitter.py` marks each call with its site.
    """
    texts = map(mathematics.redirected, [*linking.callback_texts(callback), _DEFINITIONS])
    lacking = set(_lacking(linking.linked(texts, _machine(), entry="card.callback")))
    if not lacking:
        return ()
    bodies = dict(re.findall(r'^define [^@]*@"?([^"(]+)"?\((.*?)^}', callback, re.M | re.S))
    sites = set()
    while True:  # From the inside outwards, as far as the lines of the user's.
        callers = set()
        for name, body in bodies.items():
            for line in body.splitlines():
                if lacking.intersection(re.findall(r'@"?([\w.$]+)', line)):
                    if site := re.search(r"!site\.([1-9]\d*)", line):
                        sites.add(int(site[1]))
                    else:
                        callers.add(name)
        if callers <= lacking:
            return tuple(sorted(sites)) or (0,)
        lacking |= callers


def _made(program: Program) -> str:
    texts = [*map(mathematics.redirected, linking.texts_of(program)), _DEFINITIONS, _ENTRY]
    needs_library = any(re.search(r"call [^@\n]*@__nv_", text) for text in texts)
    machine = _machine()
    module = linking.linked(texts, machine, mathematics.library() if needs_library else b"")
    assert not _lacking(module), _lacking(module)
    return str(machine.emit_assembly(module))


@functools.lru_cache(16)
def ptx_of(program: Program) -> str:
    def make() -> str:  # LLVM ends the process at whatever it cannot write.
        return in_another_process("Compiling for the GPU", functools.partial(_made, program))

    return kept(short_hash("\n".join(program).encode()), make)
