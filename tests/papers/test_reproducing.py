import math
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.analysis.fitness import ratio_of
from optreward.analysis.means import Sample, interval
from optreward.papers import booth_2023, dubey_2022, niekum_2010, singh_2009, sorg_2010
from optreward.papers.claims import FAR_MORE, NO_DIFFERENCE, POSITIVE, Claim, Length, Source, ours
from optreward.papers.lab import Lab
from optreward.papers.singh_2009 import boxes, hungry_thirsty
from tests.papers.evidence import assert_every_claim_shows_its_evidence
from tests.support import ROOT

NAN = float("nan")


@pytest.mark.parametrize(
    ("claimed", "intervals", "verdict"),
    [
        (FAR_MORE, [(1.6, 9)], "reproduced"),
        (FAR_MORE, [(1.4, 9)], "inconclusive"),
        (FAR_MORE, [(1.1, 1.4)], "differs"),
        (FAR_MORE, [(1.4, 1.5)], "differs"),
        (FAR_MORE, [(1.5, 1.5)], "inconclusive"),
        (NO_DIFFERENCE, [(1, 1)], "inconclusive"),
        (FAR_MORE, [(1.5, 1.6)], "inconclusive"),
        (FAR_MORE, [(NAN, NAN)], "inconclusive"),
        (FAR_MORE, [(1.6, 9), (1.4, 20)], "inconclusive"),
        (FAR_MORE, [(1.4, 9), (1.1, 1.2)], "differs"),
        (NO_DIFFERENCE, [(0.9, 1.1)], "reproduced"),
        (NO_DIFFERENCE, [(0.5, 2)], "inconclusive"),
        (NO_DIFFERENCE, [(1.3, 2)], "differs"),
    ],
)
def test_a_verdict_is_where_the_interval_lies(claimed, intervals, verdict):
    low, high = np.array(intervals, float).T
    measured = interval((low + high) / 2, low, high, 100)
    row = Claim("", Source(""), "", measured, claimed).row("paper", "the grid")
    assert row["verdict"] == verdict
    assert row["unpublished"] == ("the grid" if verdict == "differs" else "")
    assert bool(row["reason"]) == (verdict == "inconclusive")


@pytest.mark.parametrize("measured", [1.2, 2])
@pytest.mark.parametrize(
    ("steps", "exactly", "fault"),
    [(999, False, "short"), (1000, True, ""), (1001, False, ""), (1001, True, "long")],
)
def test_a_study_of_the_wrong_length_gives_no_verdict(measured, steps, exactly, fault):
    needs = (Length("lives", 5, 5), Length("worlds", steps, 1000, exactly))
    found = interval(measured, measured - 0.1, measured + 0.1, 100)
    verdict, reason = Claim("", ours(), "", found, FAR_MORE, needs=needs).judged()
    assert (verdict == "inconclusive") == bool(fault)
    if fault:
        assert (
            f"too {fault}: the claim needs worlds of 1,000 steps, and these had {steps:,}" in reason
        )


def test_a_thing_compared_with_itself_gives_no_verdict():
    same = Sample.of(np.random.default_rng(0).uniform(5, 6, 500), 0, 10)
    for measured, claimed in (
        (same.over(same), NO_DIFFERENCE),
        (same.over(same), FAR_MORE),
        (same.minus(same).mean(), POSITIVE),
    ):
        verdict, reason = Claim("", ours(), "", measured, claimed).judged()
        assert verdict == "inconclusive" and "compared with itself" in reason


def test_the_lifetimes_that_an_open_claim_asks_for_mostly_decide_it():
    generator = np.random.default_rng(0)

    def judged(values):
        return Claim("", ours(), "", Sample.of(values, -1, 1.2).mean(), POSITIVE).judged()

    verdict, reason = judged(np.linspace(-0.9, 1.1, 30))
    assert verdict == "inconclusive"
    needed = int(re.fullmatch(r"About ([\d,]+) lifetimes would decide it.", reason)[1])
    verdicts = [judged(generator.uniform(-0.9, 1.1, needed))[0] for _ in range(300)]
    assert 0.7 < verdicts.count("reproduced") / 300 < 0.95


def test_a_claim_of_several_parts_needs_only_the_lifetimes_that_refute_one():
    def reason(*means):
        measured = interval(means, np.subtract(means, 2), np.add(means, 2), 100)
        return Claim("", ours(), "", measured, POSITIVE).judged()[1]

    assert reason(0.5, -1) == reason(-1) == reason(1) != reason(0.5) == reason(0.5, 1)


def test_intervals_for_ratios_cover_the_true_ratio():
    run = optreward.evaluate("hungry-thirsty", lifetimes=240, settings={"lifetime.steps": 1})
    scale, generator = 1 + run.lifetimes["environment"].to_numpy(), np.random.default_rng(0)
    covered = 0
    for _ in range(200):
        shared, apart = generator.exponential(scale, (2, 240))
        found = ratio_of(run, 2 * shared + apart, shared)
        covered += found.low[0] < 3 < found.high[0]
    assert covered >= 0.93 * 200


def test_singh_2009_at_a_small_size_measures_every_claim_and_resumes(capsys):
    small = {"lifetime.steps": 2000, "search.lifetimes": 2, "search.confirm": 48}
    run = optreward.reproduce("singh-2009", settings=small, out="run", progress=True)
    assert "== singh-2009: boxes-step-grid\n" in capsys.readouterr().err
    assert list(run.claims)[:5] == ["paper", "claim", "published", "measured", "verdict"]
    assert_every_claim_shows_its_evidence(run)
    assert set(run.claims["verdict"]) == {"inconclusive"}
    page = (run.folder / "report.html").read_text("utf-8")
    assert "lifetime.steps = 2000" in page
    assert "the claim needs lives of 75,000 steps, and these had 2,000." in page
    assert "For 25 claims, the study was too short" in page
    assert "Boxes STEP: boxes opened" in page
    assert "values are for being hungry and thirsty, hungry only" in page
    assert "verdicts can change with <code>--full" in page
    assert optreward.reproduce("singh-2009", settings=small, out="run").summary == run.summary
    assert optreward.load("run/singh-2009/boxes-step-grid").record["attempts"][1]["simulated"] == 0


def test_singhs_rewards_meet_rivals_that_really_differ(monkeypatch):
    """The published rewards are made the best of their grids."""
    hungry = [[-0.05, 1], [-0.01], [1], [0.5]]
    values = dict(zip(hungry_thirsty.TERMS, hungry, strict=True))
    monkeypatch.setitem(hungry_thirsty.GRID, "reward.values", values)
    values = dict(zip(boxes.TERMS, [[-0.1, 0.1], [0], [0.02], [1], [0.5, 1]], strict=True))
    monkeypatch.setitem(boxes.GRID, "reward.values", values)
    run = optreward.reproduce(
        "singh-2009", settings={"search.lifetimes": 12, "search.confirm": 480}
    )
    claims = {each["claim"]: each for each in run.summary["claims"]}
    for name in ("(-0.05, -0.01, 1, 0.5)", "A reward of that shape"):
        claim = claims[f"{name} is as good as any"]
        assert claim["verdict"] == "reproduced" and claim["estimate"]["low"] > 1
    first, second = (claims[name] for name in claims if name.startswith("No thirst penalty"))
    assert "over (-0.01, -0.01, 1, 0.5)" in first["measure"] and first["verdict"] != "reproduced"
    assert "over (0, -0.01, 1, 0.5)" in second["measure"] and second["verdict"] == "reproduced"


def test_the_full_grids_have_the_published_sizes():
    sizes = [
        math.prod(map(len, p.FULL_GRID["reward.values"].values())) for p in (hungry_thirsty, boxes)
    ]
    assert [*sizes, len(booth_2023.their_rewards())] == [3240, 54_000, 5196]


def test_singh_2009_in_full_searches_learner_settings(monkeypatch):
    monkeypatch.setattr(singh_2009, "LEARNERS", {"learner.alpha": [0.2, 0.5]})
    monkeypatch.setitem(boxes.FULL_GRID, "reward.values", [-0.1, 0, 0.1, 1])
    small = {"lifetime.steps": 500, "search.lifetimes": 2, "search.confirm": 12}
    run = optreward.reproduce("singh-2009", full=True, settings=small)
    assert "at alpha 0." in run.claims["measured"][0]
    assert "--full" in run.record["rerun"]


def test_booth_2023_at_a_small_size():
    small = {"lifetime.steps": 8000, "search.lifetimes": 12, "search.confirm": 24}
    run = optreward.reproduce("booth-2023", settings=small)
    assert_every_claim_shows_its_evidence(run)
    claims = run.claims
    assert set(claims["paper"]) == {"booth-2023"}
    assert set(claims["verdict"]) == {"inconclusive"}  # Lives a fiftieth as long.


def test_booths_published_winners_meet_the_reference_figures():
    terms = ["hungry_thirsty", "hungry_quenched", "fed_thirsty", "fed_quenched"]
    winners = [{**dict(zip(terms, r, strict=True)), "gamma": g} for r, g, _ in booth_2023.WINNERS]
    found = optreward.evaluate(ROOT / "searches/booth-2023.toml", winners, lifetimes=120)
    assert found.candidates["mean"].tolist() == pytest.approx([95_000, 87_000], rel=0.03)


@pytest.mark.skipif(
    "OPTREWARD_REFERENCE" not in os.environ, reason="OPTREWARD_REFERENCE is not set"
)
def test_scores_correlate_with_those_that_booth_et_al_published():
    path = Path(os.environ["OPTREWARD_REFERENCE"], "booth-2023/scores.csv")
    settings = {**booth_2023.SETTINGS, "lifetime.steps": 5000 * 200}
    ours = optreward.evaluate("hungry-thirsty", path, lifetimes=24, settings=settings).candidates
    correlation = ours["mean"].corr(pd.read_csv(path)["published_fitness"])
    print(f"correlation {correlation:.3f}")
    assert correlation >= 0.9


def test_settings_that_would_change_a_claim_are_refused():
    with pytest.raises(optreward.InputError, match="cannot change 'reward"):
        optreward.reproduce(settings={"reward.values": [1]})


def test_sorg_2010_at_a_small_size():
    small = {"lifetime.steps": 600, "search.lifetimes": 1, "search.confirm": 8}
    run = optreward.reproduce("sorg-2010", settings=small, out="run")
    assert_every_claim_shows_its_evidence(run)
    assert set(run.claims["verdict"]) == {"inconclusive"}
    depth_six = run.summary["claims"][6]["estimate"]["mean"]
    assert depth_six == pytest.approx(0.15, rel=0.15)  # It needs only its model.
    assert "weak evidence" in (run.folder / "report.html").read_text("utf-8")
    assert optreward.reproduce("sorg-2010", settings=small, out="run").summary == run.summary


def test_foraging_meets_the_reference_figures():
    late = {"fitness.counts": sorg_2010.late_rate}
    fixed = {"learner.alpha": 0, "learner.depth": [0, 6]}
    found = optreward.evaluate("foraging", lifetimes=12, settings=late | fixed).candidates
    assert found["mean"].tolist() == pytest.approx([0.008, 0.144], abs=0.003)
    hidden = {**late, **sorg_2010.HIDDEN, "learner.alpha": [0, 7e-4]}
    found = optreward.evaluate("foraging", lifetimes=24, settings=hidden).candidates
    assert (abs(found["mean"] - [0.004, 0.076]) < 3.5 * found["sd"] / 24**0.5 + 0.001).all()
    ceiling = optreward.evaluate("foraging", lifetimes=1).summary["ceiling"]
    assert ceiling / 5000 == pytest.approx(0.144, abs=0.001)


def test_dubey_2022_at_a_small_size(monkeypatch):
    monkeypatch.setattr(dubey_2022, "WEIGHTS", [0, 0.7])
    monkeypatch.setattr(dubey_2022, "WORLDS", dict.fromkeys(dubey_2022.WORLDS, 2500))
    small = {"search.lifetimes": 12, "search.confirm": 240}
    run = optreward.reproduce("dubey-2022", settings=small, out="run")
    claims = run.claims
    assert optreward.load("run/dubey-2022/fixed-objective").summary["winning_control"]
    assert "; 0.7 * food at alpha" in claims["measured"][2]  # The control does not stand in for it.
    assert_every_claim_shows_its_evidence(run)
    assert claims["verdict"][:2].tolist() == ["reproduced", "differs"]
    assert set(claims["verdict"][2:6]) == {"reproduced"}  # The independent study's fixed world.


def test_niekum_2010_at_a_small_size():
    small = {"lifetime.steps": 6000, "search.lifetimes": 12, "search.confirm": 240}
    run = optreward.reproduce("niekum-2010", settings=small, out="run")
    assert_every_claim_shows_its_evidence(run)
    varied, _, short = run.summary["claims"]
    assert varied["estimate"]["low"] > 0 and short["estimate"]["low"] > 0
    assert set(run.claims["verdict"]) == {"inconclusive"}  # These lives are too short.
    assert optreward.load("run/niekum-2010/changing").record["spec"]["domain"]["swap"] == 3000


def test_niekums_claim_is_about_the_evolved_formula_even_where_a_control_wins(tmp_path):
    """A few formulas of the agent's place alone cannot match a weighted sum."""
    effort = {"search.founders": 4, "search.population": 4, "search.generations": 1}
    effort["search.max_size"] = 3  # Too small to start from the controls.
    lab = Lab(tmp_path, {"lifetime.steps": 20_000, "search.confirm": 48}, {}, full=False)
    settings = {"search.method": "program", "search.inputs": ["x"], "search.lifetimes": 24}
    run = lab.search("varied", niekum_2010.PRESET, settings | effort)
    assert run.summary["winning_control"] in ("weighted", "shifted")
    scored, samples = niekum_2010.evolved_and_baseline(lab, "varied", run)
    assert scored.candidates["formula"][0] != run.summary["best"]["formula"]
    means = [sample.mean().mean[0] for sample in samples]
    assert means == pytest.approx(scored.candidates["mean"].tolist())


def test_a_dip_that_the_pilot_missed_is_not_said_to_be_absent():
    run = optreward.evaluate("hungry-thirsty", lifetimes=2400, settings={"lifetime.steps": 1})
    generator = np.random.default_rng(0)
    falling = generator.triangular(0, 0, 10, 2400)
    two_modes = np.where(generator.random(2400) < 0.8, falling / 2, generator.uniform(9, 10, 2400))
    found, _ = hungry_thirsty.dip(run, np.append(two_modes[:1200], falling[:1200]))
    assert found.low.min() < 0 < found.high.min()
    assert hungry_thirsty.dip(run, two_modes)[0].low.min() > 0
