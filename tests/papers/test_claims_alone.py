"""A claim's own command, and which published figures stand beside ours."""

import html
import re
import shlex

import pandas as pd
import pytest

import optreward
from optreward.analysis.means import interval
from optreward.papers.claims import Claim, Length, Source, about
from tests.cli.in_process import command
from tests.papers.evidence import sections

SMALL = {"lifetime.steps": 400, "search.lifetimes": 2, "search.confirm": 24}


def test_a_claims_command_gives_its_figure_alone():
    whole = optreward.reproduce("singh-2009", parts="boxes-constant", settings=SMALL)
    claim = whole.summary["claims"][-1]
    section = list(sections(whole).values())[-1]
    program, *words = shlex.split(re.search("<pre>(.*)</pre>", section)[1])
    done = command(*words, "--out", "alone")
    assert (program, done.returncode) == ("optreward", 0), done.stderr
    (alone,) = optreward.load("alone").summary["claims"]
    assert alone == claim
    assert all(quantity["measured"] in done.stdout for quantity in claim["quantities"])


def test_a_ratio_can_be_worked_out_from_its_section_and_from_the_export():
    run = optreward.reproduce("singh-2009", parts="boxes-constant", settings=SMALL)
    (path,) = (path for path in optreward.export(run) if path.name == "quantities.csv")
    exported = pd.read_csv(path)
    for claim, section in zip(run.summary["claims"], sections(run).values(), strict=True):
        shown = re.findall(r"</th><td>([\d.]+) \(", html.unescape(section))
        above, below = exported.query(f"number == {claim['number']}")["mean"]
        assert list(map(float, shown)) == pytest.approx([above, below], rel=1e-3)
        assert claim["estimate"]["mean"] == pytest.approx(above / below)
    assert set(exported["length"]) == {"lives of 400 steps"}


@pytest.mark.parametrize("steps", [999, 1000, 1001])
def test_a_published_figure_stands_only_beside_one_of_the_same_length(steps):
    source = Source("They eat well.", "4,321 meals")
    needs = (Length("lives", steps, 1000),)
    row = Claim("", source, "", interval(5, 4, 6, 9), about(4321), needs=needs).row("paper", "")
    assert ("4,321" in row["published"]) == bool(row["published_figure"]) == (steps == 1000)
    assert "lives of 1,000 steps" in row["published"]
    assert row["length"] == f"lives of {steps:,} steps"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"papers": "niekum-2010", "claim": 4}, "Its claims are 1 to 3"),
        ({"papers": "niekum-2010", "claim": 0}, "Its claims are 1 to 3"),
        ({"claim": 1}, "within one paper"),
        ({"papers": "niekum-2010", "claim": 1, "parts": "short"}, "no --part"),
    ],
)
def test_a_claim_that_does_not_exist_is_refused(arguments, words):
    with pytest.raises(optreward.InputError, match=words):
        optreward.reproduce(**arguments)
