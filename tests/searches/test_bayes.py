import numpy as np
import pytest

from optreward.kinds.registry import resolve
from optreward.searches.gaussian_process import LEAST_NOISE, Observations, Posterior
from tests.searches.toy import play


def started(allowance, seed=0, **settings):
    spec = {"trainer": {"function": print}, "reward": {"bounds": {"x": [0, 1], "y": [0, 1]}}}
    experiment = resolve(spec, {"seed": seed, **settings})
    return experiment.search.begin(experiment.space, experiment.deal("choose"), allowance)


def test_the_posterior_is_that_of_the_joint_normal_distribution():
    rng = np.random.default_rng(0)
    genes, blocks = np.c_[rng.random(9), rng.integers(3, size=9)], np.arange(9) // 2
    results = Observations(genes[:6], blocks[:6], rng.normal(size=6))
    parameters = np.log([0.8, 0.3, 0.2, 0.1, 0.4, 2])
    model = Posterior(results, parameters, np.array([False, True]))

    def matern(a, b):
        r = np.sqrt(5 * (((a[0] - b[0]) / 0.4) ** 2 + (a[1] != b[1]) / 2**2))
        return (1 + r + r**2 / 3) * np.exp(-r)

    near = np.array([[matern(a, b) for b in genes] for a in genes])
    joint = 1 + 0.8 * near
    noise = np.equal.outer(blocks, blocks) * (0.3 + 0.2 * near) + (0.1 + LEAST_NOISE) * np.eye(9)
    joint[:6, :6] += noise[:6, :6]
    precision = np.linalg.inv(joint)
    covariance = np.linalg.inv(precision[6:, 6:])
    assert np.allclose(model.covariance(genes[6:]), covariance)
    assert np.allclose(model.sd(genes[6:]) ** 2, covariance.diagonal())
    assert np.allclose(model.mean(genes[6:]), -covariance @ precision[6:, :6] @ results.values)


def test_a_larger_allowance_asks_for_all_that_a_smaller_did_and_for_nothing_twice():
    def bowl(candidates):
        return -((candidates - 0.3) ** 2).sum(axis=1)

    short, long = (play(started(allowance), bowl)[1] for allowance in (27, 50))
    assert short == long[:27]
    assert len(set(long)) == 50


@pytest.mark.parametrize(
    ("chance", "rare", "usual", "better"), [(0.25, 60, 0, True), (0.2, -52, 8, False)]
)
def test_rare_gains_and_rare_disasters_count_at_their_size(chance, rare, usual, better):
    """Beside a steady 5, the gamble's median says the opposite of its mean."""

    def gambles(seed):
        rng = np.random.default_rng(seed)

        def fitness(candidates):
            gamble = np.where(rng.random(len(candidates)) < chance, rare, usual)
            return np.where(candidates[:, 0] > 0.6, gamble, 5)

        found, _ = play(started(100, seed), fitness, seed=seed)
        return found.candidates[found.ranking[0], 0] > 0.6

    assert sum(gambles(seed) == better for seed in range(9)) > 4


def test_it_ends_when_a_small_grid_has_had_all_its_lifetimes():
    grid = {"reward.bounds": {}, "reward.values": {"x": [0, 1], "y": [2]}}
    found, asked = play(started(1000, **grid), lambda rows: rows.sum(axis=1))
    assert len(set(asked)) == len(asked) == 2 * 5
    assert found.candidates[found.ranking[0]].tolist() == [1, 2]
