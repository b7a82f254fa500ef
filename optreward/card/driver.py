"""The first card that this process can see, through NVIDIA's driver."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from optreward.card import linking, mathematics, ptx
from optreward.card.interface import Bytes, Launch
from optreward.card.kernels import Program
from optreward.core.devices import OR_THE_CPU, NoCardError
from optreward.core.errors import RunError

USABLE = 0.8  # of the memory that is free at the start
OWN_SHARED = 8 * ptx.MOST_THREADS  # bytes of a block's shared memory that `ptx.py` may keep


def _opened_driver() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError:
        raise NoCardError(
            "--device cuda needs NVIDIA's bindings. Install them with: "
            f"pip install 'optreward[cuda]'. {OR_THE_CPU}"
        ) from None
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise NoCardError(
            "--device cuda needs NVIDIA's driver, which this machine does not have. Run it where "
            f"nvidia-smi lists a GPU. {OR_THE_CPU}"
        ) from None
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        raise NoCardError(
            "--device cuda found no GPU. See that nvidia-smi lists one, that CUDA_VISIBLE_DEVICES "
            f"does not hide it, and that a cluster's job asked for one. {OR_THE_CPU}"
        )
    if status:
        raise NoCardError(
            f"NVIDIA's driver did not start ({status.name}). Try nvidia-smi. {OR_THE_CPU}"
        )
    return driver


class RealCard:
    is_simulated = False

    def __init__(self) -> None:
        self.driver = _opened_driver()
        mathematics.library()  # So that its lack is told now.
        self._device = self.call("cuDeviceGet", 0)
        self.name: str = self.call("cuDeviceGetName", 100, self._device).split(b"\0")[0].decode()
        capability = tuple(self._fact(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        if capability < ptx.OLDEST:
            raise NoCardError(
                "--device cuda needs a GPU of compute capability {}.{} or later, and {} has {}.{}. "
                "{}".format(*ptx.OLDEST, self.name, *capability, OR_THE_CPU)
            )
        self.shared_memory = self._fact("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - OWN_SHARED
        self._context = self.call("cuDevicePrimaryCtxRetain", self._device)
        self.call("cuCtxSetCurrent", self._context)
        free, _ = self.call("cuMemGetInfo")
        self.memory = int(USABLE * free)
        self._functions: dict[Program, Any] = {}
        self._loading = threading.Lock()

    def call(self, name: str, *arguments: Any) -> Any:
        """What a function of the driver gives, besides its status."""
        status, *results = getattr(self.driver, name)(*arguments)
        if status == self.driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise RunError(
                "The GPU has too little free memory. End other programs that use it, which "
                f"nvidia-smi lists, or use fewer --workers. {OR_THE_CPU}",
                resumes=True,
            )
        if status:
            raise RunError(f"The GPU failed: {name} gave {status.name}.", resumes=True)
        return results[0] if len(results) == 1 else results

    def _fact(self, name: str) -> int:
        attribute = getattr(self.driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self.call("cuDeviceGetAttribute", attribute, self._device))

    def function(self, program: Program) -> Any:
        with self._loading:
            if program not in self._functions:
                text = np.frombuffer(ptx.ptx_of(program).encode() + b"\0", np.uint8)
                module = self.call("cuModuleLoadData", text.ctypes.data)
                function = self.call("cuModuleGetFunction", module, linking.ENTRY.encode())
                attributes = self.driver.CUfunction_attribute
                most = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                self.call("cuFuncSetAttribute", function, most, self.shared_memory)
                self._functions[program] = function
        return self._functions[program]

    @contextmanager
    def stretch(self, size: int) -> Iterator["_Stretch"]:
        self.call("cuCtxSetCurrent", self._context)  # Each thread has its own current one.
        apart = self.driver.CUstream_flags.CU_STREAM_NON_BLOCKING
        stream = self.call("cuStreamCreate", int(apart))
        try:
            address = self.call("cuMemAlloc", size)
            try:
                yield _Stretch(self, int(address), stream)
            finally:
                self.driver.cuMemFree(address)  # After a failure, these two fail as well.
        finally:
            self.driver.cuStreamDestroy(stream)


class _Stretch:
    def __init__(self, card: RealCard, address: int, stream: Any) -> None:
        self._card = card
        self.address = address
        self._stream = stream

    def _do(self, name: str, *arguments: Any) -> None:
        self._card.call(name, *arguments)
        self._card.call("cuStreamSynchronize", self._stream)

    def put(self, start: int, content: Bytes) -> None:
        source = content.ctypes.data
        self._do("cuMemcpyHtoDAsync", self.address + start, source, len(content), self._stream)

    def clear(self, start: int, size: int) -> None:
        self._do("cuMemsetD8Async", self.address + start, 0, size, self._stream)

    def get(self, start: int, size: int) -> Bytes:
        content = np.empty(size, np.uint8)
        self._do("cuMemcpyDtoHAsync", content.ctypes.data, self.address + start, size, self._stream)
        return content

    def run(self, launch: Launch) -> None:
        values = launch.words, launch.words_a_block, launch.work
        arguments = values, (ctypes.c_int64,) * len(values)
        function = self._card.function(launch.program)
        sizes = launch.blocks, 1, 1, launch.threads, 1, 1, launch.shared_bytes
        self._do("cuLaunchKernel", function, *sizes, self._stream, arguments, 0)
