"""NumPy's `//` for floats. `1 // 0.1` is 9, where Numba's loops take the floor of `1 / 0.1`."""

from typing import Any

import numpy as np
from numba.cpython.numbers import real_divmod


def _divided(context: Any, builder: Any, number: Any, divisor: Any) -> list[Any]:
    quotient, remainder = real_divmod(context, builder, number, divisor)
    is_by_zero = builder.fcmp_ordered("==", divisor, divisor.type(0))
    return [builder.select(is_by_zero, builder.fdiv(number, divisor), quotient), remainder]


def _floor_divide(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    return _divided(context, builder, *given)[0]


def _divmod(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    return context.make_tuple(builder, signature.return_type, _divided(context, builder, *given))


LOOPS: dict[np.ufunc, dict[str, Any]] = {
    np.floor_divide: {"ff->f": _floor_divide, "dd->d": _floor_divide},
    np.divmod: {"ff->ff": _divmod, "dd->dd": _divmod},
}
