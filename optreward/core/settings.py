"""Settings declared beside the code that uses them, and the messages for bad ones."""

import importlib
import pkgutil
from collections.abc import Mapping
from contextlib import suppress
from types import ModuleType
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from optreward.core.errors import InputError, quote, refuse_past, suggest

T = TypeVar("T")

MAX_DEPTH = 16
MAX_VALUE = 3e38
"""Learners compute in float32, which holds nothing much larger."""

Value = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE), AfterValidator(lambda x: x + 0.0)]
Share = Annotated[float, Field(ge=0, le=1)]


def listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def distinct(values: list[T]) -> list[T]:
    return list(dict.fromkeys(values))


Choices = Annotated[list[T], Field(min_length=1), BeforeValidator(listed), AfterValidator(distinct)]
"""One value, or a list of them to search. Repeats count once."""

_LIMITS = {
    "greater_than_equal": "it is below the lower limit of {ge:,}",
    "greater_than": "it must be above the lower limit of {gt:,}",
    "less_than": "it must be below the upper limit of {lt:,}",
    "less_than_equal": "it is past the upper limit of {le:,}",
}


def plain(value: Any, depth: int = 0) -> Any:
    """`value` with numpy's numbers, and any kind of sequence or mapping, as TOML would give it."""
    refuse_past(MAX_DEPTH, depth, "The nesting of a key or a value", "Use fewer dots or brackets.")
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if hasattr(value, "items"):  # A pandas Series too, unless its labels are only positions.
        table = {key: plain(item, depth + 1) for key, item in value.items()}
        if isinstance(value, Mapping) or any(isinstance(key, str) for key in table):
            return table
    elif not isinstance(value, list | tuple | range):
        return value
    return [plain(item, depth + 1) for item in value]


def _holds_bool(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_bool, value.values()))
    if isinstance(value, list):
        return any(map(_holds_bool, value))
    return isinstance(value, bool)


def _without_word_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_word_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_word_none, value))
    return None if isinstance(value, str) and value.lower() == "none" else value


class Settings(BaseModel):
    """One section of a spec. A field's `description` is its comment in `optreward show`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, info: ValidationInfo) -> Any:
        if _holds_bool(value) and "bool" not in str(cls.model_fields[info.field_name or ""]):
            raise ValueError("true and false are not values of this key")
        return value

    @field_validator("*", mode="wrap")
    @classmethod
    def _none_is_no_value(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        """TOML has no null, so the word stands for it wherever it is not a value itself."""
        try:
            return handler(value)
        except ValidationError:
            with suppress(ValidationError):
                return handler(_without_word_none(value))
            raise

    def as_json(self) -> dict[str, Any]:
        """With sets in order, since their own differs from one process to the next."""
        dump = self.model_dump(mode="json")
        sets = [key for key, value in self if isinstance(value, set | frozenset) and key in dump]
        return dump | {key: sorted(dump[key], key=repr) for key in sets}

    @classmethod
    def parse(cls, section: str, given: Mapping[str, Any]) -> Self:
        """Check one section, or raise an InputError that names the key, value and mend."""
        prefix = f"{section}." if section else ""
        for key in given:
            if key not in cls.model_fields:
                mend = suggest(key, cls.model_fields, prefix)
                raise InputError(f"Unknown key {f'{prefix}{key}'!r}. {mend}")
        try:
            return cls.model_validate(plain(given))
        except ValidationError as error:
            raise InputError(_explain(prefix, error.errors()[0])) from None


def _explain(prefix: str, error: Mapping[str, Any]) -> str:
    context = error.get("ctx", {})
    value = error["input"]
    if not error["loc"]:
        return str(context.get("error", error["msg"]))
    key = prefix + str(error["loc"][0])
    if error["type"] == "missing" and len(error["loc"]) == 1:
        return f"{key} is missing. Add it to the spec."
    if value != value:  # NaN
        reason = "it must be a finite number"
    elif error["type"] in _LIMITS:
        bounds = {
            name: int(x) if x % 1 == 0 and abs(x) < 1e19 else x for name, x in context.items()
        }
        reason = _LIMITS[error["type"]].format(**bounds)
    elif error["type"] == "list_type" and isinstance(error["loc"][-1], int):
        reason = "it should be a list of lists"
    elif error["type"] == "float_parsing" and "," in str(value):
        reason = "write a number with a point, or a list in brackets: [0.1, 0.3]"
    elif error["type"] == "too_short":
        reason = f"it needs at least {context['min_length']} value(s)"
    else:
        reason = str(context.get("error", error["msg"])).replace("Input should", "it should")
    return f"{key} = {quote(value)} is not allowed: {reason}."


S = TypeVar("S", bound=Settings)


def declared_in(module: ModuleType, base: type[S], key: str) -> dict[str, type[S]]:
    """The subclasses of `base` in a module, by the default of their field `key`."""
    found: dict[str, type[S]] = {}
    for item in vars(module).values():
        if isinstance(item, type) and issubclass(item, base):
            name = item.model_fields[key].default
            if isinstance(name, str) and name:
                found[name] = item
    return found


def discover(package: str, base: type[S], key: str) -> dict[str, type[S]]:
    """The subclasses of `base` in all the modules of a package, as `declared_in` gives them."""
    found: dict[str, type[S]] = {}
    for entry in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        found |= declared_in(importlib.import_module(entry.name), base, key)
    return found
