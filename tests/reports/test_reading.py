"""What a page tells someone who has not read the manual, and where it leads."""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

import optreward
from optreward.estimation.deals import typical
from optreward.reports import glossary, svg
from optreward.reports.charts import KEPT, Chart, ChartAxis
from optreward.reports.gallery import figures_of
from tests.cli.in_process import command
from tests.ecology.worlds import SMALL_RUN
from tests.planted import Corridor
from tests.support import SMALL, flags


def page_of(run):
    return (run.folder / "report.html").read_text("utf-8")


def assert_links_lead_somewhere(folder):
    links = 0
    for path in Path(folder).rglob("*.html"):
        for target, anchor in re.findall(r'<a href="([^"#]*)#?([^"]*)', path.read_text("utf-8")):
            linked = path.parent / unquote(target) if target else path
            assert linked.is_file(), (path, target)
            assert not anchor or f'id="{anchor}"' in linked.read_text("utf-8")
            links += 1
    return links


def test_a_page_opens_with_its_finding_and_explains_each_word_once():
    page = page_of(optreward.search("hungry-thirsty", settings=SMALL))
    found = re.search(r"mean fitness of [\d,.]+ meals", page).start()
    for later in ("four rooms", "Fitness counts meals over a life of 3,000 steps", "<dfn>"):
        assert found < page.index(later)
    defined = [word.lower() for word in re.findall("<dfn>(.*?)</dfn>", page)]
    assert len(defined) == len(set(defined))
    assert {"fitness", "lifetime", "shifted", "ceiling", "term", "95% interval"} <= set(defined)
    assert "world" not in defined


def test_a_definition_follows_the_first_block_that_uses_its_word():
    page = glossary.explained(
        "</nav><p><code>ceiling</code></p><p>Two ceilings.</p><p>A ceiling.</p>"
    )
    assert re.findall("<p>|<dfn>Ceiling", page) == ["<p>", "<p>", "<dfn>Ceiling", "<p>"]


def test_a_term_that_equals_shifteds_is_moved_to_the_baselines_value_too():
    values = dict(
        zip(
            ["hungry_thirsty", "hungry_quenched", "fed_thirsty", "fed_quenched"],
            [-0.05, -0.01, 1, 0.5],
            strict=True,
        )
    )
    run = optreward.search(
        "hungry-thirsty", settings={"reward.values": values, "search.confirm": 120}
    )
    term = run.summary["explanation"]["terms"]["hungry_quenched"]
    both = [values, values | {"hungry_quenched": 0}]
    assert term["baseline"] == 0 and term["worth_over_baseline"]["low"] > 0
    with_it, without = optreward.evaluate("hungry-thirsty", both).candidates["mean"]
    assert term["worth_over_baseline"]["mean"] == pytest.approx(with_it - without, rel=0.15)
    assert re.search(r"depends on .*hungry_quenched \(set to 0, it loses [\d,]+\)", page_of(run))


def test_the_lifetime_that_is_drawn_is_typical_of_its_environment():
    """The median of all lifetimes is the worst one of the rich environment."""
    fitness = np.array([[1, 2, 3, 50, 60, 70, 80], [1, 1, 1, 90, 40, 30, 20]], float)
    assert typical(fitness, np.array([0, 0, 0, 1, 1, 1, 1])) in (4, 5)


def test_a_sweep_marks_what_is_undecided_and_links_both_ways():
    settings = {
        "reward.values": {"goal": 1, "coin": [-0.1, -0.2], "time": -0.01, "forward": 0.1, "pit": -1}
    }
    settings |= {"search.confirm": 30, "search.explain": 30}
    run = optreward.sweep(Corridor, {"lifetime.steps": [100, 101, 3000]}, settings=settings)
    page, figures = page_of(run), figures_of(run)
    assert re.findall(r"<td>(yes|undecided)</td></tr>", page)[::4] == ["undecided", "yes"]
    assert re.search(r"\(or -0.2 to (-0.1|0)\)", page)
    assert figures["worth-by-lifetime-steps"].x.logarithmic
    assert set(figures["worth-by-lifetime-steps"].legend) == set(Corridor.terms)
    assert assert_links_lead_somewhere(run.folder) >= 12 + 3 + 3


def test_claims_and_their_evidence_name_each_other():
    settings = {"lifetime.steps": 60, "search.lifetimes": 1, "search.confirm": 4}
    run = optreward.reproduce("sorg-2010", parts="in-view", settings=settings)
    assert all(claim["evidence"] for claim in run.summary["claims"])
    assert assert_links_lead_somewhere(run.folder) > 2 * len(run.claims)
    page = (run.folder / "sorg-2010/in-view-2/report.html").read_text("utf-8")
    assert "adapting the reward helps at depth 2" in page
    assert ">adapted</th>" in page and ">fixed</th>" in page
    assert "<td>a table by observation and action</td><td>nothing</td>" in page
    assert "at the end of life, mean" not in page


def test_evolve_links_to_its_replay_and_a_sweep_counts_extinctions_quietly():
    dying = SMALL_RUN | {"domain.agent_upkeep": 2, "evolution.strategies": ["F", "ERL"]}
    run = optreward.evolve(settings=dying)
    optreward.replay(run)
    assert assert_links_lead_somewhere(run.folder) == 2
    assert "Every world died out" in page_of(run)
    for chart in (
        next(iter(figures_of(run).values())),
        figures_of(optreward.analyse(run))["kaplan-meier-curves"],
    ):
        assert chart.legend == {"F": KEPT["F"], "ERL": KEPT["ERL"]}
        assert len({shift for shift in chart.shifts() if shift}) == 2
        assert svg.geometry(chart).x_ticks[0][1] == "0"
    done = command("sweep", "ecology", "--vary", "seed=[1]", *flags(dying))
    assert done.returncode == 0 and "died out at" not in done.stderr


def test_a_machine_has_a_key_to_its_letters():
    run = optreward.evaluate(
        "office", lifetimes=1, settings={"domain.tasks": "coffee", "lifetime.steps": 9}
    )
    assert "Here f is coffee, g is the office and n is a decoration." in page_of(run)


def test_equal_lines_are_drawn_apart_and_others_are_not():
    chart = Chart("", ChartAxis(), ChartAxis())
    for heights in ([1, 2], [1, 3], [1, 2]):
        chart.add("line", [0, 1], heights, "#000000")
    first, other, last = chart.shifts()
    assert other == 0 and first - last > 2


def test_a_formula_beside_a_machine_says_what_it_reads():
    settings = {"domain.tasks": "coffee", "lifetime.steps": 200}
    page = page_of(
        optreward.evaluate("office", "machine + novelty", lifetimes=2, settings=settings)
    )
    assert "<dfn>machine</dfn>: what the agent&#39;s machine pays" in page
    assert "<dfn>novelty</dfn>" in page and "<dfn>task</dfn>" not in page


def test_a_replay_leaves_out_the_episode_that_the_end_of_life_cuts_short():
    run = optreward.evaluate(Corridor, [{"goal": 1, "forward": 0.1}], lifetimes=1)
    late = optreward.history(run).iloc[-100:]
    assert late["truncated"].iloc[-1] and late["truncated"].sum() == 1
    page = optreward.replay(run, steps=100).read_text("utf-8")
    assert f"ends {late['terminated'].sum()} episodes, which" in page
