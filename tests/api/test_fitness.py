"""Users' fitness functions, and ranking by other merits than the mean."""

from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward import InputError
from optreward.estimation.deals import Deal
from optreward.problems.interface import Unit
from optreward.searches.interface import methods
from optreward.searches.ranking import Quantile, Worst
from tests.support import PUBLISHED, ROOT, SMALL, TANGLE, scores, study

OWN = f"{ROOT}/domains/fitness.py"

GAMBLE = """
from optreward import Domain, Outcome

class Gamble(Domain):
    actions = terms = ("safe", "bold")
    events = ("coin",)
    fitness = {"coin": 1}
    fitness_reward = {"bold": 1}
    defaults = {"lifetime": {"steps": 200}, "learner": {"gamma": 0, "q_init": 2, "alpha": 1}}

    def all_environments(self):
        return {"kind": 3, "harsh": 1}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        coins = 1 if action == "safe" else 4 * (environment == "kind")
        yield Outcome(1, 0, ["coin"] * coins, action)
"""


def scored(rewards=(PUBLISHED,), **fitness):
    return optreward.evaluate("hungry-thirsty", rewards, settings={**SMALL, "fitness": fitness})


def test_a_function_of_counts_gets_the_bins_that_the_run_stores():
    run = scored(counts=f"{OWN}:meals_times_drinks")
    sums = run.events.groupby("lifetime")[["meal", "quench"]].sum()
    assert run.lifetimes["fitness"].tolist() == sums.prod(axis=1).tolist()
    assert run.summary["ceiling"] is None and "not a sum" in run.summary["ceiling_reason"]
    late = scored([PUBLISHED] * 9, counts=lambda c: (c["fitness"] * (c["step"] > 2400)).sum(axis=1))
    expected = run.events.query("step > 2400").groupby("lifetime")["meal"].sum()
    assert expected.sum() > 0
    assert late.lifetimes["fitness"].tolist() == expected.tolist() * 8


def test_a_function_of_the_history_gets_what_history_gives():
    run = scored([PUBLISHED, (0, 0, 1, 1), (3e38,) * 4], history=f"{OWN}:fasting")
    for candidate, lifetime in ((0, 0), (0, 23), (1, 7)):
        meals = np.flatnonzero(optreward.history(run, candidate, lifetime=lifetime)["meal"])
        longest = np.diff([0, *meals, 3000]).max()
        assert run.lifetimes["fitness"][24 * candidate + lifetime] == -longest
    assert run.summary["candidates"][2]["diverged"]


def test_histories_are_judged_alike_however_the_work_is_cut():
    tested = {"lifetime.episode": 50, "lifetime.score": "test-episodes", "domain.ending": 0.2}
    plain = study(TANGLE, tested)
    judged = study(TANGLE, {**tested, "fitness.history": lambda steps: steps["fitness"].sum()})
    rewards = np.random.default_rng(0).uniform(-1, 1, (11, 3))
    unit = Unit(plain.space.with_settings(rewards), "cut", range(2, 7), detailed=True)
    expected = plain.problem.run(unit, 10**9).arrays
    assert expected["steps"].max() > plain.problem.steps
    while (reply := judged.problem.run(unit, 1)).continuation:
        unit = reply.continuation
    assert unit.state
    assert all(np.array_equal(expected[name], array) for name, array in reply.arrays.items())


def test_a_search_follows_the_function_and_an_edit_is_another_run():
    Path("own.py").write_text("def fit(counts):\n    return -counts['meal'].sum(axis=1)\n")
    settings = {**SMALL, "fitness.counts": "own.py:fit"}
    summary = optreward.search("hungry-thirsty", settings=settings, out="run").summary
    assert summary["baseline"]["fitness"]["mean"] < summary["best"]["fitness"]["mean"] <= 0
    assert optreward.search("run/spec.toml").summary == summary
    Path("own.py").write_text("def fit(counts):\n    return counts['meal'].sum(axis=1)\n")
    with pytest.raises(InputError, match=r"before own\.py changed"):
        optreward.search("hungry-thirsty", settings=settings, out="run")


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [
        ("counts", "own['meal'].sum()", "a number for each lifetime"),
        ("counts", "own['meal']", r"gave the shape \(3, 100\)"),
        ("counts", "own['meal'].sum(axis=1) / own['meal'].sum()", "when it comes with others"),
        ("counts", "own['meals']", r"own.py, line 2\). Did you mean 'meal'"),
        ("history", "own['reward']", "must give one number"),
        ("history", "None", "gave None"),
        ("history", "float('nan')", "must be finite"),
        ("history", "1e200", "within the limit"),
        ("history", "1 / 0", r"ZeroDivisionError.*line 2"),
    ],
)
def test_a_faulty_function_is_refused_before_any_work(kind, body, message):
    Path("own.py").write_text(f"def fit(own):\n    return {body}\n")
    with pytest.raises(InputError, match=message):
        scored(**{kind: "own.py:fit"})
    assert not Path("runs").exists()


def test_a_function_must_be_found():
    with pytest.raises(InputError, match="Did you mean 'fed_bins'"):
        scored(counts=f"{OWN}:fed_bin")
    with pytest.raises(InputError, match=r"my_file\.py:name"):
        scored(counts="meal > 3")


@pytest.mark.parametrize("method", [m for m, kind in methods().items() if not kind.needs_machines])
@pytest.mark.parametrize("rank_by", ["mean", "quantile", "worst-environment"])
def test_the_winner_is_the_best_by_the_merit_asked_for(method, rank_by):
    Path("own.py").write_text(GAMBLE)
    search = {"method": method, "rank_by": rank_by, "confirm": 400, "budget": 3e6}
    run = optreward.search({"domain": {"name": "own.py:Gamble"}, "search": search})
    best = run.summary["best"]
    if "formula" not in best:
        assert (best["reward"]["safe"] > best["reward"]["bold"]) == (rank_by != "mean")
    if rank_by != "mean":
        assert best["merit"]["low"] > 150 > run.summary["baseline"]["merit"]["high"]
        assert best["fitness"]["mean"] < run.summary["baseline"]["fitness"]["mean"]
        first = run.candidates.query("n > 0").sort_values("rank").iloc[0]
        assert first["low"] <= first["mean"] <= first["high"] and first["mean"] < 300
        assert "merit (95% interval)" in (run.folder / "report.html").read_text("utf-8")


def test_equal_merits_go_by_the_mean_and_the_worst_needs_every_environment():
    deal = Quantile(0, "ties", np.ones(1), 0.1)
    fitness = np.array([[0, 1, 1], [0, 5, 1], [np.nan, 9, 9], [1, 1, 1], [0, 1, 1]])
    assert deal.rank(fitness).order().tolist() == [3, 1, 0, 4]
    with pytest.raises(InputError, match="the worst of 12 environments"):
        worst = {"search.rank_by": "worst-environment"}
        optreward.evaluate("hungry-thirsty", lifetimes=11, settings=worst)


def test_a_files_neighbours_are_its_own_and_part_of_the_runs_identity():
    def mean(folder, number, **options):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "helper.py").write_text(f"K = {number}")
        fit = "import helper\ndef fit(c):\n    return 0 * c['meal'][:, 0] + helper.K"
        Path(folder, "own.py").write_text(fit)
        settings = {**SMALL, "fitness.counts": f"{folder}/own.py:fit"}
        return optreward.evaluate("hungry-thirsty", settings=settings, **options).candidates[
            "mean"
        ][0]

    assert [mean("a", 1, out="run"), mean("b", 2), mean("a", 33)] == [1, 2, 33]
    with pytest.raises(InputError, match=r"before helper\.py changed"):
        mean("a", 444, out="run")


def test_evaluate_gives_the_mean_and_the_merit_of_every_candidate():
    Path("own.py").write_text(GAMBLE)
    spec = {"domain": {"name": "own.py:Gamble"}, "search": {"rank_by": "worst-environment"}}
    many, few = (optreward.evaluate(spec, [(0, 1)] * count + [(1, 0)]) for count in (9, 1))
    assert scores(many)[-2:] == scores(few)
    assert many.finalists.index[0] == 9
    harsh = few.lifetimes.query("environment == 1").groupby("candidate")["fitness"].mean()
    assert few.candidates["merit"].tolist() == pytest.approx(harsh.tolist())


def test_the_intervals_of_merits_cover_their_true_values():
    own, luck = vars(Deal(0, "cover", np.array([0.5, 0.3, 0.2]))), np.random.default_rng(0)
    shift = np.array([0.3, 0, 2])[Deal(**own).environments(range(120))]
    fitness = luck.normal(shift, 1, (2000, 120))
    many = luck.normal(luck.choice([0.3, 0, 2], 2_000_000, p=own["weights"]))
    for deal, truth in ((Quantile(**own, share=0.2), np.quantile(many, 0.2)), (Worst(**own), 0)):
        found = deal.rank(fitness).merit
        assert 0.935 < ((found.low <= truth) & (truth <= found.high)).mean() < 0.995
        assert abs(found.mean.mean() - truth) < 0.03
    assert np.isnan(Quantile(**own, share=0.1).rank(fitness[:, :12]).merit.low).all()
