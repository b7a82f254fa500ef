"""Terms and learner settings that would never reach a trainer under the name that it reads."""

from collections.abc import Mapping, Sequence
from typing import Any

from optreward.core.errors import InputError, nearest
from optreward.core.settings import listed
from optreward.formulas.vocabulary import dotted_identifier
from optreward.kinds.trainer.ranges import ALIKE
from optreward.kinds.trainer.settings import Trainer
from optreward.rewards.formula_space import FORMULA
from optreward.rewards.space import Space
from optreward.spec.drafts import Draft
from optreward.trainers.placeholders import has_placeholder, told_names


def refuse_misspelt(draft: Draft, trainer: Trainer, space: Space) -> None:
    """A trainer may read any name. So only one that `--set` adds, beside a like one, is refused."""
    named = _told(trainer, space) | {"name"}
    _refuse_like("learner", draft.given["learner"], _written(draft, "learner"), named)
    terms = {**_written_terms(draft, "bounds"), **_written_terms(draft, "values")}
    terms |= dict.fromkeys(draft.written.get("trainer.baseline") or {})
    for table in ("bounds", "values"):
        added = dict.fromkeys(draft.given["reward"].get(table) or {})
        kept = {term: None for term in terms if term in space.terms}
        _refuse_like(f"reward.{table}", kept | added, kept, named)


def require_formula_placeholder(trainer: Trainer) -> None:
    if trainer.command and not has_placeholder(trainer.command, FORMULA):
        raise InputError(
            "trainer.command has no {formula}, so the trainer would never be told which formula "
            'to pay. Add it to an argument, as in "--reward={formula}". A Python program can hand '
            "that text to optreward.Rewarded."
        )


def refuse_same_spellings(terms: Sequence[str]) -> None:
    by_spelling: dict[str, str] = {}
    for term in terms:
        other = by_spelling.setdefault(dotted_identifier(term), term)
        if other != term:
            raise InputError(
                f"A formula would spell both the terms {other!r} and {term!r} as "
                f"{dotted_identifier(term)}. Rename one."
            )


def untold(draft: Draft, trainer: Trainer, space: Space) -> dict[str, Any]:
    """The value of each term and setting for which a command has no placeholder.

    Those may only describe what the command does anyway, so none of them may vary.
    """
    if not trainer.command:
        return {}
    told = _told(trainer, space)
    values: dict[str, list[Any]] = dict(space.choices)
    for group, listed_values, bounds in zip(space.groups, space.values, space.bounds, strict=True):
        terms = [space.terms[at] for at in group]
        if told.isdisjoint(terms):  # Of tied terms, any one passes their value on.
            values |= {term: [*map(float, listed_values), *map(float, bounds)] for term in terms}
    found = {}
    for name, tried in values.items():
        if name in told:
            continue
        if cause := _why_it_varies(name, tried, draft, trainer, space):
            raise InputError(
                f"trainer.command has no {{{name}}}, so the trainer would never be told {name}, "
                f'{cause}. Add it to an argument, as in "--{name}={{{name}}}", or remove it from '
                "the spec."
            )
        found[name] = tried[0]
    return found


def _told(trainer: Trainer, space: Space) -> set[str]:
    """The formula holds the values of all terms and constants."""
    told = told_names(trainer.command or (), space.terms, space.choices)
    is_hidden = FORMULA in space.terms or FORMULA in space.choices
    if FORMULA in told and not is_hidden:
        return told | set(space.terms)
    return told


def _why_it_varies(
    name: str, tried: list[Any], draft: Draft, trainer: Trainer, space: Space
) -> str:
    if any(value != tried[0] for value in tried):
        return "which is searched"
    if name in space.terms:
        in_baseline = tried[0] if trainer.baseline is None else trainer.baseline.get(name, 0)
        written = _written_terms(draft, "values").get(name, tried[0])
        is_changed = any(value != tried[0] for value in listed(written))
    else:
        given = draft.given["learner"][name]
        in_baseline = tried[0]
        if name in (trainer.baseline or {}):
            in_baseline = space.checked(name, (trainer.baseline or {})[name])
        is_changed = listed(_written(draft, "learner").get(name)) != listed(given)
    if in_baseline != tried[0]:
        return "in which trainer.baseline differs"
    return "which this run changes" if is_changed else ""


def _written(draft: Draft, section: str) -> dict[str, Any]:
    prefix = f"{section}."
    return {k.removeprefix(prefix): v for k, v in draft.written.items() if k.startswith(prefix)}


def _written_terms(draft: Draft, table: str) -> Mapping[str, Any]:
    terms = draft.written.get(f"reward.{table}")
    return terms if isinstance(terms, Mapping) else {}


def _refuse_like(
    section: str, given: Mapping[Any, Any], written: Mapping[Any, Any], named: set[str]
) -> None:
    """`named` are known to be meant as they are spelt. Tables are looked into."""
    spellings = {str(key).lower(): key for key in written}
    for key, value in given.items():
        if isinstance(value, Mapping) and isinstance(written.get(key), Mapping):
            _refuse_like(f"{section}.{key}", value, written[key], set())
        elif key not in written and key not in named:
            meant = spellings.get(nearest(str(key), spellings, ALIKE) or "")
            if meant in given:  # A table that was replaced whole has no such name beside it.
                raise InputError(
                    f"The spec has no {section}.{key}. Did you mean {section}.{meant}? If the "
                    f"trainer really reads {key}, add it to the spec itself."
                )
