"""What a search of a trainer concludes from its few lifetimes."""

import numpy as np
import pytest

import optreward
from optreward.reports import controls, findings, variations


def noise(life):
    return np.random.default_rng([life.seed, *(hash(x) % 2**31 for x in life.reward.values())])


def narrow_top(life):
    """Nothing but the user's own reward is any good."""
    far = (life.reward["own"] - 1) ** 2 + sum(x * x for x in list(life.reward.values())[1:])
    return 80 * np.exp(-30 * far) + noise(life).normal(0, 3)


def rescaled(life):
    """Only the product of the reward and the rate counts."""
    step = life.reward["own"] * life.learner["rate"] + 1e-9
    return 100 - 10 * np.log(step / 0.5) ** 2 + noise(life).normal()


def rare(life):
    return float(noise(life).random() < 0.02 + 0.1 * life.reward["x"])


def search(function, baseline, bounds, settings={}):  # noqa: B006
    trainer = {"function": function, "baseline": baseline}
    spec = {"trainer": trainer, "reward": {"bounds": bounds}}
    return optreward.search(spec, settings=settings, workers=1)


@pytest.mark.parametrize("method", ["bayes", "cma", "genetic", "race"])
def test_the_winner_is_never_worse_than_the_baseline_and_the_whole_total_is_used(method):
    bounds = {"own": [0, 3]} | {f"t{n}": [-1, 2] for n in range(3 if method == "race" else 11)}
    run = search(
        narrow_top, {"own": 1}, bounds, {"search.method": method, "search.total_lifetimes": 80}
    )
    assert run.summary["winning_control"] == "baseline"
    assert run.best["fitness"]["mean"] == pytest.approx(80, abs=3)
    assert run.summary["gain_over"]["baseline"]["mean"] == 0
    assert "so the winner is baseline" in controls.headline(run)[0]
    if method == "bayes":
        assert run.summary["lifetimes"] == 80


def test_terms_that_the_total_cannot_test_are_said_to_be_untested():
    bounds = {f"t{n}": [0, 1] for n in range(8)}
    run = search(lambda life: life.reward["t0"], {"t0": 0}, bounds, {"search.total_lifetimes": 60})
    assert run.summary["lifetimes"] == 60 and run.summary["explanation"]["terms"] == {}
    assert "untested" in variations.mattering(run)[0]


def test_the_baseline_has_learner_settings_of_its_own():
    settings = {"learner.rate": [0.001, 1.0], "search.total_lifetimes": 90}
    summary = search(rescaled, {"own": 1}, {"own": [0, 30]}, settings).summary
    assert 0.35 < summary["baseline"]["learner"]["rate"] < 0.7
    assert abs(summary["gain_over"]["baseline"]["mean"]) < 2


def test_a_higher_total_goes_on_with_the_trainings_of_a_lower_one():
    def trained(total):
        settings = {"learner.rate": [0.001, 1.0], "search.total_lifetimes": total}
        table = search(rescaled, {"own": 1}, {"own": [0, 30]}, settings).trainings
        return set(table.query("purpose == 'choose'")[["own", "rate", "seed"]].itertuples(False))

    fewer, more = trained(70), trained(100)
    assert len(fewer - more) <= 2 and len(more) > len(fewer) + 15


def test_a_rare_gain_is_undecided_and_never_a_tie():
    for seed in range(3):
        run = search(rare, {"x": 0}, {"x": [0, 1]}, {"seed": seed, "search.total_lifetimes": 80})
        gain, said = run.summary["gain_over"]["baseline"], " ".join(controls.headline(run))
        if not run.summary["winning_control"]:
            assert gain["low"] < -0.1 and gain["high"] > 0.15
            assert "undecided" in said and "lifetimes would decide" in said
        assert 0 <= run.best["fitness"]["low"] < 0.12 < run.best["fitness"]["high"] <= 1


def test_a_stated_range_gives_an_interval_where_there_was_none_and_trains_nothing_again():
    spec = {"trainer": {"function": lambda life: 0.0}, "reward": {"bounds": {"x": [0, 1]}}}

    def evaluate(settings):
        return optreward.evaluate(spec, [1], lifetimes=10, settings=settings, out="run", workers=1)

    assert evaluate({}).best["fitness"]["high"] is None
    assert "state the range" in " ".join(findings.of_run(optreward.load("run")))
    run = evaluate({"fitness.range": [0, 1]})
    assert run.best["fitness"]["high"] == pytest.approx(1 - 0.025**0.1)
    assert run.record["attempts"][-1]["simulated"] == 0
    with pytest.raises(optreward.InputError, match=r"scored 0\.0, which is outside fitness\.range"):
        evaluate({"fitness.range": [0.5, "none"]})


def test_lifetimes_that_are_asked_for_each_term_come_on_top_of_the_usual_total():
    bounds = {f"t{n}": [0, 1] for n in range(4)}
    settings = {"search.explain": 16, "search.confirm": 16}
    run = search(lambda life: life.reward["t0"], {"t0": 0}, bounds, settings)
    terms = run.summary["explanation"]["terms"]
    assert run.record["spec"]["search"]["total_lifetimes"] == 100 + 2 * 16 + 4 * 16
    assert terms["t0"]["worth"]["n"] == 16
    assert [name for name in terms if terms[name]["matters"]] == ["t0"]


@pytest.mark.parametrize("scores", [(0.3, 0.1 + 0.2), (1e17, 1e17)])
def test_lifetimes_that_differ_only_by_rounding_have_a_report_and_no_interval(scores):
    trainer = {"function": lambda life: scores[life.seed % 2]}
    run = optreward.evaluate({"trainer": trainer, "reward": {"values": {"x": 1}}}, [1], lifetimes=8)
    assert run.best["fitness"]["low"] is None
    assert "state the range" in (run.folder / "report.html").read_text("utf-8")
