import numpy as np
import pytest

import optreward
from optreward.estimation.deals import Deal
from optreward.estimation.intervals import FitnessBounds
from optreward.searches.race import Race
from tests.searches.toy import draw_no_more_reports, play
from tests.support import ROOT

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


def told(search, fitness):
    """Its scores, where `fitness(rows, lifetimes)` gives the results."""
    while batches := search.ask():
        for batch in batches:
            search.tell(batch, fitness(batch.candidates.astype(int), np.array(batch.lifetimes)))
    return search.scores()


def lottery(seed, gamblers):
    """Gamblers earn 300 in one lifetime of 100, each by its own luck. The rest earn about 1."""
    wins = np.random.default_rng(seed).random((gamblers.sum(), 8000)) < 0.01
    tickets = np.maximum(gamblers.cumsum() - 1, 0)
    return lambda rows, at: np.where(
        gamblers[rows], 300.0 * wins[tickets[rows], at], 1 + np.sin(rows * at) / 9
    )


def test_more_lifetimes_buy_safety_for_one_gambler_among_hundreds():
    gamblers, found = np.arange(400) == 123, {}
    for lifetimes in (200, 8000):
        searches = (
            Race(np.c_[:400.0], lifetimes, Deal(s, "toy", np.ones(1)), None) for s in range(20)
        )
        winners = [told(each, lottery(s, gamblers)).ranking[0] for s, each in enumerate(searches)]
        found[lifetimes] = winners.count(123)
    assert found[200] < 10 < 15 < found[8000]


def test_the_audit_finds_gains_that_the_first_round_did_not_meet_and_says_so():
    search = Race(np.c_[:2000.0], 600, Deal(0, "toy", np.ones(1)), None)
    found = told(search, lambda rows, at: np.where(rows % 4 == 0, 900.0 * (at % 200 == 99), 1.0))
    assert found.ranking[0] % 4 == 0
    assert found.audit.overturned == 1 and found.audit.dropped >= 500


def test_an_environment_with_much_at_stake_is_met_before_anyone_is_dropped():
    """Only one candidate of the 3,000 earns anything there, so no sample would show it."""
    high = np.where(np.arange(90) == 40, 1e4, 1.0)
    deal = Deal(0, "toy", np.ones(90), fitness_bounds=FitnessBounds(0 * high, high))
    dealt = deal.environments(range(120))
    found = told(
        Race(np.c_[:3000.0], 120, deal, None),
        lambda rows, at: np.where(dealt[at] == 40, 1e4 * (rows == 7), rows / 3000),
    )
    assert found.ranking[0] == 7


def test_a_candidate_is_judged_by_its_own_spread_where_that_is_larger():
    """The best few are steady. The true best swings, and trails them in the first round."""
    steady = np.random.default_rng(0).normal(10, 0.01, (100, 96))
    steady[0] = np.where(np.arange(96) < 12, 8, 12) + 20 * (-1) ** np.arange(96)
    found = told(
        Race(np.c_[:100.0], 96, Deal(0, "toy", np.ones(1)), None), lambda r, at: steady[r, at]
    )
    assert (found.ranking[0], found.audit.overturned) == (0, 0)


@pytest.mark.parametrize("method", ["race", "genetic", "cma"])
@pytest.mark.parametrize(
    ("name", "settings", "least"),
    [
        ("Lottery", {"search.lifetimes": 3000, "search.confirm": 20_000}, 2),
        ("Goldmine", {}, 250),
        ("Goldmine", {"domain.mine": 1}, 2500),
    ],
)
def test_rare_gains_and_rare_environments_decide_a_search(
    method, name, settings, least, monkeypatch
):
    spec = {"domain": {"name": f"{ROOT}/tests/gambles.py:{name}"}}
    given = {"search.method": method, "search.explain": 0, **settings}
    for seed in range(3):
        run = optreward.search(spec, settings={**given, "seed": seed})
        assert run.summary["best"]["fitness"]["mean"] > least
        assert run.summary["baseline"]["fitness"]["mean"] < 0.6 * least
        draw_no_more_reports(monkeypatch)
