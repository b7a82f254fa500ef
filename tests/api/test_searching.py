import json
from pathlib import Path

import pandas as pd
import pytest

import optreward
from optreward.execution import scheduler
from optreward.searches import exhaustive, interface
from tests.support import SMALL, TERMS, flags, summary_of


def search(out=None, workers=None, **settings):
    return optreward.search("hungry-thirsty", settings=SMALL | settings, out=out, workers=workers)


def test_the_winner_is_the_best_of_the_grid_and_is_scored_on_fresh_lifetimes():
    run = search(**{"learner.alpha": [0.1, 0.5], "search.confirm": 240})
    table, summary = run.candidates, run.summary
    chosen = table.loc[table["mean"].idxmax()]
    assert len(table) == 2 * 3**4
    assert summary["best"]["reward"] == chosen[TERMS].to_dict()
    assert summary["best"]["learner"]["alpha"] == chosen["alpha"]
    assert list(summary["baseline"]["reward"].values()) == [0, 0, 1, 1]
    assert summary["best"]["fitness"]["n"] == 240
    assert summary["best"]["fitness"]["low"] > summary["baseline"]["fitness"]["high"]
    assert summary["gain_over"]["baseline"]["low"] > 0
    fresh = run.lifetimes.query("candidate == 'best' and lifetime < 24")["fitness"]
    assert fresh.mean() != pytest.approx(chosen["mean"])


def test_steps_count_every_lifetime():
    run = search(**{"search.explain": 0})
    stored = pd.concat(pd.read_parquet(part) for part in (run.folder / "parts").iterdir())
    assert run.summary["steps"] == run.record["attempts"][0]["simulated"]
    assert run.summary["steps"] > 3000 * ((81 + 27) * 24 + 3 * 24 + 4 * 48)
    purposes = {label.split()[0] for label in stored["purpose"]}
    assert purposes == {"choose", "play-off", "confirm"}


def test_summaries_do_not_depend_on_workers_or_block_sizes(monkeypatch):
    plain = search(workers=1)
    expected = plain.summary
    assert search(workers=5).summary == expected
    monkeypatch.setattr(scheduler, "UNIT_STEPS", 20_000)  # less than a pack: units must continue
    monkeypatch.setattr(scheduler, "MAX_BYTES_IN_FLIGHT", 1)
    monkeypatch.setattr(scheduler, "BYTES_A_WORKER", 0)
    monkeypatch.setattr(interface, "BATCH_LIFETIMES", 100)
    assert search(workers=2).summary == expected
    monkeypatch.setattr(exhaustive, "AVERAGE_FROM", 1)
    averaged = search(out="averaged")
    assert averaged.summary == expected
    assert averaged.candidates.equals(plain.candidates)
    purposes = [pd.read_parquet(part)["purpose"][0] for part in Path("averaged/parts").iterdir()]
    assert "estimated over" in str(purposes)
    assert search(out="averaged").record["attempts"][-1]["simulated"] == 0
    assert search(seed=1).summary["best"] != expected["best"]


@pytest.mark.parametrize("method", ["exhaustive", "cma"])
def test_summaries_do_not_depend_on_the_processors_vector_instructions(method):
    without = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}  # no AVX of any width
    without["OPENBLAS_CORETYPE"] = "Nehalem"
    own = {"search.method": method} | ({"search.population": 4} if method == "cma" else {})
    found = summary_of("search", "hungry-thirsty", *flags(SMALL | own), env=without)
    assert found == search(**own).summary


def test_a_learner_that_diverges_is_reported_and_never_wins():
    run = search(**{"reward.values": [0, 1], "reward.values.hungry_thirsty": [3e38, -0.1]})
    assert run.summary["diverged"] == run.candidates["mean"].isna().sum() == 8
    assert -0.1 <= run.summary["best"]["reward"]["hungry_thirsty"] < 0
    assert "diverged under 8 candidates" in (run.folder / "report.html").read_text("utf-8")
    with pytest.raises(optreward.RunError, match="diverged under every candidate"):
        search(**{"reward.values": [3e38]})


def test_the_stored_spec_reruns_to_the_same_summary():
    run = search(**{"reward.tie": [TERMS[2:]]})
    assert optreward.search(run.folder / "spec.toml").summary == run.summary
    assert str(run.folder) not in json.dumps(run.summary)
