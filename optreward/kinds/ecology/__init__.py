"""The ecology as a kind of problem: a candidate is the founders' reward, and a lifetime a world."""

from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.ecology.learners import LEARNERS
from optreward.ecology.settings import Ecology, Evolution
from optreward.estimation.settings import FitnessSettings
from optreward.kinds.ecology import defaults, rules
from optreward.kinds.ecology.experiment import EcologyExperiment
from optreward.kinds.interface import Kind, method_of
from optreward.kinds.learner_specs import wants_formulas
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import Space
from optreward.spec.drafts import Draft

NAME = "ecology"

_NOT_HERE = (
    "cannot be used in the ecology, where a reward is a list of weights in a genome. Remove it. "
    "Rules of your own can count any event for a genome to pay."
)


def _locate_files(domain: dict[str, Any], home: Path) -> None:
    """Make the section's paths absolute, in place."""
    earlier = domain.get("founders_from")
    if isinstance(earlier, str | Path):
        domain["founders_from"] = str((home / Path(earlier).expanduser()).resolve())
    if "rules" in domain:
        domain["rules"] = rules.located(domain["rules"], home)
        if domain["rules"] is None:  # such as the control in a sweep of rules
            domain.pop("rule_settings", None)


def _resolve(draft: Draft) -> EcologyExperiment:
    given = draft.given
    _locate_files(given["domain"], draft.home)
    rules.refuse_misplaced(given["domain"])
    ecology, compiled_rules = rules.with_rules(draft.parse(Ecology, "domain"))
    learner = draft.parse(draft.named(LEARNERS, "learner", "name", "q-learning"), "learner")
    evolution = draft.parse(Evolution, "evolution")
    for key in ("paid_on", "machines", "features", "delayed"):
        if given["reward"].get(key) not in (None, RewardSettings.model_fields[key].default):
            raise InputError(f"reward.{key} {_NOT_HERE}")
    search = method_of(draft, defaults.EFFORT)
    if search.needs_machines or search.needs_formulas:
        raise InputError(f"search.method = {search.method!r} {_NOT_HERE}")
    if wants_formulas(draft):
        raise InputError(f"A formula {_NOT_HERE}")
    reward = draft.reward(ecology.terms, defaults.reward(ecology, "values" in given["reward"]))
    sections = {"evolution": evolution, "learner": learner, "reward": reward, "search": search}
    spec = draft.spec(
        NAME, domain=ecology, **sections, fitness=draft.parse(FitnessSettings, "fitness")
    )
    return EcologyExperiment(spec, Space(ecology.terms, reward, learner), compiled_rules)


KIND = Kind(
    sections={
        "domain": Ecology,
        "evolution": Evolution,
        "learner": LEARNERS["q-learning"],
        "fitness": FitnessSettings,
    },
    claims=lambda draft: draft.given["domain"].get("name") == NAME,
    resolve=_resolve,
    domains=lambda: [NAME],
    presets=lambda: {
        NAME: (defaults.ABOUT, {"domain": {"name": NAME}, "search": {**defaults.RACE}})
    },
    learners={", in the ecology": LEARNERS},
)
