"""A new kind is one file in `optreward/kinds`, with no edit anywhere else."""

import sys
from pathlib import Path

import pytest

import optreward
from optreward import kinds
from optreward.cli.tables import print_run
from optreward.kinds import registry

SPEC = {"hill": {"top": [1, -0.1]}}


@pytest.fixture(autouse=True)
def with_the_toy_kind(monkeypatch):
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(Path(__file__).with_name("toy"))])
    registry.kinds.cache_clear()
    yield
    registry.kinds.cache_clear()
    sys.modules.pop("optreward.kinds.hill", None)


@pytest.mark.parametrize("method", ["race", "exhaustive", "genetic", "cma"])
def test_it_is_searched_resumed_and_reported(method, capsys):
    run = optreward.search(
        SPEC, settings={"search.method": method, "search.confirm": 600}, out="run"
    )
    summary = run.summary
    assert summary["best"]["reward"] == pytest.approx({"x": 1, "y": -0.1}, abs=0.1)
    assert summary["gain_over"]["baseline"]["mean"] == pytest.approx(1.01, abs=0.02)
    assert (summary["shifted"], summary["ceiling"], summary["best"]["fitness"]["n"]) == (
        None,
        None,
        600,
    )
    assert "The best reward for hill" in Path("run/report.html").read_text("utf-8")
    assert {path.suffix for path in optreward.export(run)} == {".csv", ".tex", ".svg", ".json"}
    print_run(run)
    assert "The winner adds 1" in " ".join(capsys.readouterr().out.split())

    max(Path("run/parts").iterdir()).unlink()
    again = optreward.search("run/spec.toml", out="run")
    assert again.summary == summary
    assert 0 < again.record["attempts"][-1]["simulated"] < summary["steps"]


def test_it_is_evaluated_and_swept():
    run = optreward.evaluate(
        SPEC, [(0, 0), {"x": 1, "y": -0.1}, optreward.search(SPEC)], lifetimes=400
    )
    assert run.candidates["mean"].tolist() == pytest.approx([3.99, 5, 5], abs=0.02)
    swept = optreward.sweep(SPEC, {"hill.top": [[0, 0], [0, 2]]}, command="evaluate").sweep
    assert swept["fitness"].tolist() == pytest.approx([5, 1], abs=0.2)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: optreward.search(SPEC, settings={"lifetime.steps": 5}), r"has no \[lifetime\]"),
        (lambda: optreward.search(SPEC, settings={"search.top": 5}), "Did you mean 'hill.top'"),
        (lambda: optreward.solve(SPEC), "cannot be solved"),
        (lambda: optreward.evolve(SPEC), "evolve runs the ecology"),
    ],
)
def test_what_it_lacks_is_refused_with_the_cause(call, words):
    with pytest.raises(optreward.InputError, match=words):
        call()
