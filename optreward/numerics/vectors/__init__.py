"""Short vectors as values in Numba code.

A vector holds `WIDTH` numbers, one a lane. Python's arithmetic, bitwise and comparison
operators work lane by lane, and a scalar stands for itself in every lane.
Everything lowers to generic LLVM vectors without fast-math flags, so AVX2, AVX-512 and Arm
give the same bits. Arrays are contiguous and indexed flat. Nothing checks bounds.
A fused multiply-add rounds once, and so it too gives the same bits everywhere.
"""

from optreward.numerics.vectors.arithmetic import (
    cast,
    converted,
    copysign,
    floor,
    fma,
    magnitude,
    narrow,
    recast,
    rint,
    root,
    shifted_bits,
    split_exponent,
)
from optreward.numerics.vectors.gathers import (
    QUAD,
    gather,
    gather_rows,
    gather_spaced,
    increment,
    put_field,
    scatter,
    scatter_rows,
    take,
    take_field,
)
from optreward.numerics.vectors.lanes import (
    filled,
    lane,
    lanes_of,
    members,
    splat,
    total,
    totals,
    vector_of,
    where,
    zeros,
)
from optreward.numerics.vectors.memory import (
    SQUARE,
    element,
    load,
    load_like,
    prefetch,
    store,
    transpose,
    unsplit,
    word,
)
from optreward.numerics.vectors.vector_type import WIDTH, Vector, has_wide_registers

__all__ = [
    "QUAD",
    "SQUARE",
    "WIDTH",
    "Vector",
    "cast",
    "converted",
    "copysign",
    "element",
    "filled",
    "floor",
    "fma",
    "gather",
    "gather_rows",
    "gather_spaced",
    "has_wide_registers",
    "increment",
    "lane",
    "lanes_of",
    "load",
    "load_like",
    "magnitude",
    "members",
    "narrow",
    "prefetch",
    "put_field",
    "recast",
    "rint",
    "root",
    "scatter",
    "scatter_rows",
    "shifted_bits",
    "splat",
    "split_exponent",
    "store",
    "take",
    "take_field",
    "total",
    "totals",
    "transpose",
    "unsplit",
    "vector_of",
    "where",
    "word",
    "zeros",
]
