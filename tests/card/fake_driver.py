"""Runs a command with a made-up NVIDIA driver, behind which is the simulated card.

    python -m tests.card.fake_driver FAULT COMMAND...

NVIDIA's own bindings call it, so this checks how we call those. It needs a C compiler.
"""

import ctypes
import subprocess
import sys
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from optreward.card import ptx
from optreward.card.interface import Launch
from optreward.card.simulator import NO_NUMBER, SimulatedCard
from optreward.cli import main
from optreward.numerics.kernels import aligned_zeros

SOURCE = """
void *(*look_up)(const char *);
int cuGetProcAddress_v2(const char *name, void **found, int version, long flags, int *status) {
    *found = look_up(name);
    return 0;
}
"""
INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 1, 2, 100
MAJOR, MINOR, MOST_SHARED = 75, 76, 97
DYNAMIC_SHARED = 8

fault = sys.argv.pop(1)
card = SimulatedCard()
functions = {}
programs = {}
loaded = []
allowed_shared = {}
memory = {}


def provides(*kinds):
    def provide(function):
        made = ctypes.CFUNCTYPE(c_int, *kinds)(lambda *given: function(*given) or 0)
        functions[function.__name__.encode()] = made

    return provide


def is_allocated(address, size):
    return any(at <= address <= at + len(held) - size for at, held in list(memory.items()))


@provides(c_uint)
def cuInit(flags):
    return NO_DEVICE if fault == "no-card" else 0


@provides(POINTER(c_int), c_int)
def cuDeviceGet(device, number):
    device[0] = number


@provides(c_void_p, c_int, c_int)
def cuDeviceGetName(name, size, device):
    ctypes.memmove(name, b"Fake\0", 5)


@provides(POINTER(c_int), c_int, c_int)
def cuDeviceGetAttribute(found, attribute, device):
    facts = {MAJOR: 6 if fault == "old" else 8, MINOR: 6, MOST_SHARED: 99 * 1024}
    found[0] = facts[attribute]


@provides(POINTER(c_void_p), c_int)
def cuDevicePrimaryCtxRetain(context, device):
    context[0] = 11


@provides(c_void_p)
def cuCtxSetCurrent(context):
    return int(context != 11)


@provides(POINTER(c_size_t), POINTER(c_size_t))
def cuMemGetInfo(free, total):
    free[0] = total[0] = 10**9


@provides(POINTER(c_void_p), c_char_p)
def cuModuleLoadData(module, text):
    loaded.append(programs[text.decode()])
    module[0] = len(loaded)


@provides(POINTER(c_void_p), c_void_p, c_char_p)
def cuModuleGetFunction(function, module, name):
    function[0] = module
    return int(f".entry {name.decode()}(" not in ptx_of(loaded[module - 1]))


@provides(c_void_p, c_int, c_int)
def cuFuncSetAttribute(function, attribute, value):
    allowed_shared[function] = value
    return int(attribute != DYNAMIC_SHARED or value > 98 * 1024)


@provides(POINTER(c_void_p), c_uint)
def cuStreamCreate(stream, flags):
    stream[0] = 22


@provides(c_void_p)
def cuStreamSynchronize(stream):
    return int(stream != 22)


@provides(c_void_p)
def cuStreamDestroy(stream):
    return int(stream != 22)


@provides(POINTER(c_uint64), c_size_t)
def cuMemAlloc(address, size):
    if fault == "full":
        return OUT_OF_MEMORY
    held = aligned_zeros(size, np.uint8)
    held[:] = NO_NUMBER
    address[0] = held.ctypes.data
    memory[held.ctypes.data] = held


@provides(c_uint64)
def cuMemFree(address):
    del memory[address]


@provides(c_uint64, c_void_p, c_size_t, c_void_p)
def cuMemcpyHtoDAsync(target, source, size, stream):
    if not is_allocated(target, size):
        return INVALID_VALUE
    ctypes.memmove(target, source, size)


@provides(c_void_p, c_uint64, c_size_t, c_void_p)
def cuMemcpyDtoHAsync(target, source, size, stream):
    if not is_allocated(source, size):
        return INVALID_VALUE
    ctypes.memmove(target, source, size)


@provides(c_uint64, ctypes.c_ubyte, c_size_t, c_void_p)
def cuMemsetD8Async(target, byte, size, stream):
    if not is_allocated(target, size):
        return INVALID_VALUE
    ctypes.memset(target, byte, size)


@provides(c_void_p, *[c_uint] * 7, c_void_p, POINTER(POINTER(ctypes.c_int64)), c_void_p)
def cuLaunchKernel(function, blocks, y, z, threads, high, deep, shared, stream, arguments, extra):
    if (y, z, high, deep, stream) != (1, 1, 1, 1, 22) or shared > allowed_shared[function]:
        return INVALID_VALUE
    words = (arguments[number][0] for number in range(3))
    card.run(Launch(loaded[function - 1], blocks, threads, shared, *words))


@ctypes.CFUNCTYPE(c_void_p, c_char_p)
def look_up(name):
    return ctypes.cast(functions[name], c_void_p).value if name in functions else None


def noting_its_program(program):
    programs[ptx_of(program)] = program
    return ptx_of(program)


ptx_of, ptx.ptx_of = ptx.ptx_of, noting_its_program
library = Path("libcuda.so.1").absolute()
compiler = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-xc", "-", "-o", library]
subprocess.run(compiler, input=SOURCE, text=True, check=True)
driver = ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
c_void_p.in_dll(driver, "look_up").value = ctypes.cast(look_up, c_void_p).value
try:
    main()
finally:
    assert not memory, "Some of the card's memory was not given back."
