"""The primitives of `arithmetic.py` for NumPy's arrays."""

from numpy import clip, cos, exp, fabs, floor, full_like, log, sin, sqrt, tanh, where

__all__ = [
    "clip",
    "cos",
    "exp",
    "fabs",
    "floor",
    "full_like",
    "log",
    "sin",
    "sqrt",
    "tanh",
    "where",
]
