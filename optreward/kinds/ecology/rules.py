"""Finding the rules that `domain.rules` names."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, nearest, quote, suggest
from optreward.ecology.rules.compiled_rules import CompiledRules
from optreward.ecology.rules.interface import Rules
from optreward.ecology.settings import Ecology
from optreward.usercode import loader

KEY = "domain.rules"


def located(given: Any, home: Path) -> Any:
    """`domain.rules` with an absolute path. Having no rules may be written as "none"."""
    if not isinstance(given, str | Path):
        return given
    if str(given).endswith(".py"):
        return str((home / Path(given).expanduser()).resolve())
    return None if str(given).lower() == "none" else loader.located(str(given), home)


def refuse_misplaced(domain: Mapping[str, Any]) -> None:
    """Refuse a setting of the rules that is given as if it were one of the ecology."""
    unknown = [key for key in domain if key not in Ecology.model_fields]
    if unknown and isinstance(domain.get("rules"), str | type):
        kind, _ = _found(domain["rules"])
        for key in unknown:
            if key in kind.model_fields:
                raise InputError(
                    f"{key} is a setting of the rules. Write domain.rule_settings.{key}."
                )


def with_rules(ecology: Ecology) -> tuple[Ecology, CompiledRules | None]:
    """The ecology with what its rules add, and with all their settings."""
    if ecology.rules is None:
        return ecology, None
    kind, neighbours = _found(ecology.rules)
    with loader.importable(neighbours):
        rules = kind.parse("domain.rule_settings", ecology.rule_settings)
        compiled = CompiledRules(rules)
    return ecology.adding(compiled.additions, rule_settings=rules.as_json()), compiled


def _are_rules(item: Any) -> bool:
    return isinstance(item, type) and issubclass(item, Rules) and item is not Rules


def _defined(neighbours: loader.Neighbours, file: Path) -> dict[str, Any]:
    """Pydantic takes a misspelt declaration for a setting that lacks its type."""
    try:
        return neighbours.run(KEY, file)
    except InputError as error:
        found = re.search(r"non-annotated attribute was detected: `(\w+) =", str(error))
        guess = nearest(found[1], Rules.__class_vars__, 0.75) if found else None
        if found and guess:
            raise InputError(
                f"{KEY}: {file} declares {found[1]!r}. Did you mean {guess!r}?"
            ) from None
        raise


def _found(given: Any) -> tuple[type[Rules], loader.Neighbours | None]:
    if _are_rules(given):
        return given, None
    if isinstance(given, str) and given.endswith(loader.IN_PYTHON):
        raise InputError(
            f"No file holds the class of {KEY}, so pass it again from Python: "
            f"settings={{{KEY!r}: {given.removesuffix(loader.IN_PYTHON)}}}."
        )
    named = f"{given}:" if str(given).endswith(".py") else str(given)
    file = loader.source_file(named) if isinstance(given, str) else None
    if file is None:
        raise InputError(
            f"{KEY} = {quote(given)} is not allowed: it should be a file, as in my_rules.py or "
            "my_rules.py:Name, or in Python a subclass of optreward.Rules."
        )
    neighbours = loader.Neighbours(file.parent)
    wanted = named.rpartition(":")[2]
    classes = {key: item for key, item in _defined(neighbours, file).items() if _are_rules(item)}
    if not classes:
        raise InputError(f"{KEY}: {file} has no rules. Subclass optreward.Rules in it.")
    if wanted and wanted not in classes:
        raise InputError(f"{KEY}: {file} has no rules {quote(wanted)}. {suggest(wanted, classes)}")
    bases = {base for kind in classes.values() for base in kind.__mro__[1:]}
    names = [wanted] if wanted else [key for key, kind in classes.items() if kind not in bases]
    if len(names) > 1:
        raise InputError(
            f"{KEY}: {file} has the rules {', '.join(names)}. Name one, as in "
            f"{file.name}:{names[0]}."
        )
    return classes[names[0]], neighbours
