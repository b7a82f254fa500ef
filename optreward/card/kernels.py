"""From the function of a kernel to its intermediate form, which is kept between processes."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba import types

from optreward.card.parcels import ParcelType
from optreward.core.hashes import source_digest
from optreward.numerics import call_graph, text_cache
from optreward.numerics.kernels import inlined, layout_of
from optreward.numerics.linked_library import intermediate_form

_COMPILING = threading.Lock()


class Program(NamedTuple):
    """A kernel, and any function that it calls by address, each as `intermediate_form` gives it."""

    kernel: str
    callback: str = ""


class CardKernel:
    """A function of a parcel and a whole number, which says how long a launch is to work."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self._forms: dict[Any, str] = {}

    def program(self, named_tuple: Any, callback: str = "") -> Program:
        """For parcels of the types that this named tuple has."""
        layout = layout_of(named_tuple)
        with _COMPILING:
            if layout not in self._forms:
                kind = numba.typeof(named_tuple)
                signature = ParcelType(kind), types.int64
                self._forms[layout] = kept(
                    call_graph.digest(self.function, (kind,)),
                    lambda: intermediate_form(inlined(self.function), signature),
                )
        return Program(self._forms[layout], callback)


def kept(version: str, make: Callable[[], str]) -> str:
    """From the cache if it can be. `version` names all that the text needs, besides this folder."""
    return text_cache.kept(version + source_digest(Path(__file__).parent), make)
