"""What every search method must do."""

import pytest

import optreward
from optreward.searches.interface import methods
from tests.support import SMALL


@pytest.mark.parametrize("method", methods())
def test_it_beats_the_fitness_based_reward(method):
    run = optreward.search("hungry-thirsty", settings={**SMALL, "search.method": method})
    assert run.summary["gain_over"]["baseline"]["low"] > 0
