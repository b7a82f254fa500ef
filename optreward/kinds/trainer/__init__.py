"""A user's own training code as a kind of problem: a lifetime is one call of it."""

from dataclasses import replace
from pathlib import Path

from optreward.core.errors import InputError, quote
from optreward.core.settings import plain
from optreward.estimation.ranges import Ranged
from optreward.kinds.interface import Kind, method_of
from optreward.kinds.trainer import names
from optreward.kinds.trainer.experiment import TrainerExperiment
from optreward.kinds.trainer.settings import SAY_SO, Lifetime, Reward, Trainer
from optreward.kinds.trainer.space import TrainerSpace, learner_of
from optreward.rewards.settings import LearnerSettings
from optreward.searches.bayes import MAX_TRIALS
from optreward.spec.drafts import Draft
from optreward.usercode import loader

EFFORT = {
    **{"method": "bayes", "scale": "linear", "lifetimes": 5, "confirm": 10, "explain": 4},
    **{"trials": MAX_TRIALS, "trial_lifetimes": 1, "founders": 12, "population": 6},
}


def _reward(draft: Draft) -> Reward:
    given = draft.given["reward"]
    for key in ("bounds", "values"):
        if not isinstance(given.get(key) or {}, dict):
            raise InputError(
                f"reward.{key} = {quote(given[key])} is not allowed: for a trainer it names the "
                f"terms, as in {key} = {{ own = [0, 1], speed = [0, 2] }}."
            )
    for key, value in draft.by_term.items():
        _, table, term = key.split(".", 2)
        given[table] = {**(given.get(table) or {}), term: plain(value)}
    return Reward.parse("reward", given)


def _resolve(draft: Draft) -> TrainerExperiment:
    given = draft.given["trainer"]
    given["function"] = loader.located(given.get("function"), draft.home)
    if isinstance(folder := given.get("folder", "."), str | Path):
        given["folder"] = str((draft.home / Path(folder).expanduser()).resolve())
    asked = draft.parse(Trainer, "trainer")
    reward, learner = _reward(draft), learner_of(draft.given["learner"])
    search = method_of(draft, EFFORT)
    if search.needs_formulas:
        raise InputError(
            f"search.method = {search.method!r} evolves formulas, which a trainer is not told."
        )
    if search.needs_machines:
        raise InputError(
            f"search.method = {search.method!r} evolves reward machines, which only tabular "
            "domains have."
        )
    spec = draft.spec(
        "trainer",
        trainer=asked.model_copy(update=dict.fromkeys(SAY_SO, False)),
        lifetime=Lifetime.parse("lifetime", draft.given["lifetime"]),
        learner=learner,
        reward=reward,
        fitness=draft.parse(Ranged, "fitness"),
        search=search,
    )
    if asked.same_results:
        spec = replace(spec, same_results=True)
    space = TrainerSpace(reward, learner, asked.scales)
    names.refuse_misspelt(draft, asked, space)
    space.untold = names.untold(draft, asked, space)
    return TrainerExperiment(spec, space, asked)


KIND = Kind(
    sections={
        "trainer": Trainer,
        "lifetime": Lifetime,
        "learner": LearnerSettings,
        "fitness": Ranged,
    },
    claims=lambda draft: bool(draft.given["trainer"]),
    resolve=_resolve,
)
