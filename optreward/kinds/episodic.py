"""How an episodic Gymnasium environment is scored, where its spec does not say.

Summed over a life of fixed length, its rewards need not measure its task: if every step costs 1,
waiting costs no more than arriving. So it is scored by the return of an episode.
"""

from typing import Any

from optreward.core.errors import InputError
from optreward.domains.enumeration import enumerate_domain
from optreward.kinds.domain_names import imported
from optreward.learners.catalogue import learners
from optreward.planning.limits import time_limit
from optreward.spec.drafts import Draft


def take_defaults(draft: Draft) -> None:
    """Fill in the score and the time limit of an environment that is read from its table."""
    domain = imported(draft)
    lifetime = draft.given["lifetime"]
    limit = domain.time_limit()
    unbroken = _is_unset(lifetime.get("episode", 0))
    has_tasks = not _is_unset(draft.given["domain"].get("tasks"))
    if domain.terminates and not (unbroken or has_tasks or has_function(draft)):
        name = draft.given["learner"].get("name")
        approximates = (
            isinstance(name, str) and name in learners() and learners()[name].approximates
        )
        lifetime.setdefault("score", "final" if approximates else "episodes")
    if limit is None and "episode" not in lifetime and lifetime.get("score", "life") != "life":
        limit = time_limit(enumerate_domain(domain))
    lifetime.setdefault("episode", limit)


def limit_from_table(draft: Draft) -> int | None:
    """For an environment that is stepped, if it could have been read from a table."""
    try:
        return time_limit(enumerate_domain(imported(draft)))
    except InputError:
        return None


def has_function(draft: Draft) -> bool:
    """Whether fitness is the user's own function."""
    return not all(_is_unset(draft.given["fitness"].get(key)) for key in ("counts", "history"))


def _is_unset(value: Any) -> bool:
    return str(value).lower() == "none"
