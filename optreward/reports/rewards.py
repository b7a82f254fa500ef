"""What follows the story of a search or an evaluation, on its page and in the terminal."""

from optreward.reports import (
    behaviour,
    controls,
    facts,
    formula_section,
    goals,
    story,
    trainings,
    unseen,
)
from optreward.reports.failures import failure_findings
from optreward.reports.findings import of_run
from optreward.runs import StoredRun


def verdicts(run: StoredRun, spec: str = "spec.toml") -> list[str]:
    """On failures, limits, and controls that the winner did not beat. `spec` is the run's path."""
    failed = failure_findings(run)[:1] if facts.has_trainer(run) else []
    if facts.is_search(run):
        return failed + goals.of_the_winner(run) + controls.headline(run, spec)
    return failed + ([] if story.best_key(run) is None else goals.of_an_evaluation(run))


def findings(run: StoredRun) -> list[str]:
    notes = controls.undertuned(run) + controls.gains(run) + goals.findings(run)
    notes += behaviour.of_the_others(run, story.best_key(run)) + unseen.findings(run)
    notes += formula_section.findings(run) + of_run(run)
    if facts.has_trainer(run):
        notes += trainings.findings(run)
    return notes
