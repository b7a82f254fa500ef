"""Running a user's methods in Python, where a fault has a line and a name."""

import math
from numbers import Number
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core.errors import quote, suggest


class Fields:
    """A record whose fields are attributes, as they are in compiled code."""

    def __init__(self, what: str, record: NDArray[np.void]) -> None:
        vars(self).update(_what=what, _record=record)

    def _field(self, name: str) -> NDArray[Any]:
        what, record = vars(self).values()
        names = record.dtype.names
        if name not in names:
            mend = f"{suggest(name, names)} Or declare it." if names else "Declare it."
            raise AttributeError(f"there is no `{name}` in `{what}`. {mend}")
        return record[name]  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        field = self._field(name)
        return field.item() if field.ndim == 1 else field[0]

    def __setattr__(self, name: str, value: Any) -> None:
        field = self._field(name)
        if field.ndim == 1:
            if not isinstance(value, Number | np.bool_) or not math.isfinite(value):  # type: ignore[arg-type]
                raise ValueError(f"`{name}` is given {quote(value)}, which is no finite number")
            if field.dtype.kind != "f" and field.dtype.type(value) != value:
                raise ValueError(f"`{name}` cannot hold {value}. Declare it as a float")
        field[0] = value


class Numbered(int):
    """The number of an action or the like, which is never equal to its name."""

    __hash__ = int.__hash__
    _told: tuple[str, str]

    def __new__(cls, number: Any, name: str, meaning: str) -> Self:
        numbered = super().__new__(cls, number)
        numbered._told = name, meaning
        return numbered

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            name, meaning = self._told
            raise TypeError(
                f"`{name}` is compared with {quote(other)}, but it is a number: {meaning}"
            )
        return int(self) == other

    def __ne__(self, other: object) -> bool:
        if isinstance(other, str):
            return not self == other  # It raises.
        return int(self) != other


def flattened(method: str, seen: Any) -> list[float]:
    """The numbers that a method gave."""
    if isinstance(seen, tuple | list):
        return [number for item in seen for number in flattened(method, item)]
    if np.asarray(seen).dtype.kind not in "biuf":
        raise TypeError(
            f"{method} gave {quote(seen)}. It must give numbers, arrays or a tuple of them"
        )
    return np.ravel(seen).astype(float).tolist()  # type: ignore[no-any-return]
