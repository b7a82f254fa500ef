"""Finding the learners, each of which has a folder here."""

import functools
import importlib
import pkgutil

import optreward.learners
from optreward.core.settings import declared_in
from optreward.engine.learner import Learner


@functools.cache
def learners() -> dict[str, type[Learner]]:
    """By name, with those that have a table first."""
    found: dict[str, type[Learner]] = {}
    for folder in pkgutil.iter_modules(optreward.learners.__path__, "optreward.learners."):
        if folder.ispkg:
            found |= declared_in(
                importlib.import_module(f"{folder.name}.settings"), Learner, "name"
            )
    return dict(sorted(found.items(), key=lambda item: (item[1].approximates, item[0])))
