import numpy as np
import pandas as pd
import pytest

import optreward
from optreward import InputError
from tests.support import PUBLISHED, SMALL, TERMS, scores


def evaluate(rewards=None, lifetimes=None, **settings):
    return optreward.evaluate(
        "hungry-thirsty", rewards, lifetimes=lifetimes, settings=SMALL | settings
    )


def test_every_way_to_give_a_reward_gives_the_same_candidate():
    by_name = dict(zip(TERMS[::-1], PUBLISHED[::-1], strict=True))
    forms = [PUBLISHED, np.array(PUBLISHED), "-0.05,-0.01,1,0.5", by_name, pd.DataFrame([by_name])]
    forms.append(np.array([PUBLISHED]))
    assert scores(evaluate(forms)) == scores(evaluate(PUBLISHED)) * len(forms)


def test_a_score_does_not_depend_on_the_company_it_keeps():
    crowd = [*np.random.default_rng(0).uniform(-1, 1, (40, 4)), PUBLISHED]
    run = evaluate(crowd)
    assert scores(run)[-1:] == scores(evaluate(PUBLISHED))
    assert list(run.finalists.index) == list(run.candidates["mean"].nlargest(8).index)
    rerun = optreward.evaluate(run.folder / "spec.toml", run.folder / "rewards.csv")
    assert rerun.summary == run.summary


def test_without_rewards_it_scores_the_fitness_based_one_at_each_setting():
    table = evaluate(**{"learner.epsilon": [0.1, 0.3]}).candidates
    assert table[[*TERMS, "epsilon"]].to_numpy().tolist() == [[0, 0, 1, 1, 0.1], [0, 0, 1, 1, 0.3]]


def test_a_search_gives_its_best_with_its_settings():
    found = optreward.search("hungry-thirsty", settings={**SMALL, "learner.alpha": [0.3, 0.5]})
    (again,) = evaluate(found).summary["candidates"]
    best = found.summary["best"]
    assert (again["reward"], again["learner"]) == (best["reward"], best["learner"])
    spelt_out = {"domain": {"name": "hungry-thirsty"}, "learner": {"alpha": 0.1}}
    assert optreward.evaluate(spelt_out, found, settings=SMALL).summary["candidates"] == [again]
    assert evaluate(found, **{"learner.alpha": 0.2}).candidates["alpha"].tolist() == [0.2]


def test_events_add_up_to_fitness_and_test_episodes_count_as_steps():
    run = evaluate(PUBLISHED, **{"lifetime.episode": 200, "lifetime.score": "test-episodes"})
    assert run.summary["steps"] == 24 * 6000
    meals = run.events.groupby("lifetime")["meal"].sum()
    assert meals.sum() > 0
    assert meals.tolist() == run.lifetimes["fitness"].tolist()


def test_one_lifetime_and_divergence_are_reported_as_unknown():
    fine, diverged = evaluate([PUBLISHED, [3e38] * 4], lifetimes=1).summary["candidates"]
    assert (fine["fitness"]["n"], fine["fitness"]["low"], fine["diverged"]) == (1, None, False)
    assert (diverged["fitness"]["mean"], diverged["diverged"]) == (None, True)


@pytest.mark.parametrize(
    ("rewards", "words"),
    [
        ([1, 2, 3], "3 value.*hungry_thirsty, hungry_quenched, fed_thirsty, fed_quenched"),
        ("0,0,x,1", "fed_thirsty = 'x'"),
        ([0, 0, np.nan, 1], "not a finite number"),
        ([], "no rewards"),
        ("missing.csv", "Cannot read"),
    ],
)
def test_bad_rewards_are_refused(rewards, words):
    with pytest.raises(InputError, match=words):
        evaluate(rewards)
