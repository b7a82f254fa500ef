"""Do alarm calls help worlds to last?"""

from optreward.papers import worlds
from optreward.papers.claims import NO_DIFFERENCE, Claim, Findings
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size

QUICK, FULL = Size(60, 10_000), Size(200, 50_000)


def test(lab: Lab, found: Findings) -> None:
    size, unlogged = worlds.long_size(lab, QUICK, FULL), {"evolution.lineage": False}
    calling, silent = (
        worlds.long_run(lab, name, size, {**unlogged, "domain.alarm_calls": on}).replicates
        for name, on in (("alarms", True), ("no-alarms", False))
    )
    with_calls, without = worlds.samples([calling["steps"], silent["steps"]], high=size.steps)
    lasted = (f"{(~each['extinct']).sum():,}" for each in (calling, silent))
    found.add(
        ["alarms", "no-alarms"],
        Claim(
            "Alarm calls have no effect on survival",
            "0.8x to 1.25x",
            f"Mean steps survived with calls, over that without. {size} under ERL, each way.",
            with_calls.over(without),
            NO_DIFFERENCE,
            note="{} worlds lasted with calls, and {} without".format(*lasted),
        ),
        needs=[worlds.long_enough(size, FULL.steps)],
        sample="worlds",
    )
