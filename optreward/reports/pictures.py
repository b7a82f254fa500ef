"""The picture beside a report's story: where the best agent spends its time, or stills of it."""

from typing import Any, NamedTuple

from optreward.core.sketches import Shape, Sketch
from optreward.reports import facts, figures, policies, story
from optreward.runs import StoredRun

STILLS = "stills"  # a document of the run
MOST_PANELS = 2


class Illustration(NamedTuple):
    sketches: list[Sketch]
    caption: str


def of_the_best(run: StoredRun) -> Illustration | None:
    key = story.best_key(run)
    if policy := facts.policy_of(run, key):
        colour = next(
            each for name, _, each in figures.coloured(figures.labels(run)) if name == key
        )
        caption = "A typical agent at the end of its life. It spends more time in darker cells"
        if len(policy["panels"]) > MOST_PANELS:
            return Illustration([policies.whereabouts(policy, colour)], f"{caption}.")
        return Illustration(policies.panels(policy, colour), f"{caption}, and acts as they show.")
    if run.has(STILLS):
        stills = list(map(_sketch, run.document(STILLS)))
        return Illustration(stills, "A typical agent, late in its life.")
    return None


def _sketch(still: dict[str, Any]) -> Sketch:
    shapes = [Shape(*shape) for shape in still["shapes"]]
    return Sketch(still["width"], still["height"], still["title"], shapes)
