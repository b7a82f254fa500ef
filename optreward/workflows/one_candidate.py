"""One candidate, named by a spec and a reward, or by a run and a finalist."""

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Any

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, suggest
from optreward.execution.spot_check import fitness_of, is_same_fitness
from optreward.kinds.capabilities import Retold
from optreward.kinds.interface import CONFIRM, Experiment
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit
from optreward.runs import Run, upgrades
from optreward.searches.interface import MAX_LIFETIMES
from optreward.spec.reader import Source, dotted
from optreward.spec.trust import StoredSpec
from optreward.workflows.given import EVALUATE, gather
from optreward.workflows.staleness import changes_since

_GO_ON = "To go on with today's, give its spec.toml and the reward in place of the run."

CODE_KEYS = ("domain.name", "domain.terms", "domain.rules")
"""Those that name the code of a run that is lived again, and so change nothing in it."""

_NOT_RETOLD = "This is for tabular domains and simulators. The ecology has `replay` and `Lineage`."


def one_candidate(
    source: Source | Run, reward: Any, settings: Mapping[str, Any] | None, relived: bool
) -> tuple[Any, Floats, str]:
    """A `Retold` experiment, the candidate, and the purpose of its lifetimes.

    If those are to be `relived`, they must still give what they gave.
    """
    spec = source
    purpose = EVALUATE
    changes = dotted(settings)
    if isinstance(spec, Run):
        purpose = CONFIRM if "best" in spec.summary else purpose
        name = key_of(spec, reward)
        spec, reward = _stored(spec, reward, changes)
    if not isinstance(resolved := resolve(spec, changes), Retold):
        raise InputError(_NOT_RETOLD)
    if isinstance(source, Run):
        reward = dict.fromkeys(resolved.spec.sections["reward"].features, 0.0) | reward
    experiment, candidates, _ = gather(resolved, reward, changes)
    experiment.check()
    if isinstance(source, Run) and not changes.keys() - CODE_KEYS:
        _check_unchanged(source, experiment, relived)
        if relived and source.record["identity"][upgrades.KEY] != upgrades.RESULTS:
            _check_same_lifetime(source, name, experiment, Unit(candidates[:1], purpose, range(1)))
    if len(candidates) > 1:
        raise InputError(
            f"That is {len(candidates):,} candidates. Give one reward, and one value for each "
            "learner setting."
        )
    return experiment, candidates[0], purpose


def _check_unchanged(run: Run, experiment: Experiment, relived: bool) -> None:
    now = experiment.identity()
    then = run.record["identity"]
    keys = {"domain tables' hash": "domain has", "simulator's hash": "domain has"}
    keys |= {"domain.tasks": "tasks have"}
    keys["formulas' inputs"] = "names that formulas read have"
    if "variables' hash" in now:
        keys["variables' hash"] = "domain's variables have"
    if relived and not upgrades.has_same_lifetimes(then):
        keys[upgrades.KEY] = f"{upgrades.KEY} has"
    for key, what in keys.items():
        if now.get(key) != then.get(key):
            raise InputError(f"The {what} changed since {run.folder} was made. {_GO_ON}")
    if changes := changes_since(run.folder, experiment):
        raise InputError(f"Since {run.folder} was made, {changes}. {_GO_ON}")


def _check_same_lifetime(run: Run, name: Any, experiment: Experiment, unit: Unit) -> None:
    """An earlier release kept less of what its lifetimes depend on, so one is compared instead."""
    if any(run.record["spec"]["fitness"].get(key) for key in ("counts", "history")):
        return
    stored = run.lifetimes.query("candidate == @name and lifetime == 0")["fitness"]
    if len(stored) and not is_same_fitness(fitness_of(experiment.problem, unit), stored.iloc[0]):
        raise InputError(
            f"The lifetimes of {run.folder} now go another way than under the release that made "
            f"it, or its code has changed. {_GO_ON}"
        )


def _known(run: Run) -> dict[Any, Any]:
    if not run.has("finalists"):
        raise InputError(f"{run.folder} is neither a search nor an evaluation.")
    known: dict[Any, Any] = dict(enumerate(run.summary.get("candidates", ())))
    return known or {key: run.summary[key] for key in run.finalists.index}


def key_of(run: Run, name: Any) -> Any:
    """That of a run's candidate, which may be given by its own name, or by its number as text."""
    known = _known(run)
    names = {str(key): key for key in known}
    names |= {
        candidate["name"]: key for key, candidate in reversed(known.items()) if "name" in candidate
    }
    if name is None:
        return next(iter(known))
    if isinstance(name, str) and name in names:
        return names[name]
    if not isinstance(name, Hashable) or name not in known:
        words = [word for word in names if not word.isdigit()]
        mend = []
        if words:
            mend.append(suggest(name, words[:50]))
        if 0 in known:
            mend.append(f"They are 0 to {len(known) - 1}.")
        raise InputError(f"This run has no candidate {quote(name)}. {' '.join(mend)}")
    return name


def _stored(run: Run, name: Any, changes: Mapping[str, Any]) -> tuple[StoredSpec, Any]:
    """The spec in which one of a run's candidates has its terms, and its values."""
    known = _known(run)
    name = key_of(run, name)
    if name == "best":
        name = run.summary.get("winning_control") or name
    spec = StoredSpec(run)
    if not {"domain", "lifetime"} <= spec.keys():
        raise InputError(_NOT_RETOLD)
    del spec["search"]
    spec["domain"] |= {
        key: run.given[f"domain.{key}"] for key in ("name", "terms") if f"domain.{key}" in run.given
    }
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
