"""The networks' settings that are more than a number: layers, schedules and normalisation."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from optreward.core.settings import Settings, Value

MAX_LAYERS = 8
MAX_UNITS = 2048

Layers = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_UNITS)], ...], Field(max_length=MAX_LAYERS)
]
ScheduleShape = Literal["constant", "linear"]

SCHEDULES = {key: f"{key}_schedule" for key in ("learning_rate", "clip_range", "clip_range_vf")}
"""The settings that may fall as life goes on, each with the key that says whether it does."""


def falls(settings: Mapping[str, Any]) -> dict[str, float]:
    """As `KEY_fall`, how far each setting with a linear schedule falls over a whole life."""
    return {
        f"{key}_fall": settings[key]
        for key, schedule in SCHEDULES.items()
        if key in settings and settings[schedule] == "linear"
    }


class SeparateLayers(Settings):
    """The actor's layers and the critic's. As in Stable-Baselines3, each has none by default."""

    pi: Layers = ()
    vf: Layers = ()


class Normalization(Settings):
    """The arguments of `VecNormalize`, whose `gamma` is the learner's."""

    norm_obs: bool = True
    norm_reward: bool = True
    clip_obs: Annotated[Value, Field(gt=0)] = 10.0
    clip_reward: Annotated[Value, Field(gt=0)] = 10.0
    epsilon: Annotated[Value, Field(gt=0)] = 1e-8


def normalization_of(choice: bool | dict[str, Any]) -> dict[str, Any]:
    """What one value of `normalize` stands for."""
    if isinstance(choice, dict):
        return choice
    return Normalization(norm_obs=choice, norm_reward=choice).as_json()


def _form(given: Any) -> str:
    return "table" if isinstance(given, dict | Settings) else "plain"


def _plain_or_table(plain: Any, table: type[Settings]) -> Any:
    """The type of a setting that may also be written as a table."""

    def with_known_keys(given: Any) -> Any:
        for key in given:
            if key not in table.model_fields:
                raise ValueError(f"it has no key {key!r}, only {', '.join(table.model_fields)}")
        return given

    as_table = Annotated[table, BeforeValidator(with_known_keys), Tag("table")]  # type: ignore[valid-type]
    return Annotated[Annotated[plain, Tag("plain")] | as_table, Discriminator(_form)]


Architecture: Any = _plain_or_table(Layers, SeparateLayers)
Normalize: Any = _plain_or_table(bool, Normalization)


def architectures(given: Any) -> Any:
    """One architecture, or a list of them to search, as a list."""
    if not isinstance(given, list) or not any(isinstance(item, list | dict) for item in given):
        return [given]
    if not all(isinstance(item, list | dict) for item in given):
        raise ValueError(
            "the networks share no layers, so write [64, 64], or { pi = [64], vf = [64, 64] }"
        )
    return given


def single_architectures(given: Any) -> Any:
    """The same for a learner with one network."""
    if any(isinstance(item, dict) for item in architectures(given)):
        raise ValueError("this learner has no actor and critic, so write one list: [64, 64]")
    return architectures(given)
