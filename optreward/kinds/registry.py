"""Finding the kind that a spec belongs to."""

import functools
import importlib
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import optreward.kinds
from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import Settings, plain
from optreward.kinds.domain_names import OTHERS
from optreward.kinds.interface import Experiment, Kind
from optreward.kinds.search_defaults import suited
from optreward.rewards.settings import RewardSettings
from optreward.searches.interface import Method, methods
from optreward.spec import trust
from optreward.spec.drafts import Draft, Top
from optreward.spec.reader import Presets, Source, changed, dotted, read
from optreward.usercode.loader import IN_PYTHON

_SHARED: dict[str, type[Settings]] = {"reward": RewardSettings, "search": Method}


@functools.cache
def kinds() -> list[Kind]:
    entries = pkgutil.iter_modules(optreward.kinds.__path__, "optreward.kinds.")
    modules = (importlib.import_module(entry.name) for entry in entries)
    return [module.KIND for module in modules if hasattr(module, "KIND")][::-1]


def presets() -> Presets:
    return {name: preset for kind in kinds() for name, preset in kind.presets().items()}


def resolve(source: Source, settings: Mapping[str, Any] | None = None) -> Experiment:
    """Read a spec and apply `settings`, which map keys such as "learner.alpha" to values."""
    title, given, home = read(source, presets())
    home = trust.check(source, given, dotted(settings), home)
    written = plain(dotted(given))
    is_preset = isinstance(source, str) and source in presets()
    by_user = [*dotted(settings), *(() if is_preset else written)]
    by_term = changed(given, settings)
    sections = dict.fromkeys([*(name for kind in kinds() for name in kind.sections), *_SHARED])
    given = {name: {} for name in sections} | given
    file = Path(source).expanduser() if isinstance(source, str | Path) and not is_preset else None
    draft = Draft(title, given, by_term, home, _misplaced, written, file=file)
    draft.check(sections)
    for kind in kinds():
        if kind.claims(draft):
            known = [*kind.sections, *_SHARED]
            if foreign := [name for name in sections if draft.given[name] and name not in known]:
                listed = ", ".join(f"[{name}]" for name in known)
                mend = _misplaced(foreign[0], next(iter(draft.given[foreign[0]])))
                raise InputError(
                    f"This kind of spec has no [{foreign[0]}]. It has {listed}. {mend}".strip()
                )
            return suited(kind.resolve(draft), by_user)
    name = draft.given["domain"].get("name")
    mend = suggest(name, [*(each for kind in kinds() for each in kind.domains()), *OTHERS])
    if isinstance(name, str) and name.endswith(IN_PYTHON):
        given_as = name.removesuffix(IN_PYTHON)
        mend = (
            "No file holds that class, so pass it again from Python: "
            f"settings={{'domain.name': {given_as}}}."
        )
    if not isinstance(name, str):
        raise InputError(f"domain.name must name a domain. {mend}")
    raise InputError(f"Unknown domain.name {quote(name)}. {mend}")


def _misplaced(section: str, key: str) -> str:
    """The mend for a key that belongs to another section, method or learner."""
    variants: dict[str, tuple[str, Any]] = {"search": ("method", {"": methods()})}
    variants["learner"] = "name", {k: v for kind in kinds() for k, v in kind.learners.items()}
    chooser, groups = variants.get(section, ("", {}))
    needed = [
        f"{' or '.join(users)}{where}"
        for where, classes in groups.items()
        if (
            users := [
                repr(name) for name, settings in classes.items() if key in settings.model_fields
            ]
        )
    ]
    if needed:
        return f"It needs {section}.{chooser} = {'; or '.join(needed)}."
    homes: list[Any] = [("", Top), *(pair for kind in kinds() for pair in kind.sections.items())]
    places = {
        repr(f"{home}.{key}".lstrip(".")): None
        for home, settings in [*homes, *_SHARED.items()]
        if key in settings.model_fields and home != section
    }
    return f"Did you mean {' or '.join(places)}?" if places else ""
