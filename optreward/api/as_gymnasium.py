"""`as_gymnasium`: a domain and a reward, for agents of the user's own."""

from collections.abc import Mapping
from typing import Any

from optreward.core.errors import InputError, quote
from optreward.interop.render_modes import check_mode
from optreward.runs import StoredRun
from optreward.spec.reader import Source
from optreward.workflows.one_candidate import one_candidate


def as_gymnasium(
    source: Source | StoredRun,
    reward: Any = None,
    *,
    environment: int | None = None,
    settings: Mapping[str, Any] | None = None,
    render_mode: str | None = None,
) -> Any:
    """One of a domain's environments as a `gymnasium.Env` that pays a reward.

    Args:
        source, reward, settings: as for `history`.
        environment: its number; by default the spec's first.
        render_mode: "rgb_array" or "ansi", for the environment's `render`.
    """
    check_mode(render_mode)
    experiment, candidate, _ = one_candidate(source, reward, settings, relived=False)
    numbers = list(experiment.environments)
    if environment is not None and environment not in numbers:
        raise InputError(
            f"There is no environment {quote(environment)}. They are {quote(numbers)}."
        )
    return experiment.as_gymnasium(
        candidate, 0 if environment is None else numbers.index(environment), render_mode
    )
