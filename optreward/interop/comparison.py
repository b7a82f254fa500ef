"""Whether two objects hold the same state, all the way down."""

import pickle
import sys
import warnings
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np
from gymnasium.wrappers import PassiveEnvChecker


def hold_the_same(first: Any, second: Any) -> bool:
    """False also where some of their state cannot be seen, as in a Box2D world."""
    pairs = [(first, second)]
    seen = {}  # It keeps its pairs alive, so that no id is used again.
    with warnings.catch_warnings(action="ignore"):
        while pairs:
            left, right = pairs.pop()
            if left is right or (id(left), id(right)) in seen:
                continue
            seen[id(left), id(right)] = left, right
            if type(left) is not type(right):
                return False
            if type(left) in (bool, int, float, complex, str, bytes):
                if pickle.dumps(left) != pickle.dumps(right):  # So NaN is NaN, and -0.0 is not 0.0.
                    return False
                continue
            try:
                pairs += zip(_parts(left), _parts(right), strict=True)
            except Exception:
                return False
    return True


def _parts(item: Any) -> list[Any]:
    """What an item is made of. It raises an exception if the item does not show that."""
    if type(item) in (list, tuple):
        return list(item)
    if type(item) is dict:
        return [*item, *item.values()]
    if type(item) is np.ndarray and not item.dtype.hasobject:
        return [item.dtype, item.shape, item.tobytes()]
    if isinstance(item, FunctionType):
        return [item.__code__, item.__defaults__, item.__kwdefaults__, item.__closure__, vars(item)]
    if isinstance(item, MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, CellType):
        return [item.cell_contents]
    if type(item) is PassiveEnvChecker:  # What it notes of its first steps changes no episode.
        return [item.env]
    mujoco = sys.modules.get("mujoco")
    if mujoco and type(item) is mujoco.MjData:
        # Its pickle also holds timings. This is all that MuJoCo's next step depends on.
        wanted = mujoco.mjtState.mjSTATE_INTEGRATION
        state = np.empty(mujoco.mj_stateSize(item.model, wanted))
        mujoco.mj_getState(item.model, item, state, wanted)
        return [state]
    reduced = item.__reduce_ex__(4)
    if isinstance(reduced, str):
        raise TypeError("It pickles by its name alone.")
    contents = [list(items or ()) for items in reduced[3:5]]
    # A pickle alone may leave state out, as that of a MuJoCo or Box2D environment does.
    return [*reduced[:3], *contents, object.__getstate__(item)]
