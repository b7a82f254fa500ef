"""Do alarm calls help worlds to last?"""

from optreward.papers import worlds
from optreward.papers.claims import NO_DIFFERENCE, Claim, Findings, Source
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size

QUICK, FULL = Size(20, 50_000), Size(200, 50_000)


def test(lab: Lab, found: Findings) -> None:
    size = worlds.long_size(lab, QUICK, FULL)
    unlogged = {"evolution.lineage": False}
    calling = worlds.long_run(
        lab, "alarms", size, {**unlogged, "domain.alarm_calls": True}
    ).replicates
    silent = worlds.long_run(
        lab, "no-alarms", size, {**unlogged, "domain.alarm_calls": False}
    ).replicates
    with_calls, without = worlds.samples([calling["steps"], silent["steps"]], high=size.steps)
    lasted_calling = (~calling["extinct"]).sum()
    lasted_silent = (~silent["extinct"]).sum()
    found.add(
        ["alarms", "no-alarms"],
        Claim.of_ratio(
            "Alarm calls have no effect on survival",
            Source("Letting agents call when a carnivore is near had no effect on survival."),
            f"Mean steps survived with calls, over that without. {size} under ERL, each way.",
            "mean steps survived",
            {"with calls": with_calls, "without": without},
            NO_DIFFERENCE,
            note=f"{lasted_calling:,} worlds lasted with calls, and {lasted_silent:,} without",
        ),
        needs=[worlds.long_enough(size, FULL.steps)],
        sample="worlds",
    )
