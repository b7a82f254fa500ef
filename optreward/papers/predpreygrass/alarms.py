"""Do alarm calls help worlds to last?"""

from optreward.papers import worlds
from optreward.papers.claims import NO_DIFFERENCE, Claim, Findings
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size

QUICK, FULL = Size(60, 10_000), Size(200, 50_000)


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
        Claim(
            "Alarm calls have no effect on survival",
            "0.8x to 1.25x",
            f"Mean steps survived with calls, over that without. {size} under ERL, each way.",
            with_calls.over(without),
            NO_DIFFERENCE,
            note=f"{lasted_calling:,} worlds lasted with calls, and {lasted_silent:,} without",
        ),
        needs=[worlds.long_enough(size, FULL.steps)],
        sample="worlds",
    )
