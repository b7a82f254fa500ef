from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.analysis.discovery import find
from optreward.papers.lab import Lab
from optreward.papers.predpreygrass import knock_outs, prolific
from optreward.papers.predpreygrass.weights import weighed_ratio
from optreward.papers.worlds import Size
from tests.papers.evidence import assert_every_claim_shows_its_evidence

SMALL = {"evolution.steps": 300, "evolution.replicates": 4, "lifetime.steps": 40}
SMALL |= {"search.confirm": 4, "search.lifetimes": 2}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, {}, {}, full=False)


def founders(count, **weights):
    genes = dict.fromkeys([*knock_outs.CHANNELS, "bias"], 0.0) | weights
    return pd.DataFrame({"replicate": range(count), "source": range(count), **genes})


def test_knock_outs_find_a_planted_effect_and_not_a_null_one(lab):
    """Health teaches agents to shun walls. The other weight is too small to teach anything."""
    planted = founders(72, health_norm=8.0, visual_N=0.001)
    table = knock_outs.effects(lab, planted, Size(72, 600), ["health_norm", "visual_N"])
    real, null = table.to_dict("records")
    assert real["loss_low"] > 0 and real["loss"] > real["detectable_loss"]
    assert null["loss_low"] < 0 < null["loss_high"]
    assert null["beyond_random_low"] < 0 < null["beyond_random_high"]
    assert null["detectable_loss"] < real["loss"]  # The null one had the power to show as much.


def test_a_control_moves_a_genome_as_far_as_its_knock_out(lab):
    before = founders(400, energy_norm=np.linspace(-2, 2, 400), in_tree=1.0)
    after = knock_outs.randomly_changed(lab, before, "energy_norm")
    moves = (after - before)[knock_outs.CHANNELS].to_numpy()
    assert np.linalg.norm(moves, axis=1) == pytest.approx(before["energy_norm"].abs())
    ways = moves / np.linalg.norm(moves, axis=1, keepdims=True)
    assert abs(ways.mean(axis=0)).max() < 4 / np.sqrt(7 * 400)


def test_ackley_littman_at_a_small_size_and_part_by_part():
    paper = "ackley-littman-1991"
    first = optreward.reproduce(paper, parts="crbp", settings=SMALL, out="run").claims
    run = optreward.reproduce(paper, settings=SMALL, out="run")
    assert_every_claim_shows_its_evidence(run)
    assert len(run.claims.merge(first)) == len(first) == 4
    assert optreward.load(f"run/{paper}/survival-crbp").record["attempts"][1]["simulated"] == 0
    assert set(first["verdict"]) == {"inconclusive"}  # No world dies out so soon.
    assert "4 worlds of up to 300 steps" in Path("run/report.html").read_text("utf-8")
    assert {"survival-crbp.tex", "newborns.csv"} <= {path.name for path in optreward.export(run)}


def test_predpreygrass_at_a_small_size():
    run = optreward.reproduce("predpreygrass", settings=SMALL, out="run")
    claims = {each["claim"]: each for each in run.summary["claims"]}
    assert_every_claim_shows_its_evidence(run)
    assert all(each["reason"].startswith("The study is too short") for each in claims.values())
    assert all("4 worlds of up to" in each["measure"] for each in claims.values())
    rows = optreward.load("run/predpreygrass/lineages").lineage
    weights = rows[knock_outs.CHANNELS].astype(float)
    size = weights.abs().mean()
    ratio = claims["They weigh 2.5 to 3 times as much"]["estimate"]["mean"]
    assert ratio == pytest.approx(size[-2:].mean() / size[:-2].mean())
    largest = claims["No weight correlates with offspring above 0.007"]["estimate"]["mean"]
    assert largest == pytest.approx(weights.corrwith(rows["offspring"]).abs().max())


def test_a_worlds_champion_has_the_most_offspring_in_its_whole_log():
    run = optreward.evolve(settings={"evolution.steps": 1500, "evolution.replicates": 2})
    for number, log in enumerate(find(run).logs):
        champion, ordinary = prolific.most_prolific(log, run.record["genes"]).to_dict("records")
        agents = run.lineage.query(f"replicate == {number}")
        expected = agents.loc[agents["offspring"].idxmax(), list(champion)]
        assert champion == pytest.approx(expected.to_dict())
        assert ordinary != champion


def test_the_ratio_of_weights_holds_where_few_worlds_last_and_have_most_lifetimes():
    generator, covered = np.random.default_rng(0), 0
    truth = (0.3 * 1000 * 0.9 + 0.7 * 20 * 0.4) / (0.3 * 1000 * 0.3 + 0.7 * 20 * 0.4)
    for _ in range(200):
        lasts = generator.random(14) < 0.3
        above, below = np.where(lasts, [[0.9], [0.3]], 0.4) * generator.gamma(9, 1 / 9, (2, 14))
        found = weighed_ratio(above, below, np.where(lasts, 1000.0, 20))
        covered += found.low[0] <= truth <= found.high[0]
    assert covered >= 0.93 * 200


def test_an_unknown_part_is_refused():
    with pytest.raises(optreward.InputError, match="knock-outs"):
        optreward.reproduce("predpreygrass", parts="knockouts")
