"""Formulas in the commands: giving them, searching their constants, and evolving them."""

import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward import InputError
from optreward.kinds.registry import resolve
from optreward.reports import controls
from optreward.searches.interface import methods
from tests.planted import Corridor
from tests.searches.toy import play
from tests.simulators.drift import Drift
from tests.support import ROOT, SMALL, command, scores

QUICK = {key: own for key, own in SMALL.items() if key != "reward.values"}
TUNED = QUICK | {"reward.formula": "meal - a + b * (meal - q)", "reward.constants": ["a", "b"]}
EVOLVED = QUICK | {
    "search": {"method": "program", "founders": 48, "population": 16, "generations": 3}
}
del EVOLVED["search.method"]
HOMEOSTAT = {"domain": {"name": f"{ROOT}/domains/homeostat.py:Homeostat"}}
CONTROLS = ["weighted", "retuned", "shifted", "baseline"]


def evaluate(rewards, spec="hungry-thirsty", **options):
    return optreward.evaluate(spec, rewards, settings=QUICK, **options)


@pytest.mark.parametrize(
    "text",
    [
        'name,formula\nbold,"max(meal, 0.5 * quench) - 0.01"\nshy,-0.1 * (not fed)\n',
        "Name,Formula\r\n\r\nbold,MAX(Meal, 0.5 * quench) - 0.01\r\nshy,'-0.1 * (not fed)\r\n",
        "My ideas\n\nformula;name\nmax(meal, 0.5 * quench) - 0.01;bold\n-0.1 * (not fed);shy\n;\n",
        "formula,name\nmax(meal, 0.5 * quench) - 0.01,bold\n-0.1 * (not fed),shy\n",
    ],
)
def test_a_file_of_formulas_reads_as_it_was_typed_or_saved(text):
    Path("ideas.csv").write_text(text)
    named = {"bold": "max(meal, 0.5 * quench) - 0.01", "shy": "-0.1 * (not fed)"}
    found = evaluate(Path("ideas.csv"))
    assert found.summary == evaluate(named).summary
    assert {own["name"]: own["formula"] for own in found.summary["candidates"]} == named


def test_a_formula_that_is_only_a_terms_name_is_no_header():
    Path("ideas.csv").write_text("formula\nfood - 0.01\nfood\n-1\n")
    run = optreward.evaluate("food-grid", Path("ideas.csv"), lifetimes=2)
    assert run.candidates["formula"].tolist() == ["food - 0.01", "food", "-1"]
    named = optreward.evaluate(
        "food-grid", {"a": "food - 0.01", "food": "food", "b": "-1"}, lifetimes=2
    )
    listed = optreward.evaluate("food-grid", ["food - 0.01", "food", "formula=-1"], lifetimes=2)
    assert named.candidates.equals(run.candidates)
    assert listed.candidates.equals(run.candidates)


def test_a_doubtful_comma_is_refused_and_so_is_a_formula_without_its_constants(caplog):
    Path("ideas.csv").write_text("name;formula\na;max(meal,0,5)\n")
    with pytest.raises(InputError, match="may be a decimal one"):
        evaluate(Path("ideas.csv"))
    with pytest.raises(InputError, match="gives no value for a, which its formula uses"):
        optreward.evaluate("hungry-thirsty", "meal - a", settings=TUNED)
    optreward.evaluate("hungry-thirsty", "b=0.5", settings=TUNED)
    assert "gives no value for a, so 0 is used" in caplog.text


@pytest.mark.parametrize(
    ("row", "doubtful"),
    [
        ("notes\nmeal - 0,01", True),
        ("notes\nmeal - 1,5", True),
        ("notes\nmeal - 0,01 * fed,", True),
        ("name\nmeal - 0,5", True),
        ("name\nmeal - 1,5", False),
        ('notes\n"meal - 1",5 tries', False),
        ("notes\nmeal - 0.5,2 tries", False),
        ("notes\nmeal - 1,0.25", False),
        ("notes\nmeal - 1,plain", False),
    ],
)
def test_a_comma_that_may_cut_a_formula_short_is_refused(row, doubtful):
    Path("ideas.csv").write_text(f"formula,{row}\n")
    with pytest.raises(InputError, match="may be a decimal one") if doubtful else nullcontext():
        evaluate(Path("ideas.csv"))


def test_a_missing_formula_is_blank_in_any_type_of_column():
    table = pd.DataFrame({"formula": ["2 * food", None], "food": [0, 1]})
    plain, nullable = (
        optreward.evaluate("food-grid", own, lifetimes=1).summary["candidates"]
        for own in (table.astype(object), table.convert_dtypes())
    )
    assert {own["formula"] for own in plain} == {"2 * food", "food"}
    assert nullable == plain


def test_controls_that_were_hardly_tuned_are_named():
    run = optreward.search(
        "hungry-thirsty", settings=TUNED | {"reward.values": 0.01, "search.confirm": 960}
    )
    assert not controls.undertuned(run)
    run.summary["weighted"] = run.summary["baseline"]
    assert "in tuning weighted, which did worse" in controls.undertuned(run)[0]


def test_formulas_and_sums_are_ranked_together_and_can_be_scored_again():
    plain = {"fed_thirsty": 1, "fed_quenched": 1, "reward_shift": -0.01, "alpha": 0.3}
    run = evaluate(
        [plain, {"formula": "meal - 0.01", "alpha": 0.3}, "name=x,formula=min(meal, q >= 0)"],
        out="run",
    )
    assert (
        run.candidates["mean"][0]
        == run.candidates["mean"][1]
        == evaluate(plain).candidates["mean"][0]
    )
    assert scores(optreward.evaluate("run/spec.toml", Path("run/rewards.csv"))) == scores(run)
    first = run.lifetimes.query("candidate == 2")["fitness"].iloc[0]
    assert optreward.history(run, "x")["fitness"].sum() == first


def test_the_diagnosis_names_the_part_that_misleads():
    rewards = {
        "farm": "goal + 0.5 * coin ** 2",
        "sound": "goal + 0.1 * forward",
        "moody": "goal - q",
    }
    run = optreward.evaluate(Corridor, rewards)
    farm, sound, moody = (own["diagnosis"] for own in run.summary["candidates"])
    assert "a loop that pays 0.5 * coin ** 2" in farm["sentence"]
    assert farm["earned"]["0.5 * coin ** 2"] == pytest.approx(farm["events"]["coins"] / 2)
    summed = optreward.evaluate(Corridor, [{"goal": 1, "coin": 0.5}, {"goal": 1, "forward": 0.1}])
    assert sound["cause"] == summed.summary["candidates"][1]["diagnosis"]["cause"] == "sound"
    assert farm["tau"] < 0 < sound["tau"]
    assert moody["cause"] is None
    assert moody["earned"]["goal"] == pytest.approx(moody["events"]["arrivals"])


@pytest.mark.parametrize("method", ["exhaustive", "race", "cma", "genetic", "bayes"])
def test_every_method_searches_the_constants_beside_the_controls(method):
    effort = {"search.trials": 30} if method == "bayes" else {}
    effort |= {"search.generations": 3} if "generations" in methods()[method].model_fields else {}
    run = optreward.search(
        "hungry-thirsty", settings=TUNED | effort | {"search.method": method, "search.confirm": 960}
    )
    assert list(run.finalists.index) == ["best", *CONTROLS]
    assert list((run.summary["outdone"] or run.best)["reward"]) == run.record["terms"] == ["a", "b"]
    assert run.summary["gain_over"]["baseline"]["low"] > 0
    for name in run.finalists.index:
        first = run.lifetimes.query("candidate == @name")["fitness"].iloc[0]
        assert optreward.history(run, name)["fitness"].sum() == first


def test_the_controls_are_what_searches_without_formulas_find():
    run = optreward.search("hungry-thirsty", settings=TUNED | {"reward.values": 0.01})
    plain = optreward.search("hungry-thirsty", settings=SMALL).summary
    for name in ("shifted", "baseline"):
        assert run.summary[name]["fitness"] == plain[name]["fitness"]
    assert run.summary["weighted"]["fitness"]["high"] > plain["best"]["fitness"]["mean"]
    assert run.summary["retuned"]["fitness"]["low"] > plain["shifted"]["fitness"]["high"]
    assert run.summary["weighted"]["learner"] == plain["best"]["learner"]


def test_a_sweep_varies_the_formula():
    vary = {"reward.formula": ["meal", "meal - 0.01"]}
    table = optreward.sweep("hungry-thirsty", vary, command="evaluate", settings=QUICK).sweep
    assert (
        table["fitness"].tolist()
        == evaluate({"a": "meal", "b": "meal - 0.01"}).candidates["mean"].tolist()
    )


def test_a_program_finds_a_drive_where_no_sum_does_well():
    search = {
        "method": "program",
        "founders": 400,
        "population": 32,
        "generations": 6,
        "confirm": 480,
    }
    run = optreward.search(HOMEOSTAT, settings={"search": search | {"lifetimes": 36}}, out="run")
    best, why = run.summary["best"], run.summary["explanation"]
    assert best["fitness"]["low"] > 2.5 * run.summary["weighted"]["fitness"]["high"]
    assert re.search(
        "energy|fullness", str(max(why["parts"], key=lambda own: own["worth"]["mean"]))
    )
    sizes = [own["size"] for own in why["front"]]
    assert sizes == sorted(set(sizes))
    assert why["front"][-1]["formula"] == best["formula"]
    assert why["front"][0]["fitness"]["high"] < best["fitness"]["low"]
    assert run.candidates["size"].max() <= 31
    page = Path("run/report.html").read_text("utf-8")
    assert all(
        words in page for words in ("<math", "What each part is worth", "Fitness against size")
    )
    again = optreward.evaluate(HOMEOSTAT, run).summary["candidates"][0]
    assert again["formula"] == best["formula"]
    assert again["fitness"]["mean"] == pytest.approx(best["fitness"]["mean"], rel=0.1)


def test_a_program_keeps_a_lineage_resumes_and_starts_from_earlier_work():
    run = optreward.search("hungry-thirsty", settings=EVOLVED, out="run")
    again = optreward.search("hungry-thirsty", settings=EVOLVED, out="run", workers=1)
    assert again.summary == run.summary
    assert again.record["attempts"][1]["simulated"] == 0
    assert run.lineage["formula"].is_unique
    assert "size" in str(optreward.analyse(run).summary)
    Path("idea.csv").write_text("formula,alpha\nmeal - 0.0123,0.9\n")
    given = {"reward.formula": "meal - a * tanh(x)", "reward.constants": "a"}
    later = optreward.search(
        "hungry-thirsty", settings=EVOLVED | given | {"search.start": ["idea.csv", run]}
    )
    assert later.lineage["formula"][:2].tolist() == [
        "meal - 0.0123",
        run.summary["best"]["formula"],
    ]
    assert set(later.candidates["alpha"]) == {0.1}
    assert later.lineage["formula"][:48].str.contains("tanh(x)", regex=False).sum() >= 10


@pytest.mark.parametrize("allowance", [3000, 12_000])
def test_a_budget_leaves_room_to_cut_down_and_tune(allowance, monkeypatch):
    made = resolve(
        "hungry-thirsty", {"search.method": "program", "search.founders": 48}
    ).for_search()
    search, spent = made.search.begin(made.space, made.deal("toy"), allowance), []
    move_on = search._move_on
    monkeypatch.setattr(search, "_move_on", lambda: (spent.append(search.spent), move_on()))
    _, asked = play(search, lambda rows: rows[:, -31:].clip(-1, 1).sum(axis=1))
    assert len(asked) <= allowance
    assert len(set(spent)) >= 5  # Rounds of tuning, and the cuts around them.


def test_swapped_names_of_variables_are_another_run(monkeypatch):
    """The domain's own file is unchanged, because it inherits them."""

    def name(first, second):
        def variables(self, state):
            return {first: state, second: 5 * state}

        monkeypatch.setattr("tests.planted.Corridor.variables", variables, raising=False)

    Path("own.py").write_text("from tests.planted import Corridor\nclass Own(Corridor): pass\n")
    spec = {"domain": {"name": "own.py:Own"}, "reward": {"formula": "goal - near"}}
    name("near", "far")
    optreward.evaluate(spec, lifetimes=1, out="run")
    name("far", "near")
    with pytest.raises(InputError, match="holds another run: its formulas' inputs"):
        optreward.evaluate(spec, lifetimes=1, out="run")


def test_notes_beside_the_terms_are_not_taken_for_formulas():
    Path("old.csv").write_text("food,formula,format\n0.5,half of it,x\n")
    (found,) = optreward.evaluate("food-grid", Path("old.csv"), lifetimes=1).summary["candidates"]
    assert (found["reward"], "formula" in found) == ({"food": 0.5}, False)


def test_formulas_that_pay_alike_are_tried_once():
    made = resolve("hungry-thirsty", EVOLVED | {"search.inputs": ["meal", "fed"]}).for_search()
    genome = made.search.genome(made.space)
    rows = genome.founders(150, np.random.default_rng(0))
    probe, (meal, fed) = genome.variation.probe, made.space.formulas.alphabet.inputs
    assert (
        probe.fingerprint(meal)
        == probe.fingerprint(fed)
        == probe.fingerprint(made.space.formulas.baseline)
    )
    assert len({probe.pay(made.space.layout.tree(row)).tobytes() for row in rows}) == len(rows)


@pytest.mark.parametrize(
    "more",
    [{"search.method": "program"}, {"reward.formula": "own - a * x ** 2", "reward.constants": "a"}],
)
def test_a_simulator_is_searched_within_its_total(more):
    settings = {"learner.name": "tile-q", "search.total_lifetimes": 900, "search.confirm": 8}
    run = optreward.search(Drift, settings=settings | more)
    assert list(run.finalists.index) == ["best", *CONTROLS]
    assert run.summary["steps"] <= 900 * 370
    assert run.summary["explanation"]["parts"]


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("hungry-thirsty", {"reward.constants": "a"}, "Add reward.formula"),
        (
            "hungry-thirsty",
            {"reward.formula": "meal", "reward.constants": "a"},
            "not in reward.formula",
        ),
        (
            "hungry-thirsty",
            {"reward.formula": "alpha", "reward.constants": "alpha"},
            "learner setting",
        ),
        ("hungry-thirsty", {"reward.formula": "x", "reward.constants": "x"}, "an input"),
        (
            "hungry-thirsty",
            {"reward.formula": "meal", "reward.features": "novelty"},
            "Remove reward.features",
        ),
        ("hungry-thirsty", {"reward.formula": "q", "learner.name": "ppo"}, "no values of actions"),
        ("hungry-thirsty", {"reward.formula": "q", "learner.alpha": 2.5}, "upper limit of 2"),
        (
            "hungry-thirsty",
            {"search.method": "program", "search.inputs": "mael"},
            "Did you mean 'meal'",
        ),
        (
            "hungry-thirsty",
            {"search.method": "program", "search.max_size": 2},
            "size of the baseline",
        ),
        ("pendulum", {"reward.formula": "action_novelty"}, "continuous"),
        ("foraging", {"reward.formula": "worm"}, "cannot learn from a formula"),
        ("office", {"reward.formula": "machine * novelty", "learner.name": "crm"}, "mixes that"),
        ("ecology", {"search.method": "program"}, "list of weights in a genome"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(spec, settings, message):
    with pytest.raises(InputError, match=message):
        optreward.search(spec, settings=settings)
    assert not Path("runs").exists()


def test_a_fault_in_a_file_exits_2_with_its_line_and_column():
    Path("ideas.csv").write_text("name,formula\na,meal\nb,meal + 2 * quenhc\n")
    done = command("evaluate", "hungry-thirsty", "--rewards", "ideas.csv")
    assert done.returncode == 2
    assert "line 3, formula, column 12: unknown name 'quenhc'. Did you mean 'quench'" in done.stderr
    assert "  meal + 2 * quenhc\n             ^^^^^^" in done.stderr


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda state: [state], "It must be like"),
        (lambda state: {"a": "high"}, "not a finite number"),
        (lambda state: {f"a{state}": 1}, "must always be the same"),
    ],
)
def test_a_domains_bad_variables_are_named(given, message):
    class Odd(Corridor):
        def variables(self, state):
            return given(state)

    with pytest.raises(InputError, match=message):
        optreward.evaluate(Odd, {"formula": "goal"})
    assert optreward.evaluate(Odd, lifetimes=1).summary
