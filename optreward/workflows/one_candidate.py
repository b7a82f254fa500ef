"""One candidate, named by a spec and a reward, or by a run and a finalist."""

from collections.abc import Container, Hashable, Mapping
from numbers import Integral
from typing import Any

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, suggest
from optreward.kinds.interface import CONFIRM
from optreward.kinds.learner_experiment import LearnerExperiment
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit
from optreward.runs import StoredRun
from optreward.searches.interface import MAX_LIFETIMES
from optreward.spec.reader import Source, dotted
from optreward.spec.trust import StoredSpec
from optreward.workflows.given import EVALUATE, gather
from optreward.workflows.unchanged import (
    check_same_domain,
    check_same_lifetime,
    may_have_another_simulator,
)

MACHINE_KEYS = ("domain.tasks", "reward.machines")
CODE_KEYS = ("domain.name", "domain.terms", "domain.rules")
"""Those that name the code of a run that is lived again, and so change nothing in it."""

_INSTEAD = {
    "trainer": "A trainer's agents live in your own code, which can save their steps and policies "
    "in `life.folder`. Its run has `trainings` and `curves`.",
    "evolution": "The ecology has `replay` and `Lineage`.",
}
"""By the section of a spec that marks its kind."""


def one_candidate(
    source: Source | StoredRun,
    reward: Any,
    settings: Mapping[str, Any] | None,
    relived: bool,
    lifetime: int = 0,
) -> tuple[Any, Floats, str]:
    """A `Retold` experiment, the candidate, and the purpose of its lifetimes.

    If the one of that number is to be `relived`, it must still give what it gave.
    """
    changes = dotted(settings)
    if not isinstance(source, StoredRun):
        experiment, candidate = _only_candidate(_retold(source, changes), reward, changes)
        return experiment, candidate, EVALUATE

    name = key_of(source, reward)
    spec, values = _stored(source, reward, changes)
    experiment = _retold(spec, changes)
    unpaid = dict.fromkeys(experiment.reward.features, 0.0)
    experiment, candidate = _only_candidate(experiment, unpaid | values, changes)
    purpose = CONFIRM if "best" in source.summary else EVALUATE
    if changes.keys() <= set(CODE_KEYS):
        check_same_domain(source, experiment)
        if relived or may_have_another_simulator(source, experiment):
            unit = Unit(candidate[None], purpose, range(lifetime, lifetime + 1))
            check_same_lifetime(source, name, experiment, unit)
    return experiment, candidate, purpose


def _not_retold(sections: Container[str]) -> InputError:
    instead = [advice for section, advice in _INSTEAD.items() if section in sections]
    return InputError(" ".join(["This is for tabular domains and simulators.", *instead]))


def _retold(spec: Source, changes: Mapping[str, Any]) -> LearnerExperiment:
    experiment = resolve(spec, changes)
    if not isinstance(experiment, LearnerExperiment):
        raise _not_retold(experiment.spec.sections)
    return experiment


def _only_candidate(
    experiment: LearnerExperiment, reward: Any, changes: Mapping[str, Any]
) -> tuple[LearnerExperiment, Floats]:
    gathered, candidates, _ = gather(experiment, reward, changes)
    assert isinstance(gathered, LearnerExperiment)
    gathered.check()
    if len(candidates) > 1:
        raise InputError(
            f"That is {len(candidates):,} candidates. Give one reward, and one value for each "
            "learner setting."
        )
    return gathered, candidates[0]


def _known(run: StoredRun) -> dict[Any, Any]:
    if not run.has("finalists"):
        raise InputError(f"{run.folder} is neither a search nor an evaluation.")
    known: dict[Any, Any] = dict(enumerate(run.summary.get("candidates", ())))
    return known or {key: run.summary[key] for key in run.finalists.index}


def key_of(run: StoredRun, name: Any) -> Any:
    """That of a run's candidate, by default its first.

    It may also be given by its own name, by its number as text, as "best", or as the run's summary
    has it.
    """
    known = _known(run)
    names = {str(key): key for key in known}
    names |= {
        candidate["name"]: key for key, candidate in reversed(known.items()) if "name" in candidate
    }
    if name is None:
        return next(iter(known))
    if isinstance(name, str) and name in names:
        return names[name]
    if isinstance(name, str) and name == "best":
        name = run.best
    if isinstance(name, Mapping):
        for key, candidate in known.items():
            if candidate == name:
                return key
    if not isinstance(name, Hashable) or name not in known:
        words = [word for word in dict.fromkeys(["best", *names]) if not word.isdigit()]
        mend = [suggest(name, words[:50])]
        if 0 in known:
            mend.append(f"They are 0 to {len(known) - 1}.")
        raise InputError(f"This run has no candidate {quote(name)}. {' '.join(mend)}")
    return name


def _stored(run: StoredRun, name: Any, changes: Mapping[str, Any]) -> tuple[StoredSpec, Any]:
    """The spec in which one of a run's candidates has its terms, and its values."""
    known = _known(run)
    name = key_of(run, name)
    if name == "best":
        name = run.summary.get("winning_control") or name
    spec = StoredSpec(run)
    if not {"domain", "lifetime"} <= spec.keys():
        raise _not_retold(spec)
    del spec["search"]
    for key in ("domain.name", "domain.terms", *MACHINE_KEYS):
        section, _, setting = key.partition(".")
        if key in run.given:
            spec[section][setting] = run.given[key]
        elif (
            key in MACHINE_KEYS and key in run.record.get("python_only", ()) and key not in changes
        ):
            raise InputError(
                f"{key} had an edge that pays a function, which no file holds. Pass the "
                f"machines again from Python, as in settings={{{key!r}: machines}}."
            )
    spec["fitness"] = {key: value for key, value in spec["fitness"].items() if key == "weights"}
    chosen = known[name]
    reward = spec["reward"]
    spec["reward"] = {key: reward[key] for key in ("paid_on", "machines", "features", "delayed")}
    if spec["domain"].get("tasks") and name in ("retuned", "shifted", "shaped", "baseline"):
        spec["reward"]["machines"] = None
    elif name == "best" and run.record["spec"]["search"]["method"] == "structure":
        spec["reward"]["machines"] = [
            machine["text"] for machine in run.document("machines")["best"]
        ]
    if changes.get("learner.name", spec["learner"]["name"]) == spec["learner"]["name"]:
        spec["learner"] = {"name": spec["learner"]["name"], **chosen["learner"]}
    else:
        spec["learner"] = {"reward_shift": chosen["learner"].get("reward_shift")}
    if "formula" in chosen:
        spec["reward"] |= {"formula": chosen["formula"], "constants": list(chosen["reward"])}
        return spec, {"formula": chosen["formula"], **chosen["reward"]}
    return spec, chosen["reward"]


def check_number(lifetime: Any) -> None:
    if not isinstance(lifetime, Integral) or not 0 <= int(lifetime) < MAX_LIFETIMES:
        raise InputError(
            f"lifetime = {quote(lifetime)} is past a limit: it must be a whole number from 0 to "
            f"{MAX_LIFETIMES - 1:,}."
        )
