"""Every figure in a page's opening, worked out again from the run's tables."""

import html
import re

import numpy as np
import pytest

import optreward
from optreward.analysis.fitness import fitness_of
from tests.cli.in_process import command
from tests.ecology.worlds import SMALL_RUN
from tests.planted import REWARDS, Corridor
from tests.support import SMALL, flags

NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:,\d{3})*(?:\.(\d+))?(?!\w)(%?)")
GRID = {"goal": 1, "coin": [-0.2, 0.5], "time": [-0.01, 0], "forward": [0, 0.1], "pit": 0}
CORRIDOR = {"reward.values": GRID, "search.confirm": 400, "search.explain": 0}


def page_of(run):
    return (run.folder / "report.html").read_text("utf-8")


def story_of(run):
    told = re.search(r'<div class="told">(.*?)</div>', page_of(run), re.S)[1]
    return [html.unescape(each) for each in re.findall("<p>(.*?)</p>", told, re.S)]


def assert_figures(paragraph, *expected):
    """The paragraph has these figures, as far as it shows their digits, and no others."""
    found = list(NUMBER.finditer(paragraph))
    assert len(found) == len(expected), paragraph
    for match, value in zip(found, expected, strict=True):
        scale = 100 if match[2] else 1
        shown = float(match[0].replace(",", "").rstrip("%")) / scale
        if isinstance(value, int | float | np.number):
            value = pytest.approx(value, abs=0.501 * 10.0 ** -len(match[1] or "") / scale)
        assert shown == value, paragraph


def fitness(run, candidate):
    return run.lifetimes.query("candidate == @candidate")["fitness"].to_numpy()


def per_life(run, candidate, *events):
    lives = run.events.query("candidate == @candidate").groupby("lifetime")
    return [lives[event].sum().mean() for event in events]


def gap(run, first, second):
    """The paired difference of two finalists, with the ends of its interval."""
    difference = fitness_of(run, first).minus(fitness_of(run, second)).mean()
    mean = (fitness(run, first) - fitness(run, second)).mean()
    return mean, difference.low[0], difference.high[0]


def paid_then_charged(reward):
    return sorted(filter(None, reward), key=lambda value: (value < 0, -abs(value)))


def time_at_landmarks(run, candidate):
    policy = next(each for each in run.document("policies") if each["candidate"] == candidate)
    cells = [cell for panel in policy["panels"].values() for cell in panel]
    shares = [
        sum(cell["share"] for cell in cells if (cell["x"], cell["y"]) == (mark["x"], mark["y"]))
        for mark in policy["landmarks"]
    ]
    return sorted((share for share in shares if share >= 0.02), reverse=True)


def test_a_search_says_what_is_paid_done_and_gained_and_who_learned():
    run = optreward.search("hungry-thirsty", settings=SMALL | {"domain.environments": [8]})
    pays, does, gains, learner = story_of(run)
    best = run.finalists.loc["best"]
    terms = optreward.show("hungry-thirsty").attrs["meanings"]["terms"]
    assert_figures(pays, *paid_then_charged(best[list(terms)]))
    assert all(f"{terms[term]} ({term} = " in pays for term in terms if best[term])

    rival = run.finalists.drop("best")["mean"].idxmax()
    events = [*per_life(run, "best", "meal", "quench"), *per_life(run, rival, "meal", "quench")]
    assert_figures(does, *events, *time_at_landmarks(run, "best"))
    assert re.search("at food and .* at water", does)

    means = run.lifetimes.groupby("candidate")["fitness"].mean()
    behind, ahead = sorted(("best", rival), key=means.get)
    assert_figures(gains, *means[["best", rival]], *gap(run, ahead, behind), means["baseline"])
    assert f"({rival})" in gains and ("behind" in gains) == (behind == "best")
    assert_figures(learner, *best[["alpha", "epsilon", "gamma"]])
    assert "q-learning" in learner


def test_the_terminal_opens_with_the_pages_story_and_the_page_has_the_winners_replay():
    done = command("search", "hungry-thirsty", *flags(SMALL), "--out", "run")
    run = optreward.load("run")
    assert " ".join(done.stdout.split()).startswith(" ".join(story_of(run)))
    assert '<a href="replay-winner.html">Watch it' in page_of(run)
    assert "<canvas" in (run.folder / "replay-winner.html").read_text("utf-8")


def test_a_formulas_opening_sets_it_against_the_strongest_control():
    settings = {
        **SMALL,
        "reward.formula": "meal - cost",
        "reward.constants": ["cost"],
        "reward.values": {"cost": [0.01, 0.1]},
    }
    run = optreward.search("hungry-thirsty", settings=settings)
    pays, _, gains, _ = story_of(run)
    assert run.summary["best"]["formula"] in pays and " Here " in pays
    controls = run.finalists.drop("best")["mean"]
    assert f"({controls.idxmax()})" in gains and controls.idxmax() == "retuned"
    means = run.lifetimes.groupby("candidate")["fitness"].mean()
    assert_figures(
        gains, *means[["best", "retuned"]], *gap(run, "retuned", "best"), means["baseline"]
    )


def test_an_evaluation_names_its_best_reward_and_its_lead():
    rewards = {name: REWARDS[name] for name in ("farmer", "guided")}
    run = optreward.evaluate(Corridor, rewards, lifetimes=400)
    leader, pays, does, _ = story_of(run)
    assert_figures(leader, 2, fitness(run, 1).mean(), *gap(run, 1, 0))
    assert_figures(pays, *paid_then_charged(REWARDS["guided"].values()))
    assert_figures(does, *per_life(run, 1, *Corridor.events), *time_at_landmarks(run, 1))


def test_one_reward_at_two_rates_is_one_reward_and_agents_that_never_arrive_are_counted():
    settings = {"learner.name": "tile-q", "learner.alpha": [0.01, 0.02], "lifetime.steps": 1000}
    run = optreward.evaluate("mountain-car", lifetimes=12, settings=settings)
    leader, _, does, _ = story_of(run)
    assert leader.startswith("Of 2 candidates, which are 1 reward at different values of alpha")
    never = (run.events.query("candidate == 0").groupby("lifetime")["goal"].sum() == 0).sum()
    assert f"In {never} of its 12 lifetimes, reaching the goal never happened" in does


def climb(life):
    speed = life.reward["speed"]
    if life.reward["risk"] > 0.8:
        raise FloatingPointError("the loss is not a number")
    noise = np.random.default_rng(life.seed).normal(0, 0.01)
    return {
        "fitness": 5 - (speed - 0.7) ** 2 + life.reward["risk"] / 9 + noise,
        "energy": 10 * speed + noise,
    }


def test_a_trainers_page_gives_its_other_numbers_its_failures_and_a_line_to_paste():
    trainer = {"function": climb, "baseline": {"speed": 0.1}, "meanings": {"speed": "moving fast"}}
    spec = {"trainer": trainer, "reward": {"bounds": {"speed": [0, 1], "risk": [0, 1]}}}
    settings = {"search.total_lifetimes": 90}
    run = optreward.search(spec, settings=settings, workers=1)
    pays, does, gains = story_of(run)
    assert "moving fast (speed = " in pays
    lives = run.lifetimes.join(run.trainings["energy"], on="training")
    energy = lives.groupby("candidate")["energy"].mean()
    assert_figures(does, energy["best"], energy["baseline"])
    winner, baseline = fitness(run, "best"), fitness(run, "baseline")
    gain = run.summary["gain_over"]["baseline"]  # Its ends also allow for what the search met.
    difference = (winner - baseline).mean()
    assert_figures(gains, winner.mean(), baseline.mean(), difference, gain["low"], gain["high"])
    page = html.unescape(page_of(run))
    assert f"reward = {run.summary['best']['reward']!r}" in page
    assert re.search(r"All \d+ had risk at 0\.8\d* or above", page)


def test_a_sweep_says_whether_its_winner_changed():
    steps = [300, 3000]
    run = optreward.sweep(Corridor, {"lifetime.steps": steps}, settings=CORRIDOR)
    extent, pays, change, *_ = story_of(run)
    winners = run.table("sweep").query("candidate == 'best'")
    low, high = winners["fitness"]
    assert_figures(extent, low, steps[0], high, steps[1])
    assert_figures(pays, steps[0], *paid_then_charged(winners.iloc[0][list(Corridor.terms)]))
    moves = []
    for term in Corridor.terms:
        if winners[term].nunique() > 1:
            moves += list(winners.sort_values(term)[[term, "lifetime.steps"]].to_numpy().flat)
    assert_figures(change, *moves)
    assert ("did not change" in change) == (not moves)


def test_evolve_and_analyse_give_their_figures_and_link_to_each_other():
    run = optreward.evolve(settings=SMALL_RUN | {"evolution.replicates": 6}, out="worlds")
    lasted, inherited, _ = story_of(run)
    lasting = run.replicates.query("not extinct")
    assert_figures(lasted, 300, len(lasting), 6, lasting["agents"].min(), lasting["agents"].max())
    channels = list(optreward.show("ecology").attrs["meanings"]["channels"])
    survivors = [run.table("survivors", "ERL", number) for number in lasting["replicate"]]
    means = np.mean([each[channels].mean() for each in survivors], axis=0)
    assert_figures(inherited, len(lasting), *sorted(means, key=abs, reverse=True)[:3])

    analysis = optreward.analyse(run, out="analysis")
    sizes = run.lineage[channels].astype(float).abs().mean()
    largest = next(each for each in story_of(analysis) if "largest in size" in each)
    assert sizes.idxmax() in largest
    assert_figures(largest, len(channels), sizes.max())
    assert 'href="../analysis/report.html"' in page_of(run)
    assert 'href="../worlds/report.html"' in page_of(analysis)


def test_a_contest_says_in_words_which_reward_invades():
    rewards = {"wary": {"meal": 1, "wound": -1}, "reckless": {"meal": -1, "wound": 1}}
    settings = {"evolution.steps": 500, "evolution.replicates": 100}
    run = optreward.contest(rewards=rewards, settings=settings)
    gained, rare, *_ = story_of(run)
    wary = run.table("worlds").query("contender == 'wary'")
    last = run.table("shares").query("contender == 'wary'").iloc[-1]
    took_over = ((wary["share"] == 1) & ~wary["extinct"]).mean()
    assert_figures(gained, took_over, 100, 0.5, wary["share"].mean(), last["low"], last["high"])
    assert "wary invades" in rare and "reckless does not invade" in rare
    figures = []
    for contender in run.summary["contenders"]:
        share = contender["invasion"]["share"]
        figures += [500, 0.1, share["mean"], share["low"], share["high"]]
    assert_figures(rare, *figures)


def test_a_paper_counts_its_verdicts_and_our_own_claims_apart():
    settings = {"search.lifetimes": 2, "search.confirm": 48}
    run = optreward.reproduce("singh-2009", parts="boxes-step", settings=settings)
    is_ours = np.array([claim["ours"] for claim in run.summary["claims"]])
    figures = []
    for claims in (run.claims[~is_ours], run.claims[is_ours]):
        verdicts = claims["verdict"].value_counts()
        if len(claims):
            ordered = verdicts.reindex(["reproduced", "differs", "inconclusive"]).dropna()
            figures += [len(claims), *ordered]
    assert_figures(story_of(run)[0], *figures)
