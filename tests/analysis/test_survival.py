import pandas as pd
import pytest
from scipy import stats

from optreward.analysis.survival import by_strategy, curve, wilson


@pytest.mark.parametrize("successes, trials", [(0, 8), (3, 8), (8, 8), (1, 1), (417, 500)])
def test_the_interval_of_a_share_is_wilsons(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    found = wilson(successes, trials)
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected))


def test_worlds_that_last_are_censored():
    worlds = pd.DataFrame(
        {"strategy": list("EEEELLL"), "steps": [9, 4, 4, 9, 9, 9, 2], "extinct": False}
    )
    worlds.loc[[0, 1, 2, 6], "extinct"] = True
    assert curve(worlds[:4]).to_dict() == {0: 1, 4: 0.5, 9: 0.25}
    assert [each["median_steps"] for each in by_strategy(worlds).values()] == [4, None]
