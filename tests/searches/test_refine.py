"""`refine` on made-up rewards of many terms, and every method under a goal."""

import numpy as np
import pytest

from optreward.estimation.deals import Deal
from optreward.estimation.goals import goal_of
from optreward.kinds.registry import resolve
from optreward.searches.sparse_process import SparseProcess


def drive(search, train):
    """`train` gives fitness and cost for a block of candidates and so many lifetimes."""
    while batches := list(search.ask()):
        for batch in batches:
            fitness, cost = train(batch.candidates, len(batch.lifetimes))
            goal = search.deal.goal
            search.tell(batch, goal.results(fitness, {"cost": cost}) if goal else fitness)
    return search.scores()


def refined(height, seed, collapses=0.0):
    """The winner's place in decades from the baseline, for 16 terms from 1e-7 to 100."""
    weights = np.logspace(-7, 2, 16) * np.resize([1, -1], 16)
    baseline = {f"t{at}": weight for at, weight in enumerate(weights.tolist())}
    experiment = resolve({"seed": seed, "trainer": {"function": print, "baseline": baseline}})
    space = experiment.space.starting_from(weights[None])
    rng = np.random.default_rng(seed)

    def train(candidates, lifetimes):
        fitness = height(np.log10(candidates / weights).T) + rng.normal(0, 0.02, len(candidates))
        return np.where(rng.random(len(candidates)) < collapses, -3, fitness)[:, None], None

    found = drive(experiment.search.begin(space, experiment.deal("choose"), 80), train)
    return np.log10(found.candidates[found.ranking[0]] / weights), found


def bowl(x):
    return -0.3 * (x[0] - 0.6) ** 2 - 0.3 * (x[5] + 0.5) ** 2 - 0.2 * (x[9] - 0.4) ** 2


@pytest.mark.parametrize("collapses", [0, 0.1])
def test_it_gains_most_of_what_three_terms_of_sixteen_offer(collapses):
    places = [refined(bowl, seed, collapses)[0] for seed in range(3)]
    assert np.mean([bowl(place) for place in places]) > 0.2 * bowl(np.zeros(16))


def test_it_names_the_terms_that_matter():
    shares = refined(bowl, 0)[1].importance
    assert set(sorted(shares, key=shares.get)[-3:]) == {"t0", "t5", "t9"}


def test_it_stays_at_a_baseline_that_is_already_the_best():
    def peak(x):
        return -0.5 * (x[:6] ** 2).sum(axis=0)

    assert np.mean([peak(refined(peak, seed)[0]) for seed in range(3)]) > -0.03


def test_the_model_finds_two_weights_that_matter_by_their_ratio():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.35, (60, 8))
    values = 2.5 * np.exp(-(((points[:, 2] - points[:, 6]) / 0.25) ** 2)) - 1
    process = SparseProcess(np.zeros(8, bool), rng, with_ridges=True)
    assert process.fit(points, np.arange(60), values + rng.normal(0, 0.1, 60)).ridges == [
        (2, 6, -1)
    ]


def under(goal, method):
    """Fitness rises with a and b, and cost with a twice as fast as with b."""
    settings = {
        "search.method": method,
        "search.lifetimes": 48,
        "search.scale": "linear",
        "reward.bounds": [0, 1],
        "reward.values": {"hungry_thirsty": np.linspace(0, 1, 11).tolist()},
    }
    if method in ("race", "exhaustive"):
        del settings["search.scale"], settings["reward.bounds"]
        settings["reward.values"] = np.linspace(0, 1, 6).tolist()
    else:
        del settings["reward.values"]
        settings["search.trials" if method in ("bayes", "refine") else "search.generations"] = 40
    experiment = resolve("hungry-thirsty", settings).for_search()
    rng = np.random.default_rng(0)

    def train(candidates, lifetimes):
        a, b = candidates.T[:2, :, None]
        noise = rng.normal(0, 0.05, (2, len(candidates), lifetimes))
        return a + b + noise[0], 2 * a + b + noise[1]

    deal = Deal(0, "toy", np.ones(1), goal=goal)
    return drive(experiment.search.begin(experiment.space, deal, None), train)


METHODS = ["exhaustive", "race", "bayes", "refine", "genetic", "cma"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_picks_about_the_fittest_that_keeps_a_limit(method):
    found = under(goal_of(["cost <= 1.5"], None), method)
    a, b = found.candidates[found.ranking[0], :2]
    assert 2 * a + b <= 1.5
    assert a + b > 1.1  # The best has 1.25.


@pytest.mark.parametrize("method", METHODS)
def test_every_method_spans_a_front(method):
    found = under(goal_of([], "cost"), method)
    front = found.front
    if front is None:
        front = found.candidates[found.ranking[found.standings.take(found.ranking).front(16)]]
    a, b = front.T[:2]
    assert (a + b).min() < 0.6
    assert (a + b).max() > 1.7


def test_a_race_under_a_limit_takes_far_fewer_lifetimes_than_trying_all():
    goal = goal_of(["cost <= 1.5"], None)
    raced, whole = (under(goal, name).standings.fitness.n.sum() for name in ("race", "exhaustive"))
    assert raced < whole / 2
