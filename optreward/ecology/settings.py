"""The ecology's `[domain]` and `[evolution]` sections, as docs/reference/ecology.md describes."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    field_serializer,
    model_validator,
)

from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import Choices, Settings
from optreward.ecology.additions import Additions
from optreward.ecology.foods import MAX_FOODS, PLANT, PLANT_KEYS, Food
from optreward.ecology.keys import EVENT_TERMS, EVENTS, EcologyKeys, Steps, setting
from optreward.usercode.loader import name_of

MAX_REPLICATES = 100_000

DIRECTIONS = ("N", "S", "E", "W")
KINDS = ("wall", "tree", "plant", "corpse", "agent", "carnivore")
BODY = ("in_tree", "health_norm", "energy_norm")
BIRTH_ONLY = {"birth": 10.0}
RULES_HASH = "rules' hash"  # in a run's identity
PREFIXES = "action_", "cells_of_", "world_"  # of other columns
COLUMNS = (
    *("strategy", "replicate", "id", "parent", "mate", "born", "died", "generation", "lifespan"),
    *("offspring", "offspring_as_parent", "offspring_as_mate", "cause", "censored", "log"),
    *("step", "agents", "carnivores", "plants", "trees", "births"),
)
"""The columns that stand beside the genes in a table."""


class Strategy(NamedTuple):
    evolves: bool
    learns: bool
    thinks: bool


STRATEGIES = {
    "ERL": Strategy(evolves=True, learns=True, thinks=True),
    "E": Strategy(evolves=True, learns=False, thinks=True),
    "L": Strategy(evolves=False, learns=True, thinks=True),
    "F": Strategy(evolves=False, learns=False, thinks=True),
    "B": Strategy(evolves=False, learns=False, thinks=False),
}


def _strategy(given: Any) -> str:
    name = str(given).upper()
    if name not in STRATEGIES:
        raise ValueError('it should be one of ERL, E, L, F and B, or a list: ["ERL", "B"]')
    return name


class Evolution(Settings):
    strategies: Choices[Annotated[str, BeforeValidator(_strategy)]] = setting(
        ["ERL"], "ERL evolves and learns, E evolves, L learns, F does neither, B acts at random."
    )
    replicates: Annotated[int, Field(ge=1, le=MAX_REPLICATES)] = setting(
        8, "How many worlds to run for each strategy."
    )
    steps: Annotated[Steps, Field(ge=1)] = setting(10_000, "The most steps that a world runs for.")
    lineage: bool = setting(True, "Log a row for each agent.")
    action_genes: bool = setting(False, "Log the action network's genes too.")
    series_every: Annotated[Steps, Field(ge=1)] = setting(
        10, "The steps between rows of the time series."
    )
    frames: Steps = setting(0, "How many pictures of each world to keep for a replay.")
    frames_from: Steps = setting(0, "The step of the first picture.")
    frames_every: Annotated[Steps, Field(ge=1)] = setting(1, "The steps between pictures.")


def _check_word(food: str, word: str, taken: tuple[str, ...]) -> None:
    if not re.fullmatch(r"[^\W\d]\w*", word) or (word in taken and word != PLANT):
        raise ValueError(
            f"domain.foods.{food}: {quote(word)} cannot name a food or a look. Use one word, "
            "such as berry, that names nothing else in the world."
        )


def _with_plant_in_domain(domain: Mapping[str, Any]) -> dict[str, Any]:
    """Move those of the plant's keys that `[domain]` has too up to there."""
    moved = dict(domain)
    plant = dict(domain["foods"][PLANT])
    for key, domain_key in PLANT_KEYS.items():
        if key in plant:
            value = plant.pop(key)
            if moved.setdefault(domain_key, value) != value:
                raise InputError(
                    f"domain.foods.plant.{key} and domain.{domain_key} differ. Set one."
                )
    moved["foods"] = domain["foods"] | {PLANT: plant}
    return moved


class Ecology(EcologyKeys):
    """The ecology's settings, with what follows from them."""

    actions: ClassVar[tuple[str, ...]] = DIRECTIONS
    events: ClassVar[tuple[str, ...]] = ("survival", "births", "agent_steps")
    fitness_reward: ClassVar[dict[str, float]] = BIRTH_ONLY

    _added: Additions = PrivateAttr(Additions())

    @classmethod
    def parse(cls, section: str, given: Mapping[str, Any]) -> Self:
        """Each food is checked on its own, so that a message names it and its key."""
        foods = given.get("foods", {})
        if not isinstance(foods, dict) or not all(isinstance(f, dict) for f in foods.values()):
            raise InputError(
                f"{section}.foods = {quote(foods)} is not allowed: it should have a table for "
                "each food, as in {poison = {harm = 5}}."
            )
        for name, food in foods.items():
            Food.parse(f"{section}.foods.{name}", food)
        if PLANT in foods:
            given = _with_plant_in_domain(given)
        return super().parse(section, given)

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self:
        """The settings in a run's record, for which the file of its rules is not needed."""
        ecology = cls.parse("domain", record["spec"]["domain"])
        added = record.get("additions")
        return ecology.adding(Additions.from_json(added)) if added else ecology

    def adding(self, added: Additions, **changes: Any) -> Self:
        ecology = self.model_copy(update=changes)
        ecology._added = added
        try:
            ecology._check_names()
        except ValueError as error:
            raise InputError(str(error)) from None
        return ecology

    @field_serializer("rules")
    def _rules_by_name(self, rules: Any) -> str | None:
        return None if rules is None else name_of(rules)

    @field_serializer("foods")
    def _foods_in_full(self, _: Any) -> dict[str, Any]:
        """Each food's keys, but for those of the plant that `[domain]` has."""
        return {
            name: food.model_dump(exclude=set(PLANT_KEYS) if name == PLANT else None)
            for name, food in self.all_foods.items()
            if name in self.foods
        }

    @property
    def added(self) -> Additions:
        return self._added

    @property
    def all_foods(self) -> dict[str, Food]:
        """The plant first, and each with its look."""
        foods = {}
        for name, food in ({PLANT: Food.model_construct()} | self.foods).items():
            changes = {"look": food.look or name}
            if name == PLANT:
                changes |= {key: getattr(self, same) for key, same in PLANT_KEYS.items()}
            foods[name] = food.model_copy(update=changes)
        return foods

    @property
    def looks(self) -> list[str]:
        """The foods' looks, but for the plant's usual one, whose channels every world has."""
        looks = dict.fromkeys(food.look for food in self.all_foods.values())
        return [look for look in looks if look != PLANT]

    @property
    def vision(self) -> list[str]:
        kinds = [f"_{kind}" for kind in KINDS] if self.typed_vision else [""]
        return [f"visual_{direction}{kind}" for direction in DIRECTIONS for kind in kinds]

    @property
    def extra_channels(self) -> list[str]:
        """The channels of the foods' looks, and then those of a user's rules."""
        sights = [f"visual_{direction}_{look}" for look in self.looks for direction in DIRECTIONS]
        return [*sights, *self.added.channels]

    @property
    def channels(self) -> list[str]:
        alarm = ["alarm_signal"] if self.alarm_calls else []
        return [*self.vision, *BODY, *alarm, *self.extra_channels]

    @property
    def extra_genes(self) -> list[str]:
        """The evolved rewards, and then the genes of a user's rules."""
        return [*(f"{event}_reward" for event in self.evolved_rewards), *self.added.genes]

    @property
    def payable(self) -> list[str]:
        """The events for which an agent can be rewarded."""
        return [*EVENTS, *self.all_foods, *self.added.events]

    @property
    def fixed_rewards(self) -> dict[str, float]:
        return {term: getattr(self, f"{term}_reward") for term in EVENT_TERMS} | self.event_rewards

    @property
    def event_terms(self) -> list[str]:
        """The events whose rewards a search can choose."""
        named = {*self.fixed_rewards, *self.evolved_rewards}
        return [event for event in self.payable if event in named]

    @property
    def terms(self) -> list[str]:
        return [*self.channels, *self.event_terms]

    def rewarded(self, reward: Mapping[str, float]) -> Self:
        """The same with these values of the terms. Founders start with any that can evolve."""
        founders = {
            gene: value for gene, value in self.given_weights.items() if gene in self.added.genes
        }
        founders |= {channel: reward[channel] for channel in self.channels}
        founders |= {f"{event}_reward": reward[event] for event in self.evolved_rewards}
        event_rewards: dict[str, float] = {}
        changes: dict[str, Any] = {"founder_weights": founders, "event_rewards": event_rewards}
        for event in self.event_terms:
            fixed = 0 if event in self.evolved_rewards else reward[event]
            if event in EVENT_TERMS:
                changes[f"{event}_reward"] = fixed
            else:
                event_rewards[event] = fixed
        return self.model_copy(update=changes)

    @property
    def inner_walls(self) -> int:
        return round(self.walls * (self.width - 2) * (self.height - 2))

    @property
    def open_cells(self) -> int:
        return (self.width - 2) * (self.height - 2) - self.inner_walls

    @property
    def given_weights(self) -> dict[str, float]:
        if isinstance(self.founder_weights, list):
            return dict(zip(self.channels, self.founder_weights, strict=True))
        return self.founder_weights or {}

    @model_validator(mode="after")
    def _possible(self) -> Self:
        self._check_foods()
        foods = sum(food.start for food in self.all_foods.values())
        things = foods + self.trees + self.agents + self.carnivores
        if things > self.open_cells:
            raise ValueError(
                f"domain.agents, carnivores, plants and trees ({self.agents:,}, "
                f"{self.carnivores:,}, {foods:,} and {self.trees:,}) add up to {things:,}, "
                f"past the limit of {self.open_cells:,} cells without wall. Start with fewer, "
                "or raise domain.width and domain.height."
            )
        for species in ("agent", "carnivore"):
            self._at_most(f"{species}s", f"{species}_limit")
            self._at_most(f"{species}_birth_energy", f"{species}_most_energy")
            self._at_most(f"{species}_birth_cost", f"{species}_breeds_at")
        if self.alarm_calls:
            self._at_most("carnivore_sight", "alarm_fade")
        if self.founders_apart and self.founders_from is None:
            raise ValueError("domain.founders_apart = true needs domain.founders_from.")
        if self.rules is None:
            if self.rule_settings:
                raise ValueError("domain.rule_settings needs domain.rules.")
            self._check_names()
        return self

    def _at_most(self, key: str, limit: str) -> None:
        value = getattr(self, key)
        most = getattr(self, limit)
        if value > most:
            raise ValueError(
                f"domain.{key} = {value:,.10g} is past the limit of domain.{limit} = "
                f"{most:,.10g}. Lower the first, or raise the second."
            )

    def _check_foods(self) -> None:
        foods = self.all_foods
        if len(foods) > MAX_FOODS:
            raise ValueError(
                f"domain.foods: {len(foods)} foods with the plant are past the limit of "
                f"{MAX_FOODS}. Keep fewer."
            )
        for name, food in foods.items():
            _check_word(name, name, taken=(*KINDS, "starved", "rule"))
            _check_word(name, food.look, taken=KINDS)

    def _check_names(self) -> None:
        """The checks that have to wait until it is known what a user's rules add."""
        self._check_events()
        self._check_that_names_differ()
        self._check_founder_weights()

    def _check_events(self) -> None:
        for key in ("evolved_rewards", "event_rewards"):
            for name in getattr(self, key):
                if name not in self.payable:
                    mend = suggest(name, self.payable)
                    if self.rules is None:
                        mend += " This world has no domain.rules."
                    raise ValueError(f"domain.{key}: unknown event {quote(name)}. {mend}")
        for name in self.event_rewards:
            if name in EVENT_TERMS:
                raise ValueError(f"domain.event_rewards: give {name!r} as domain.{name}_reward.")

    def _check_that_names_differ(self) -> None:
        genes = [*self.channels, "bias", "call", *self.added.genes]
        genes += [f"{event}_reward" for event in self.payable]
        for names in ([*self.channels, *self.payable], [*COLUMNS, *genes], self.evolved_rewards):
            for name, count in Counter(names).items():
                if count > 1 or name.startswith(PREFIXES) or name.endswith("_from_mate"):
                    raise ValueError(
                        f"The name {name!r} is taken. Each food, event, channel and gene needs its "
                        "own, and each event is listed once in domain.evolved_rewards."
                    )

    def _check_founder_weights(self) -> None:
        given = self.founder_weights
        channels = self.channels
        if isinstance(given, list) and len(given) != len(channels):
            raise ValueError(
                f"domain.founder_weights has {len(given)} values, but there are {len(channels)} "
                f"channels: {', '.join(channels)}."
            )
        known = [*channels, *self.extra_genes]
        for name in self.given_weights:
            if name not in known:
                mend = suggest(name, known)
                raise ValueError(f"domain.founder_weights: unknown channel {quote(name)}. {mend}")
