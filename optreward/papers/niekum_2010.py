"""Niekum, Barto and Spector (2010): reward programs evolved for Hungry-Thirsty."""

from functools import partial
from typing import Any

from optreward.analysis.fitness import fitness_of
from optreward.analysis.means import Sample
from optreward.papers.claims import Claim, Findings, Source
from optreward.papers.lab import Lab, Paper, Sizes, Study
from optreward.reports import figures, formula_section, wording
from optreward.runs import StoredRun

PRESET = "hungry-thirsty"
LIFE = 50_000
SHORT_LIFE = 10_000
LIFETIMES = Sizes(quick=600, full=1200)
CONDITIONS = {
    "varied": "environments vary",
    "changing": "the environment changes during life",
    "short": "life is short",
}
INPUTS = ["fed", "quenched", "x", "y", "age"]
EFFORT = {"search.founders": 256, "search.population": 48, "search.generations": 16}


def _settings(lab: Lab, condition: str) -> dict[str, Any]:
    steps = lab.settings.get("lifetime.steps", SHORT_LIFE if condition == "short" else LIFE)
    effort = {} if lab.full else EFFORT
    return {
        **effort,
        "lifetime.steps": steps,
        "domain.swap": max(1, steps // 2) if condition == "changing" else None,
        "search.method": "program",
        "search.inputs": INPUTS,
        "search.confirm": lab.size(LIFETIMES),
    }


def evolved_and_baseline(
    lab: Lab, condition: str, run: StoredRun
) -> tuple[StoredRun, list[Sample]]:
    """The fitness of the best evolved formula and of the fitness-based reward, and their run."""
    if not run.summary["winning_control"]:
        return run, [fitness_of(run, "best"), fitness_of(run, "baseline")]
    evolved = run.candidates.query("rank > 1").sort_values("rank")["formula"].iloc[0]
    rewards = {"evolved": evolved, "fitness-based": run.summary["baseline"]["formula"]}
    settings = _settings(lab, condition)
    world = {key: value for key, value in settings.items() if not key.startswith("search.")}
    scored = lab.evaluate(f"{condition}-evolved", PRESET, world, rewards, lab.size(LIFETIMES))
    return scored, [fitness_of(scored, 0), fitness_of(scored, 1)]


def _method(lab: Lab) -> str:
    return (
        f"A formula is evolved in each of three conditions, from {wording.listing(INPUTS)}. Lives "
        f"last {LIFE:,} steps, or {SHORT_LIFE:,} if short. Where the environment changes, the food "
        "and the water trade places halfway through. The winner is scored on fresh lifetimes."
    )


def _test(condition: str, lab: Lab, found: Findings) -> None:
    words = CONDITIONS[condition]
    run = lab.search(condition, PRESET, _settings(lab, condition))
    scored, fitness = evolved_and_baseline(lab, condition, run)
    means = (f"{key} {wording.mean(run.summary[key]['fitness'])}" for key in run.finalists.index)
    best = formula_section.written(run.summary["best"])
    if control := run.summary["winning_control"]:
        evolved = scored.candidates["formula"][0]
        best = f"the control {control}, which beat the evolved {evolved}"
    lives = lab.lives(SHORT_LIFE, exactly=True) if condition == "short" else lab.lives(LIFE)
    found.add(
        [scored],
        Claim.of_difference(
            f"An evolved reward beats the fitness-based one where {words}",
            Source(f"Evolved reward programs gain on the fitness-based reward where {words}."),
            "The meals that the evolved formula adds to those of the fitness-based reward.",
            "mean meals in a life",
            dict(zip(("the evolved formula", "the fitness-based reward"), fitness, strict=True)),
            " meals",
            note=f"{', '.join(means)}; best is {best}",
            chart=figures.growth(run, figures.labels(run), title=f"Where {words}"),
        ),
        needs=[lives],
    )


PAPER = Paper(
    citation=(
        'Niekum, Barto and Spector (2010), "Genetic programming for reward function search", IEEE '
        "Transactions on Autonomous Mental Development."
    ),
    background=(
        "A Q-learner in a 6x6 Hungry-Thirsty can eat only when not thirsty, and fitness counts "
        "meals. No scores or settings of the paper were found, so only its three orderings are "
        "tested. Beside each stand the controls: the best weighted sum, and the fitness-based "
        "reward with a constant added (shifted) and with the learner's settings searched too "
        "(retuned)."
    ),
    method=_method,
    unpublished=(
        "its scores, its learner's settings, its lengths of life and its language of programs"
    ),
    presets=(PRESET,),
    studies={condition: Study(partial(_test, condition), 1) for condition in CONDITIONS},
)
