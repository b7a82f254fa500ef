"""One candidate in a tabular domain, named by a spec and a reward, or by a run and a finalist."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from optreward.api import evaluating, searching
from optreward.api.candidates import gather
from optreward.api.places import refound
from optreward.api.sources import Source, dotted
from optreward.api.spec import TabularSpec, resolve
from optreward.api.studies import study_of
from optreward.api.tabular_study import TabularStudy
from optreward.core.errors import InputError, quote, suggest
from optreward.core.estimates import Floats
from optreward.runs import Run


class Subject(NamedTuple):
    study: TabularStudy
    candidate: Floats
    purpose: str
    """Of the lifetimes on which it was scored, or would be."""


def subject(
    source: Source | Run, reward: Any, settings: Mapping[str, Any] | None, kernel_matters: bool
) -> Subject:
    purpose, changes = evaluating.PURPOSE, dotted(settings)
    spec = source
    if isinstance(spec, Run):
        purpose = searching.CONFIRM if spec.record["command"] == "search" else purpose
        spec, reward = _stored(spec, reward, changes)
    resolved = resolve(spec, changes)
    if not isinstance(resolved, TabularSpec):
        raise InputError("This is for tabular domains. The ecology has `replay` and `Lineage`.")
    if isinstance(source, Run):
        reward = dict.fromkeys(resolved.reward.features, 0.0) | reward
    resolved, candidates, _ = gather(resolved, reward, changes)
    study = study_of(resolved)
    assert isinstance(study, TabularStudy)
    study.check()
    if isinstance(source, Run) and not changes:
        _check_unchanged(source, study, kernel_matters)
    if len(candidates) > 1:
        raise InputError(
            f"That is {len(candidates):,} candidates. Give one reward, and one value for each "
            "learner setting."
        )
    return Subject(study, candidates[0], purpose)


def _check_unchanged(run: Run, study: TabularStudy, kernel_matters: bool) -> None:
    now, then = study.identity(), run.record["identity"]
    keys = {"domain tables' hash": "domain has", "domain.tasks": "tasks have"}
    for key, what in (
        keys | {"kernel version": "kernels have"} if kernel_matters else keys
    ).items():
        if now.get(key) != then.get(key):
            raise InputError(
                f"The {what} changed since {run.folder} was made. To go on with today's, give its "
                "spec.toml and the reward in place of the run."
            )


def _stored(run: Run, name: Any, changes: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """The spec in which one of a run's candidates has its terms, and its values."""
    if run.record["command"] not in ("search", "evaluate"):
        raise InputError(f"{run.folder} is neither a search nor an evaluation.")
    known: dict[Any, Any] = dict(enumerate(run.summary.get("candidates", ())))
    known = known or {key: run.summary[key] for key in run.finalists.index}
    name = next(iter(known)) if name is None else name
    if not isinstance(name, Hashable) or name not in known:
        mend = suggest(name, known) if "best" in known else f"They are 0 to {len(known) - 1}."
        raise InputError(f"This run has no candidate {quote(name)}. {mend}")
    stored = refound(run.record["spec"], run.folder)
    spec = {key: own for key, own in stored.items() if key not in ("search", "fitness")}
    if "lifetime" not in spec:
        return spec, None
    chosen, reward = known[name], spec["reward"]
    spec["reward"] = {key: reward[key] for key in ("paid_on", "machines", "features", "delayed")}
    if spec["domain"]["tasks"] and name in ("shifted", "shaped", "baseline"):
        spec["reward"]["machines"] = None
    elif name == "best" and run.record["spec"]["search"]["method"] == "structure":
        spec["reward"]["machines"] = [own["text"] for own in run.document("machines")["best"]]
    if changes.get("learner.name", spec["learner"]["name"]) == spec["learner"]["name"]:
        spec["learner"] = {"name": spec["learner"]["name"], **chosen["learner"]}
    else:
        spec["learner"] = {"reward_shift": chosen["learner"].get("reward_shift")}
    return spec, chosen["reward"]
