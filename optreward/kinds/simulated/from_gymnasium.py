"""A spec's Gymnasium environment as a stepped domain. Gymnasium is slow to import."""

import functools
import math

from optreward.core.errors import InputError, quote
from optreward.interop import random_trial
from optreward.interop.gymnasium_dynamics import ENDING, Stepping
from optreward.interop.maker import Maker
from optreward.kinds import episodic, learner_specs
from optreward.kinds.simulated.settings import Gymnasium
from optreward.kinds.simulated.stepped_domain import SteppedDomain
from optreward.planning.limits import USUAL_LIMIT
from optreward.problems.interface import Needs
from optreward.simulators.interface import OWN
from optreward.simulators.machine_dynamics import COUNTED
from optreward.spec.drafts import Draft
from optreward.usercode import loader, user_functions

_MEANINGS = {OWN: "the environment's own reward", ENDING: "ending an episode before its time limit"}


def of_gymnasium(draft: Draft) -> SteppedDomain:
    given = draft.given
    given["domain"]["terms"] = loader.located(given["domain"].get("terms"), draft.home)
    domain = draft.parse(Gymnasium, "domain")
    function = _terms_function(domain)
    maker = Maker(domain.name, domain.options)
    dynamics = Stepping(maker, function)
    named = domain.term_names
    if named is None and not domain.tasks:  # With tasks, [reward] names edges.
        named = _named_terms(draft)
    needed = _numbers_needed(draft, domain)
    trial = random_trial.Trial(dynamics, [*(named or ()), *domain.rare, *needed])
    if "episode" not in given["lifetime"]:
        given["lifetime"]["episode"] = _time_limit(draft, dynamics)

    if named is None:
        named = [name for name in trial.usual_terms() if name not in learner_specs.RESERVED]
    terms = list(dict.fromkeys([OWN, *named, *domain.rare]))
    events = [name for name in needed if name not in terms]
    for name in (*terms, *events):
        trial.check(name, is_rare=name in domain.rare)
    dynamics.count(terms, events)
    return SteppedDomain(
        domain=domain.model_copy(update={"term_names": terms[1:]}),
        dynamics=dynamics,
        terms=dynamics.terms,
        events=dynamics.events,
        identity={"domain.name": maker.name, "domain.terms": function and function.identity},
        check=functools.cache(lambda limit: dynamics.translator.warn()),
        needs=Needs(),
        functions=[function] if function else [],
        meanings=_MEANINGS | domain.meanings,
        code=functools.cache(maker.user_code),
    )


def _terms_function(domain: Gymnasium) -> user_functions.UserFunction | None:
    if domain.terms is None:
        return None
    if not (callable(domain.terms) or loader.source_file(str(domain.terms))):
        raise InputError(
            f"domain.terms = {quote(domain.terms)} is not allowed: it should name a function, as "
            "in my_file.py:terms, or in Python be one. A list of names goes in domain.term_names."
        )
    return user_functions.UserFunction("domain.terms", domain.terms)


def _numbers_needed(draft: Draft, domain: Gymnasium) -> list[str]:
    """What fitness and the labels read of a step, apart from what is always counted."""
    weights = draft.given["fitness"].get("weights")
    names = list(weights) if isinstance(weights, dict) else []
    names += (domain.labels or {}).values()
    always_counted = [ENDING, *COUNTED] if domain.tasks else [ENDING]
    return [name for name in dict.fromkeys(names) if name not in always_counted]


def _time_limit(draft: Draft, dynamics: Stepping) -> int | None:
    """The environment's own, or else one that lets its test episodes end."""
    limit = dynamics.maker.limit
    if dynamics.maker.limit_is_sure:
        return limit
    longest = functools.cache(lambda: max(random_trial.episode_lengths(dynamics), default=1))
    if limit and longest() <= limit:
        return limit
    lifetime = draft.given["lifetime"]
    usual = "life" if episodic.has_function(draft) and "tests" not in lifetime else "final"
    if lifetime.get("score", usual) != "final":
        return None
    return episodic.limit_from_table(draft) or USUAL_LIMIT * math.ceil(2 * longest() / USUAL_LIMIT)


def _named_terms(draft: Draft) -> list[str] | None:
    """The terms in the tables of [reward], if it has any."""
    reward = draft.given["reward"]
    tables = [reward[key] for key in ("bounds", "values") if isinstance(reward.get(key), dict)]
    named = [name for table in tables for name in table]
    named += [key.split(".", 2)[2] for key in draft.by_term]
    if named and isinstance(reward.get("baseline"), dict):
        named += reward["baseline"]
    return named or None
