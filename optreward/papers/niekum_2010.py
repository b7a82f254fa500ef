"""Niekum, Barto and Spector (2010): reward programs evolved for Hungry-Thirsty."""

from typing import Any

from optreward.analysis.fitness import fitness_of
from optreward.estimation.estimates import Estimates
from optreward.papers.claims import POSITIVE, Claim, Findings
from optreward.papers.lab import TABULAR_KEYS, Lab, Paper, Sizes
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


def evolved_gain(lab: Lab, condition: str, run: StoredRun) -> tuple[StoredRun, Estimates]:
    """What the best evolved formula adds to the fitness-based reward, and the run that shows it."""
    if not run.summary["winning_control"]:
        return run, fitness_of(run, "best").minus(fitness_of(run, "baseline")).mean()
    evolved = run.candidates.query("rank > 1").sort_values("rank")["formula"].iloc[0]
    rewards = {"evolved": evolved, "fitness-based": run.summary["baseline"]["formula"]}
    settings = _settings(lab, condition)
    world = {key: value for key, value in settings.items() if not key.startswith("search.")}
    scored = lab.evaluate(f"{condition}-evolved", PRESET, world, rewards, lab.size(LIFETIMES))
    return scored, fitness_of(scored, 0).minus(fitness_of(scored, 1)).mean()


def _test(lab: Lab) -> Findings:
    found = Findings(
        f"A formula is evolved in each of three conditions, from {wording.listing(INPUTS)}. Lives "
        f"last {LIFE:,} steps, or {SHORT_LIFE:,} if short. Where the environment changes, the food "
        "and the water trade places halfway through. The winner is scored on fresh lifetimes."
    )
    for condition, words in CONDITIONS.items():
        run = lab.search(condition, PRESET, _settings(lab, condition))
        scored, gain = evolved_gain(lab, condition, run)
        means = (
            f"{key} {wording.mean(run.summary[key]['fitness'])}" for key in run.finalists.index
        )
        best = formula_section.written(run.summary["best"])
        if control := run.summary["winning_control"]:
            evolved = scored.candidates["formula"][0]
            best = f"the control {control}, which beat the evolved {evolved}"
        lives = lab.lives(SHORT_LIFE, exactly=True) if condition == "short" else lab.lives(LIFE)
        found.add(
            [scored],
            Claim(
                f"An evolved reward beats the fitness-based one where {words}",
                "above 0",
                "The meals that the evolved formula adds to those of the fitness-based reward.",
                gain,
                POSITIVE,
                unit=" meals",
                note=f"{', '.join(means)}; best is {best}",
            ),
            needs=[lives],
        )
        found.charts.append(figures.growth(run, figures.labels(run), title=f"Where {words}"))
    return found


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
    unpublished=(
        "its scores, its learner's settings, its lengths of life and its language of programs"
    ),
    presets=(PRESET,),
    test=_test,
    keys=TABULAR_KEYS,
)
