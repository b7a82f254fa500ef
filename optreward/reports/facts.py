"""What a stored run was about: its domain, its rewards, its controls and its settings."""

from collections.abc import Mapping
from typing import Any

from optreward.estimation.goals import Goal, goal_of
from optreward.reports.wording import listing, number, value
from optreward.runs import StoredRun

_CONTROLS = {
    "weighted": "the best weighted sum of the terms",
    "retuned": "{baseline} plus a constant, with the learner's settings searched",
    "shifted": "{baseline} plus the best constant",
    "shaped": "{baseline} with automated shaping",
    "baseline": "{baseline}",
}


def is_search(run: StoredRun) -> bool:
    return "best" in run.summary


def has_trainer(run: StoredRun) -> bool:
    return run.has("trainings")


def has_formulas(run: StoredRun) -> bool:
    if is_search(run):
        return "formula" in run.summary["best"]
    candidates = run.summary.get("candidates")
    return bool(candidates and "formula" in candidates[0])


def is_stepped(run: StoredRun) -> bool:
    """Whether its domain is a simulator, or a Gymnasium environment that was stepped."""
    return "baseline" in run.record["spec"].get("reward", {})


def is_ecology(run: StoredRun) -> bool:
    return "evolution" in run.record["spec"]


def has_own_baseline(run: StoredRun) -> bool:
    """Whether the reward to beat is the user's own."""
    return has_trainer(run) or bool(is_stepped(run) and run.record["spec"]["reward"]["baseline"])


def learner(record: Mapping[str, Any]) -> str:
    """The name of one of our learners, and what it is."""
    name = record["spec"]["learner"]["name"]
    description = record.get("about", {}).get("learner")
    return f"{name} ({description})" if description else str(name)


def policy_of(run: StoredRun, finalist: Any) -> dict[str, Any] | None:
    """The drawing of what one of its agents learned, if the domain has a grid."""
    return next((each for each in run.document("policies") if each["candidate"] == finalist), None)


def scoring(run: StoredRun) -> str | None:
    """The run's `lifetime.score`, if its kind of problem has one."""
    score: str | None = run.record["spec"].get("lifetime", {}).get("score")
    return score


def goal(run: StoredRun) -> Goal:
    """Its limits and its trade-off."""
    stated = run.record["spec"].get("fitness", {})
    return goal_of(stated.get("subject_to"), stated.get("trade_off"))


def breaks_a_limit(run: StoredRun, name: str) -> bool:
    """Of one of a search's finalists."""
    return not run.summary[name].get("feasible", True)


def baseline(run: StoredRun) -> str:
    """What the reward to beat is."""
    spec = run.record["spec"]
    if has_own_baseline(run):
        return "your own reward"
    if run.has("machines"):
        return "the task's own machine"
    if is_stepped(run) and not spec["fitness"]["weights"]:
        return "the domain's own reward"
    if is_ecology(run):
        return "the birth-only reward"
    return "the fitness-based reward"


def control(run: StoredRun, name: str) -> str:
    """What a control is."""
    return _CONTROLS[name].format(baseline=baseline(run))


def is_winner(run: StoredRun, name: str) -> bool:
    """Whether a control is the very candidate that won."""
    best, other = run.summary["best"], run.summary[name]
    return all(best.get(key) == other.get(key) for key in ("reward", "learner", "formula"))


def about(run: StoredRun) -> list[str]:
    return about_of(run.record)


def about_of(record: Mapping[str, Any]) -> list[str]:
    """A sentence on the domain and one on fitness. Runs of release 0.1.0 stored neither."""
    sentences = record.get("about", {})
    if "fitness" not in sentences and any(record["spec"].get("fitness", {}).values()):
        return ["Fitness is your own function."]
    return [sentences[key] for key in ("domain", "fitness") if key in sentences]


def unit(run: StoredRun) -> str:
    """What fitness is measured in, or ""."""
    return str(run.record.get("about", {}).get("unit") or "")


def in_units(run: StoredRun, amount: float | None) -> str:
    return f"{number(amount)} {unit(run)}".rstrip()


def with_unit(run: StoredRun, label: str) -> str:
    """The label of an axis of fitness."""
    return f"{label} ({unit(run)})" if unit(run) else label


def ranked_by(run: StoredRun) -> str:
    search = run.record["spec"]["search"]
    measures = {
        "mean": "mean fitness",
        "quantile": f"{search['quantile']:g} quantile of fitness",
        "worst-environment": "fitness in the worst environment",
    }
    return measures[search["rank_by"]]


def varied_settings(run: StoredRun) -> list[str]:
    """The learner settings that are not the spec's one value for all candidates."""

    def is_varied(key: str, first: Any) -> bool:
        used = [*run.candidates[key].unique(), *run.finalists[key].unique()]
        return any(value(setting) != value(first) for setting in used)

    learner = run.record["spec"].get("learner", {})
    return [
        key
        for key, listed in learner.items()
        if key != "name" and listed and is_varied(key, listed[0])
    ]


def searched_columns(run: StoredRun) -> list[str]:
    """The columns of its tables in which candidates may differ."""
    return [*run.record["terms"], *varied_settings(run)]


def to_draw_more(run: StoredRun, key: str) -> str:
    """How to give more lifetimes to the stage of a search that `search.KEY` sets."""
    search = run.record["spec"]["search"]
    keys = [f"search.{name}" for name in (key, "total_lifetimes", "budget") if search.get(name)]
    advice = f"To draw more, raise {listing(keys)}, and give the same --out."
    if key == "explain":
        advice += " search.confirm must be at least as high."
    return advice


def spec_text(run: StoredRun) -> str:
    path = run.folder / "spec.toml"
    return path.read_text(encoding="utf-8") if path.exists() else ""
