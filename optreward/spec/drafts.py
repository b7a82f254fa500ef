"""A spec before a kind has checked it, and the checks that all kinds share."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field

from optreward.core.devices import CPU
from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import Settings, plain
from optreward.rewards.settings import RewardSettings
from optreward.spec.spec import Spec

S = TypeVar("S", bound=Settings)


class Top(Settings):
    """The keys at the top of a spec, outside any section."""

    seed: int = Field(0, ge=0, le=2**63 - 1, description="Every random draw follows from this.")
    device: Literal["cpu", "cuda"] = Field(
        "cpu", description='Where lifetimes are lived: "cpu", or "cuda" for an NVIDIA GPU.'
    )
    same_results: bool = Field(
        False, description="On resuming: my changes since the last attempt do not change results."
    )


@dataclass(frozen=True)
class Draft:
    title: str
    given: dict[str, Any]
    """As its source and the changes to it have it, with an entry for every known section."""
    by_term: Mapping[str, Any]
    """Changes to one term's values or bounds, such as `reward.values.fed_thirsty`."""
    home: Path
    misplaced: Callable[[str, str], str]
    """The mend for a section's key that belongs somewhere else, if it does."""
    written: Mapping[str, Any] = field(default_factory=dict)
    """What its source has, by dotted key, before any changes."""
    found: dict[str, Any] = field(default_factory=dict)
    """What kinds have loaded to tell whether it is theirs, so that a user's file runs once."""
    file: Path | None = None

    def check(self, sections: Collection[str]) -> None:
        for key, value in plain(self.given).items():
            _check_text(key, value)
            if key in sections and not isinstance(value, dict):
                raise InputError(
                    f"{key} = {quote(value)} is not allowed: [{key}] is a section. Set one of its "
                    "keys, which `optreward show PRESET` lists."
                )
            if key not in sections and key not in Top.model_fields:
                mend = self.misplaced("", key) or suggest(key, [*Top.model_fields, *sections])
                raise InputError(f"Unknown key {quote(key)}. {mend}")

    def parse(self, kind: type[S], section: str, defaults: Mapping[str, Any] = {}) -> S:
        given = {**defaults, **self.given[section]}
        for key in given:
            if key not in kind.model_fields and (mend := self.misplaced(section, key)):
                raise InputError(f"Unknown key '{section}.{key}'. {mend}")
        return kind.parse(section, given)

    def named(self, kinds: Mapping[str, type[S]], section: str, key: str, default: str) -> type[S]:
        """The one of `kinds` that a key such as `learner.name` names."""
        name = self.given[section].get(key, default)
        if not isinstance(name, str) or name not in kinds:
            raise InputError(f"Unknown {section}.{key} {quote(name)}. {suggest(name, kinds)}")
        return kinds[name]

    def reward(
        self, terms: Sequence[str], defaults: Mapping[str, Any] = {}, kind: Any = RewardSettings
    ) -> Any:
        """A change to one term's list leaves the other terms' as they were."""
        given = self.given["reward"]
        for key, value in self.by_term.items():
            _, table, term = key.split(".", 2)
            default = defaults.get(table, RewardSettings.model_fields[table].default)
            lists = given.get(table, default)
            if not isinstance(lists, dict):
                lists = dict.fromkeys(terms, lists)
            given[table] = {**lists, term: value}
        return self.parse(kind, "reward", defaults)

    def spec(self, title: str, **sections: Settings) -> Spec:
        """With these checked sections, and this title unless its source has one."""
        top = Top.parse("", {key: self.given[key] for key in Top.model_fields if key in self.given})
        unset = [
            f"{name}.{key}"
            for name, section in sections.items()
            for key, value in self.given[name].items()
            if str(value).lower() == "none" and getattr(section, str(key)) is None
        ]
        kept = top.model_copy(update={"same_results": False})
        if not getattr(sections.get("learner"), "differs_on_card", False):
            kept = kept.model_copy(update={"device": CPU})
        return Spec(
            title=self.title or title,
            sections={"": kept, **sections},
            home=self.home,
            unset=unset,
            file=self.file,
            same_results=top.same_results,
            device=top.device,
        )


def _check_text(key: str, value: Any) -> None:
    """Refuse characters that no file's name holds. Functions on paths raise all sorts for them."""
    if isinstance(value, dict):
        for name, item in value.items():
            _check_text(f"{key}.{name}", item)
    elif isinstance(value, list):
        for item in value:
            _check_text(key, item)
    elif isinstance(value, str) and (odd := re.search("[\0\ud800-\udc7f\udd00-\udfff]", value)):
        raise InputError(
            f"{key} = {quote(value)} is not allowed: it holds {odd[0]!r}. Remove that."
        )
