import numpy as np
import pytest
from scipy import stats

import optreward
from optreward.analysis.contests import mean_share
from optreward.ecology.contests import ContestProblem, with_inherited_rewards
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit
from optreward.workflows.contenders import contenders_of
from tests.cli.in_process import summary_of
from tests.ecology.worlds import FOREVER, SMALL_RUN
from tests.support import assert_parts_agree, flags

SETTINGS = {**SMALL_RUN, "evolution.steps": 600, "domain.wall_damage": 4}
WARY, RECKLESS = {"health_norm": 3, "wound": -2}, {"health_norm": -3, "wound": 2}


def problem_of(rewards, genomes=None, steps=600, settings=SETTINGS):
    experiment = resolve("ecology", settings)
    shared = with_inherited_rewards(experiment.worlds())
    found = contenders_of(experiment, experiment.worlds(), rewards, genomes, ())
    return ContestProblem(shared, [each.pool(shared) for each in found], steps)


def test_the_better_reward_takes_over_and_invades():
    run = optreward.contest(
        "ecology", {"reckless": RECKLESS, "wary": WARY}, worlds=60, settings=SETTINGS
    )
    reckless, wary = run.summary["contenders"]
    assert wary["takes_over"]["low"] > 0.5 and wary["p_holm"] < 0.001
    assert reckless["invasion"]["share"]["mean"] < 0.1 and wary["invasion"]["growth"]["low"] > 0
    won = run.table("worlds").query("share == 1")["contender"].value_counts()
    assert wary["takes_over"]["mean"] == won["wary"] / 60 and won.sum() == run.summary["decided"]
    page = (run.folder / "report.html").read_text("utf-8")
    assert "wary gained on the rest" in page and "When rare, wary invades" in page
    assert {path.suffix for path in optreward.export(run)} == {".csv", ".tex", ".svg"}


def test_equal_rewards_win_in_proportion_to_their_founders():
    """The shares are not whole numbers of the 30 founders."""
    run = optreward.contest(
        "ecology", [WARY] * 3, shares=[1, 3, 7], rare=0, worlds=500, settings=SETTINGS
    )
    won = run.table("worlds").groupby("contender")["share"]
    assert (abs(won.mean() - np.array([1, 3, 7]) / 11) < 4 * won.sem()).all()


def test_founders_are_dealt_in_exact_shares_on_average_and_in_no_order():
    problem = problem_of([WARY, RECKLESS])
    sides = np.array([problem.found(np.array([0.11, 0.89]), "test", n)[1] for n in range(600)])
    assert set((sides == 0).sum(axis=1)) == {3, 4}
    assert abs((sides == 0).mean() - 0.11) < 4 * 0.5 / 30 / 600**0.5
    assert stats.chisquare((sides == 0).sum(axis=0)).pvalue > 0.001


def test_a_founder_has_its_contenders_reward_or_whole_genome():
    settings = {**SETTINGS, "domain.evolved_rewards": ["move"]}
    evolved = optreward.evolve(
        settings={**settings, "domain.meal_reward": 2, "evolution.steps": 50}
    )
    problem = problem_of([WARY, evolved], evolved, settings=settings)
    setup, sides = problem.found(np.full(3, 1 / 3), "test", 1)
    genes = dict(zip(setup.genes.names, setup.start()["agent genomes"].T, strict=True))
    source = evolved.survivors.query("replicate == 1")
    assert set(genes["wound_reward"][sides == 0]) == {-2} and set(
        genes["meal_reward"][sides > 0]
    ) == {2}
    assert set(genes["move_reward"][sides > 0]) <= set(source["move_reward"])
    assert set(genes["action_N_bias"][sides == 2]) <= set(source["action_N_bias"])
    assert not set(genes["action_N_bias"][sides < 2]) & set(source["action_N_bias"])
    assert not setup.payments("agent")["fixed"].any()


def test_results_do_not_depend_on_how_the_work_is_cut():
    problem = problem_of([WARY, WARY], steps=333)
    whole = Unit(np.array([[0.5, 0.5], [0.1, 0.9]]), "test", range(4))
    expected = problem.run(whole, FOREVER).arrays
    assert_parts_agree(
        problem, whole, expected, ([1], range(1, 3), FOREVER), ([0, 1], range(4), 3000)
    )


def test_worlds_can_be_added_and_other_contenders_cannot():
    words = [
        "contest",
        "--reward",
        "meal=1",
        "--reward",
        "birth=10",
        "--shares",
        "1,3",
        *flags(SETTINGS),
    ]
    summary_of(*words, "--worlds", 4, "--out", "grown")
    assert summary_of(*words, "--worlds", 9, "--out", "grown") == summary_of(*words, "--worlds", 9)
    with pytest.raises(optreward.InputError, match="contenders' hash"):
        optreward.contest("ecology", [WARY, RECKLESS], settings=SETTINGS, out="grown")


def test_settings_that_a_contest_cannot_use_are_warned_of(caplog):
    unused = {"domain.evaluation": False, "evolution.strategies": "ERL"}
    optreward.contest("ecology", [WARY, RECKLESS], worlds=2, settings=SETTINGS | unused)
    assert "weights have no effect" in caplog.text and "always under the strategy L" in caplog.text


def test_a_contender_cannot_have_a_learner_of_its_own(caplog):
    with pytest.raises(optreward.InputError, match="brings its own alpha"):
        problem_of([WARY | {"alpha": 0.3}, RECKLESS])
    problem_of([WARY | {"alpha": 0.1}, RECKLESS])
    search = {"method": "cma", "generations": 1, "explain": 0, "lifetimes": 1, "confirm": 2}
    settings = {**SMALL_RUN, "evolution.steps": 5, "learner.alpha": 0.3, "search": search}
    problem_of([optreward.search("ecology", settings=settings), RECKLESS])
    assert "learner.alpha was 0.3 there, and is 0.1 here" in caplog.text


@pytest.mark.parametrize(("share", "undecided"), [(0.5, 0), (0.1, 0), (0.1, 0.5), (0.3, 1)])
def test_the_test_of_a_share_keeps_its_level_and_agrees_with_its_interval(share, undecided):
    generator, trials = np.random.default_rng(0), 1000
    ends = generator.random((trials, 150)) < share
    midway = generator.beta(3 * share, 3 * (1 - share), ends.shape)
    found = [
        mean_share(shares, share)
        for shares in np.where(generator.random(ends.shape) < undecided, midway, ends)
    ]
    assert 0.01 < np.mean([p <= 0.05 for _, p in found]) < 0.07
    assert all(
        (interval["low"] <= share <= interval["high"]) == (p >= 0.05) for interval, p in found
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"rewards": WARY}, "two or more contenders"),
        ({"shares": [1]}, "each of the 2 contenders"),
        ({"shares": [1, 0]}, "above 0"),
        ({"shares": {"reward-1": 1, "reward-2": 200}}, "less than one of the 60 founders"),
        ({"rewards": [WARY, {"move": 1}]}, "once domain.event_rewards names it"),
        ({"rare": 2}, "from 0 to 0.5"),
        ({"spec": "hungry-thirsty"}, "is in the ecology"),
        ({"genomes": "nowhere"}, "not a run folder"),
    ],
)
def test_a_contest_that_cannot_be_is_refused(arguments, words):
    with pytest.raises(optreward.InputError, match=words):
        optreward.contest(**{"rewards": [WARY, RECKLESS], **arguments})
