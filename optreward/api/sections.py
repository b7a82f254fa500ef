"""Checking one section of a spec, with the mend for a key that belongs somewhere else."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import Field

from optreward.api.sources import SECTIONS
from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import Settings, plain
from optreward.domains import Domain
from optreward.domains.fitness import Fitness
from optreward.domains.lifetime import Lifetime
from optreward.ecology import learners as ecology_learners
from optreward.ecology.settings import Evolution
from optreward.learners.interface import learners
from optreward.rewards.settings import RewardSettings
from optreward.searches.interface import Method, methods

DEFAULT_LEARNER = "q-learning"

S = TypeVar("S", bound=Settings)


class Top(Settings):
    seed: int = Field(
        0, ge=0, le=2**63 - 1, description="Every random draw follows from this number."
    )


def _check_text(key: str, value: Any) -> None:
    """No name of a file holds these, and functions on paths raise all sorts for them."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_text(f"{key}.{name}" if isinstance(value, dict) else key, item)
    elif isinstance(value, str) and (odd := re.search("[\0\ud800-\udc7f\udd00-\udfff]", value)):
        raise InputError(
            f"{key} = {quote(value)} is not allowed: it holds {odd[0]!r}. Remove that."
        )


def check_sections(given: dict[str, Any]) -> None:
    for key, value in plain(given).items():
        _check_text(key, value)
        if key in SECTIONS and not isinstance(value, dict):
            raise InputError(
                f"{key} = {quote(value)} is not allowed: [{key}] is a section. Set one of its "
                "keys, which `optreward show PRESET` lists."
            )
        if key not in SECTIONS and key not in Top.model_fields:
            mend = _misplaced(key, "") or suggest(key, [*Top.model_fields, *SECTIONS])
            raise InputError(f"Unknown key {quote(key)}. {mend}")


def _misplaced(key: str, section: str) -> str:
    """The mend for a key that belongs to another section, or to another method."""
    users = [name for name, kind in methods().items() if key in kind.model_fields]
    if section == "search" and users:
        return f"It needs search.method = {' or '.join(map(repr, users))}."
    users = [name for name, kind in learners().items() if key in kind.model_fields]
    if section == "learner" and users:
        return f"It needs learner.name = {' or '.join(map(repr, users))}, in a tabular domain."
    users = [name for name, kind in ecology_learners.LEARNERS.items() if key in kind.model_fields]
    if section == "learner" and users:
        return f"It belongs to the ecology's learner.name = {users[0]!r}."
    learner = learners()[DEFAULT_LEARNER]
    kinds: list[type[Settings]] = [Top, Domain, Lifetime, Evolution, learner, RewardSettings]
    kinds += [Fitness, Method]
    places = [
        f"{home}.{key}".lstrip(".")
        for home, kind in zip(("", *SECTIONS), kinds, strict=True)
        if key in kind.model_fields and home != section
    ]
    if places == ["lifetime.steps", "evolution.steps"]:
        return "Did you mean 'lifetime.steps', or in the ecology 'evolution.steps'?"
    return f"Did you mean {places[0]!r}?" if places else ""


def parse(kind: type[S], section: str, given: dict[str, Any]) -> S:
    for key in given:
        if key not in kind.model_fields and (mend := _misplaced(key, section)):
            raise InputError(f"Unknown key '{section}.{key}'. {mend}")
    return kind.parse(section, given)


def choose(
    kinds: Mapping[str, type[S]], section: str, key: str, default: str, given: dict[str, Any]
) -> S:
    return parse(kind_named(kinds, section, key, given.get(key, default)), section, given)


def kind_named(kinds: Mapping[str, type[S]], section: str, key: str, name: Any) -> type[S]:
    if not isinstance(name, str) or name not in kinds:
        raise InputError(f"Unknown {section}.{key} {quote(name)}. {suggest(name, kinds)}")
    return kinds[name]
