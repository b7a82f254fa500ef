"""`as_gymnasium`: a tabular domain and a reward, for agents of the user's own."""

from collections.abc import Mapping
from typing import Any

from optreward.api.sources import Source
from optreward.api.subjects import subject
from optreward.core.errors import InputError, quote
from optreward.domains.imported import library
from optreward.runs import Run


def as_gymnasium(
    source: Source | Run,
    reward: Any = None,
    *,
    environment: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Any:
    """One of a domain's environments as a `gymnasium.Env` that pays a reward.

    Args:
        source, reward, settings: as for `history`.
        environment: its number; by default the spec's first.
    """
    library()
    from optreward.api.gymnasium_env import Exported

    study, candidate, _ = subject(source, reward, settings, kernel_matters=False)
    numbers = list(study.environments)
    if environment is not None and environment not in numbers:
        raise InputError(
            f"There is no environment {quote(environment)}. They are {quote(numbers)}."
        )
    at = 0 if environment is None else numbers.index(environment)
    tables, paid = study.pay(candidate)
    (described,) = study.spec.space.describe(candidate[None])
    past: dict[str, float] = {
        name: described["reward"][name] for name in study.spec.reward.features
    }
    if past.pop("surprise", 0):
        raise InputError(
            "The feature 'surprise' is a learner's own TD error, which an environment cannot "
            "know. Give it the weight 0."
        )
    names = study.observations(at), study.spec.domain.actions, study.events
    return Exported(tables, at, paid, past, study.spec.reward.delayed, study.spec.lifetime, *names)
