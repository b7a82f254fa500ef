"""What every method must do. One that needs machines searches Hungry-Thirsty's task."""

import functools
import random
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optreward
from optreward.estimation.deals import Deal
from optreward.formulas.evaluator import CompiledFormula
from optreward.kinds.registry import presets, resolve
from optreward.kinds.simulated.catalogue import built_in as simulators
from optreward.searches.interface import methods
from tests.searches.toy import TOP, draw_no_more_reports, hill, play
from tests.support import SMALL, TERMS

OF_TERMS = [
    name for name, kind in methods().items() if not (kind.needs_machines or kind.needs_formulas)
]
BRED = ("genetic", "cma")
LENGTH = defaultdict(lambda: "search.generations", bayes="search.trials", refine="search.trials")
OF_TRIALS = ("bayes", "refine")
every_method = pytest.mark.parametrize("method", methods())
methods_of_terms = pytest.mark.parametrize("method", OF_TERMS)
FEW = {"search.founders": 32, "search.population": 12, "search.generations": 3}
"""For methods that breed machines or formulas, which is slow, where the winner does not matter."""
frugal_methods = pytest.mark.parametrize("method", sorted(set(methods()) - {"exhaustive"}))


def brief(method):
    return {} if method in OF_TERMS else FEW


def search(method, out=None, **settings):
    settings = {**SMALL, "search.method": method, **settings}
    if methods()[method].reads == "bounds":
        settings = {LENGTH[method]: 40 if method in OF_TRIALS else 5, **settings}
        del settings["reward.values"]
    return optreward.search("hungry-thirsty", settings=settings, out=out)


def started(method, allowance=None, environments=12, seed=0, **settings):
    spec = resolve(
        "hungry-thirsty", {"search.method": method, "domain.size": 4, **settings}
    ).for_search()
    return spec.search.begin(spec.space, Deal(seed, "toy", np.ones(environments)), allowance)


@functools.cache
def space_of(method):
    return resolve("hungry-thirsty", {"search.method": method}).for_search().space


def pays(method, candidates):
    """Four numbers that a candidate pays: for each term, or on its machine's first edges."""
    if method in OF_TERMS:
        return candidates[:, :4]
    if methods()[method].needs_formulas:
        layout = space_of(method).layout
        steps = np.eye(len(space_of(method).formulas.vocabulary.domain), 4)
        names = layout.vocabulary.domain
        agent = {}
        return np.array(
            [CompiledFormula(layout.tree(row), names, 4)(steps, agent) for row in candidates]
        )
    blueprint = space_of(method).blueprint
    return np.array([[pay for _, pay in blueprint.outlines(row)[0][0]][:4] for row in candidates])


def height(method):
    """A hill over terms. A machine climbs it with what it pays for the first labels."""
    if method in OF_TERMS:
        return hill
    if methods()[method].needs_formulas:
        return lambda rows: hill(pays(method, rows))
    return lambda rows: hill(np.c_[np.tile(TOP[:2], (len(rows), 1)), pays(method, rows)[:, 2:0:-1]])


@every_method
def test_it_finds_the_top_of_a_noisy_hill(method):
    found, _ = play(started(method), height(method))
    assert height(method)(found.candidates[found.ranking[:1]]) > 0.9
    assert len(np.unique(found.candidates, axis=0)) == len(found.candidates)
    assert sorted(found.ranking) == list(range(len(found.candidates)))


@frugal_methods
@given(st.integers(1, 5000), st.sampled_from([1, 2, 5, 40, 120]), st.sampled_from([1, 5, 12, 99]))
def test_it_keeps_to_any_allowance_and_still_names_a_winner(method, allowance, most, environments):
    allowance = allowance if method in OF_TERMS else 1 + allowance // 8  # Machines breed slowly.
    short = {"search.trials": 22} if method in OF_TRIALS else {}
    search = started(method, allowance, environments, **{"search.lifetimes": most}, **short)
    assert search.planned <= allowance
    found, asked = play(search)
    assert len(asked) == search.planned <= allowance
    assert len(found.ranking)
    assert found.standings.fitness.n.max() <= most


@methods_of_terms
def test_no_candidate_gets_more_than_its_lifetimes(method):
    clones = {"genetic": {"search.mutation": 1}}
    _, asked = play(started(method, **{"search.lifetimes": 40}, **clones.get(method, {})))
    assert max(Counter(candidate for candidate, _ in asked).values()) <= 40


@pytest.mark.parametrize("method", [m for m, kind in methods().items() if not kind.needs_formulas])
def test_it_keeps_within_the_bounds_or_on_the_grid(method):
    key = f"reward.{methods()[method].reads}"
    found, _ = play(started(method, **{key: [-0.5, 0.25]}), height(method))
    paid = pays(method, found.candidates)
    assert -0.5 <= paid.min() < -0.2 < 0.1 < paid.max() <= 0.25


@methods_of_terms
def test_it_tries_only_what_the_spec_allows(method):
    settings = {
        "reward.tie": [TERMS[2:]],
        "reward.order": ["hungry_thirsty < hungry_quenched <= 0"],
        "learner.alpha": [0.01, 0.5],
        "learner.ties": ["first", "random"],
    }
    a, b, c, d, alpha, *_, ties = play(started(method, **settings))[0].candidates.T
    assert ((a >= -1) & (a < b) & (b <= 0) & (c == d) & (abs(c) <= 1)).all()
    assert 0.01 <= alpha.min() < 0.02 < 0.3 < alpha.max() <= 0.5
    assert set(ties) == {0, 1}


@every_method
@pytest.mark.parametrize("diverges", [lambda paid: paid[:, 2] > 0.05, lambda paid: paid[:, 2] < 9])
def test_it_never_ranks_a_candidate_that_diverged(method, diverges):
    search = started(method, **brief(method))
    found, _ = play(search, lambda c: np.where(diverges(pays(method, c)), np.nan, 1))
    assert set(found.ranking) == set(np.flatnonzero(~diverges(pays(method, found.candidates))))


@every_method
def test_it_ends_where_all_candidates_tie(method):
    found, _ = play(started(method, **brief(method)), lambda c: np.zeros(len(c)), noise=0)
    assert len(found.ranking)


@methods_of_terms
@pytest.mark.parametrize("preset", presets())
def test_every_preset_works_with_it(method, preset):
    short = {"search.lifetimes": 3, "search.confirm": 12}
    if preset == "ecology":
        short |= {"evolution.steps": 5, "search.budget": 7000, "search.explain": 1}
        short |= {"search.generations": 2, "search.founders": 16} if method in BRED else {}
    elif preset in ("office", "craft"):
        short |= {"lifetime.steps": 50, "domain.tasks": {"office": "mail", "craft": "t1"}[preset]}
        short |= {"reward.values": [0, 1]} if method in ("race", "exhaustive") else {}
        short |= {"search.generations": 2} if method in BRED else {}
    elif preset in simulators():
        short |= {"lifetime": {"steps": 50, "episode": 5, "tests": 1}, "learner.net_arch": [4]}
        short |= {"search.explain": 1} | (
            {} if method == "exhaustive" else {"search.total_lifetimes": 70}
        )
        short |= {"reward.values": {"own": [0, 1]}} if method == "exhaustive" else {}
    else:
        short |= {"lifetime.steps": 50} | (
            {} if preset in ("foraging", "food-grid") else {"domain.size": 4}
        )
    short |= {"search.trials": 20} if method in OF_TRIALS else {}
    run = optreward.search(preset, settings={**short, "search.method": method})
    assert run.summary["best"]["fitness"]["n"] == 12
    assert run.progress["steps"].is_monotonic_increasing


@every_method
def test_it_beats_the_baseline_and_resumes_to_the_same_result(method, monkeypatch):
    first = search(method, "run", **{"search.confirm": 960})
    assert first.summary["gain_over"]["baseline"]["low"] > 0
    for part in sorted(Path("run/parts").iterdir())[::2]:
        part.unlink()
    draw_no_more_reports(monkeypatch)
    again = search(method, "run", **{"search.confirm": 960})
    assert again.summary == first.summary
    assert 0 < again.record["attempts"][-1]["simulated"] < first.summary["steps"]


@frugal_methods
def test_a_budget_covers_everything_and_raising_it_reuses_results(method, monkeypatch):
    unlimited = {} if method == "race" else {LENGTH[method]: 150 if method in OF_TRIALS else None}
    low = search(method, "run", **unlimited, **{"search.budget": 3e6})
    assert 1e6 < low.summary["steps"] <= 3e6
    draw_no_more_reports(monkeypatch)
    raised, fresh = (
        search(method, out, **unlimited, **{"search.budget": 9e6}) for out in ("run", "new")
    )
    assert raised.summary == fresh.summary
    assert raised.record["attempts"][-1]["simulated"] < fresh.summary["steps"] <= 9e6


@frugal_methods
def test_a_total_of_lifetimes_covers_everything(method):
    assert 130 * 3000 < search(method, **{"search.total_lifetimes": 300}).summary["steps"] <= 9e5


@every_method
def test_it_disturbs_neither_the_global_generators_nor_another_search_at_the_same_time(method):
    def summary(seed):
        return search(method, seed=seed, **brief(method)).summary

    before = random.getstate(), repr(np.random.get_state())
    alone = [summary(1), summary(2)]
    assert (random.getstate(), repr(np.random.get_state())) == before

    over = threading.Event()
    twin = random.Random(7)
    random.seed(7)

    def draw():
        while not over.wait(0.0001):
            assert random.random() == twin.random()

    with ThreadPoolExecutor(3) as pool:
        drawing = pool.submit(draw)
        try:
            assert list(pool.map(summary, (1, 2))) == alone
        finally:
            over.set()
        drawing.result()
