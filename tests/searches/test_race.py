import numpy as np

from optreward.core.estimates import Deal
from optreward.searches.race import Race
from tests.searches.toy import play

QUALITY = np.linspace(0, 1, 1000)[:, None] ** 8


def race(seed, allowance=None):
    return Race(QUALITY, 320, Deal(seed, "toy", np.ones(12)), allowance)


def test_it_rarely_drops_the_best_and_costs_a_fraction_of_a_survey():
    for seed in range(20):
        found, asked = play(race(seed), lambda c: c[:, 0], seed=seed)
        assert QUALITY[found.ranking[0]] > 0.98
        assert len(set(asked)) == len(asked) < 1000 * 320 / 20


def test_it_is_not_misled_by_environments_in_which_nobody_scores():
    search = race(0)
    while batches := search.ask():
        for batch in batches:
            search.tell(batch, batch.candidates * (search.deal.environments(batch.lifetimes) == 7))
    found = search.scores()
    assert found.ranking[0] == 999
    assert np.allclose(
        found.standings.fitness.mean, QUALITY[:, 0] / 12, atol=1e-6
    )  # predictions too


def test_an_allowance_too_small_for_the_grid_takes_a_sample_and_says_so():
    found, _ = play(race(0, 300), lambda c: c[:, 0])
    assert (len(found.candidates), found.skipped) == (150, 850)
