"""From a preset, a TOML file or a mapping, with overrides, to a checked spec."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.core.estimates import Estimates
from optreward.core.settings import Settings, plain
from optreward.domains import Domain, catalogue
from optreward.domains.lifetime import Lifetime
from optreward.learners.interface import Learner, learners
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import Space
from optreward.searches.interface import Method, methods

MAX_BYTES = 16_000_000
SECTIONS = ("domain", "lifetime", "learner", "reward", "search")
DEFAULT_LEARNER = "q-learning"
DEFAULT_METHOD = "exhaustive"
PRESET_METHOD = "race"

_RESERVED = {"candidate", "lifetime", "environment", "step", "fitness", "rank", *Estimates._fields}

Source = str | Path | Mapping[str, Any]
"""A preset's name, a TOML file, or what such a file would hold."""

S = TypeVar("S", bound=Settings)


class Top(Settings):
    seed: int = Field(0, ge=0, le=2**63 - 1, description="all randomness follows from this")


@dataclass(frozen=True)
class Spec:
    title: str
    top: Top
    domain: Domain
    lifetime: Lifetime
    learner: Learner
    reward: RewardSettings
    search: Method
    space: Space

    def sections(self) -> dict[str, Settings]:
        return {"": self.top, **{name: getattr(self, name) for name in SECTIONS}}

    def resolved(self) -> dict[str, Any]:
        """Every key with its value, in the shape of a spec file."""
        dumps = {name: each.model_dump(mode="json") for name, each in self.sections().items()}
        return {**dumps.pop(""), **dumps}


def presets() -> dict[str, tuple[str, dict[str, Any]]]:
    """Each preset's description and spec."""
    return {
        name: (
            preset.description,
            {"domain": {"name": domain, **preset.settings}, "search": {"method": PRESET_METHOD}},
        )
        for domain, kind in catalogue.built_in().items()
        for name, preset in kind.presets.items()
    }


def dotted(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """Settings by dotted key, also where a section was given as a mapping."""
    flat: dict[str, Any] = {}
    for key, value in (settings or {}).items():
        nested = key in SECTIONS and isinstance(value, Mapping)
        flat |= {f"{key}.{k}": v for k, v in value.items()} if nested else {str(key): value}
    return flat


def resolve(source: Source, settings: Mapping[str, Any] | None = None) -> Spec:
    """Read a spec and apply `settings`, which map keys such as "learner.alpha" to values."""
    title, given, home = _read(source)
    by_term = {}
    for key, value in dotted(settings).items():
        if key.startswith(("reward.values.", "reward.bounds.")):
            by_term[key] = value
        else:
            _assign(given, key, plain(value))
    _check_sections(given)

    name = given.get("domain", {}).get("name")
    if not isinstance(name, str):
        raise InputError(f"domain.name must name a domain. {suggest(name, catalogue.built_in())}")
    if file := catalogue.source_file(name):
        name = given["domain"]["name"] = f"{(home / file).resolve()}:{name.rpartition(':')[2]}"
    kind = catalogue.find(name)
    for part in kind.defaults.keys() - SECTIONS:
        mend = suggest(part, SECTIONS)
        raise InputError(f"{kind.__name__}.defaults has no section {quote(part)}. {mend}")
    merged = {part: {**kind.defaults.get(part, {}), **given.get(part, {})} for part in SECTIONS}
    domain = _parse(kind, "domain", merged["domain"])
    _check_names(domain)

    for key, value in by_term.items():  # One term's list leaves the other terms' as they were.
        _, table, term = key.split(".", 2)
        lists = merged["reward"].get(table, RewardSettings.model_fields[table].default)
        lists = lists if isinstance(lists, dict) else dict.fromkeys(domain.terms, lists)
        merged["reward"][table] = {**lists, term: value}

    learner = _choose(learners(), "learner", "name", DEFAULT_LEARNER, merged["learner"])
    reward = _parse(RewardSettings, "reward", merged["reward"])
    if clash := set(domain.terms) & learner.choices().keys():
        raise InputError(f"The term {clash.pop()!r} has the name of a learner setting. Rename it.")
    return Spec(
        title or name.rpartition(":")[2],
        Top.parse("", {key: given[key] for key in given if key not in SECTIONS}),
        domain,
        _parse(Lifetime, "lifetime", merged["lifetime"]),
        learner,
        reward,
        _choose(methods(), "search", "method", DEFAULT_METHOD, merged["search"]),
        Space(domain.terms, reward, learner.choices(), learner.words(), learner.scales),
    )


def _read(source: Source) -> tuple[str, dict[str, Any], Path]:
    """A spec's title, its content, and the folder at which its paths start."""
    if isinstance(source, Mapping):
        return "", plain(source), Path()
    if isinstance(source, str) and source in presets():
        return source, presets()[source][1], Path()
    if not isinstance(source, str | os.PathLike) or catalogue.source_file(str(source)):
        raise InputError(
            f"{quote(source)} is not a spec. A domain of your own lives in a file, which a spec "
            'names under [domain]: name = "my_file.py:Name".'
        )
    path = Path(source).expanduser()
    try:
        if not path.exists():
            raise InputError(
                f"{quote(str(source))} is neither a preset nor a file. {suggest(source, presets())}"
            )
        refuse_past(MAX_BYTES, path.stat().st_size, f"The bytes in {path}", "Is it a spec?")
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the spec {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return "" if path.stem == "spec" else path.stem, content, path.parent


def _assign(given: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        given = given.setdefault(parent, {})
        if not isinstance(given, dict):
            raise InputError(f"Cannot set {quote(key)}: {parent} is a value, not a section.")
    given[last] = value


def _check_sections(given: dict[str, Any]) -> None:
    for key, value in given.items():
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
    learner = learners()[DEFAULT_LEARNER]
    kinds: list[type[Settings]] = [Top, Domain, Lifetime, learner, RewardSettings, Method]
    homes = dict(zip(("", *SECTIONS), kinds, strict=True))
    places = [
        f"{home}.{key}".lstrip(".") for home, kind in homes.items() if key in kind.model_fields
    ]
    return f"Did you mean {places[0]!r}?" if places else ""


def _parse(kind: type[S], section: str, given: dict[str, Any]) -> S:
    for key in given:
        if key not in kind.model_fields and (mend := _misplaced(key, section)):
            raise InputError(f"Unknown key '{section}.{key}'. {mend}")
    return kind.parse(section, given)


def _check_names(domain: Domain) -> None:
    for declared in ("actions", "terms", "events", "fitness", "fitness_reward"):
        if not hasattr(domain, declared):
            raise InputError(f"Domain {type(domain).__name__} does not declare `{declared}`.")
    for declared in ("actions", "terms", "events"):
        names = getattr(domain, declared)
        ordered = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        if not ordered or not names or len(set(names)) < len(names):
            raise InputError(
                f"Domain {type(domain).__name__}: {declared} = {quote(names)} must be a list or "
                "tuple of different strings."
            )
    if clash := _RESERVED.intersection([*domain.terms, *domain.events]):
        raise InputError(
            f"Domain {type(domain).__name__} has a term or event {clash.pop()!r}, which is the "
            "name of a column in the results. Rename it."
        )


def _choose(
    kinds: Mapping[str, type[S]], section: str, key: str, default: str, given: dict[str, Any]
) -> S:
    name = given.get(key, default)
    if not isinstance(name, str) or name not in kinds:
        raise InputError(f"Unknown {section}.{key} {quote(name)}. {suggest(name, kinds)}")
    return _parse(kinds[name], section, given)
