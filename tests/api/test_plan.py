"""Plans, against the runs that they foretell."""

import json
from pathlib import Path

import pytest

import optreward
from optreward import InputError
from tests.support import SMALL, command, flags
from tests.trainers import hills

NUMBERS = "lifetimes", "steps", "core_seconds", "most_cores", "disk_bytes"
WORLDS = {"evolution.steps": 600, "evolution.replicates": 3, "evolution.strategies": ["E", "B"]}
BOUNDED = {key: value for key, value in SMALL.items() if key != "reward.values"}


def planned(*arguments, **options):
    before = set(Path().rglob("*"))
    plan = optreward.plan(*arguments, **options)
    assert set(Path().rglob("*")) == before
    for name in NUMBERS:
        if plan[name] is not None:
            low, high = plan["ranges"][name]
            assert low <= plan[name] <= high
    return plan


def holds(plan, name, amount):
    low, high = plan["ranges"][name]
    return low <= amount <= high


def disk(run):
    return sum(path.stat().st_size for path in run.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "settings",
    [
        SMALL,
        SMALL | {"search.method": "race", "reward.values": [-1, -0.1, 0, 0.1, 1]},
        BOUNDED | {"search.method": "cma"},
        BOUNDED | {"search.method": "genetic", "search.budget": 10**7},
        BOUNDED | {"search.method": "bayes", "search.trials": 20},
    ],
)
def test_a_search_takes_about_the_steps_and_the_disk_of_its_plan(settings):
    plan = planned("hungry-thirsty", settings=settings)
    run = optreward.search("hungry-thirsty", settings=settings)
    if settings["search.method"] != "race":  # In such short lives it can drop only a few.
        assert 1 / 2 < run.summary["steps"] / plan["steps"] < 2
    assert holds(plan, "steps", run.summary["steps"]) and holds(plan, "disk_bytes", disk(run))
    assert plan["ranges"]["steps"][1] <= settings.get("search.budget", 10**12)


def test_the_range_of_a_tiny_search_allows_for_all_that_follows_its_choice():
    effort = {"search.lifetimes": 8, "search.confirm": 16, "search.explain": 8}
    settings = SMALL | effort | {"search.method": "exhaustive"}
    run = optreward.search("hungry-thirsty", settings=settings)
    assert holds(planned("hungry-thirsty", settings=settings), "steps", run.summary["steps"])


def test_an_evaluation_and_a_sweep_of_it_are_known_exactly():
    rewards = [(0, 0, 1, 1), (0, 0, 0, 1)]
    one = planned("hungry-thirsty", rewards, command="evaluate", settings=SMALL)
    assert one["ranges"]["lifetimes"] == [48, 48] and one["steps"] == 48 * 3000
    settings = {key: value for key, value in SMALL.items() if key != "lifetime.steps"}
    vary = {"lifetime.steps": [1000, 9000]}
    both = planned("hungry-thirsty", vary, command="sweep", rewards=rewards, settings=settings)
    assert both["steps"] == 48 * 10_000


def test_short_worlds_are_foretold_exactly_and_so_are_their_logs():
    plan = planned("ecology", settings=WORLDS)
    run = optreward.evolve(settings=WORLDS)
    assert plan["command"] == "evolve" and plan["most_cores"] == plan["lifetimes"] == 6
    assert holds(plan, "steps", run.replicates["steps"].sum())
    assert holds(plan, "disk_bytes", disk(run))
    assert planned(run, command="analyse")["lifetimes"] == len(run.lineage)
    (log, *_) = optreward.export(run, "predpreygrass")
    assert holds(planned(log, command="analyse"), "lifetimes", len(log.read_text().split()) - 1)


def test_a_contest_counts_its_invasions():
    rewards = [{"meal": 1}, {"meal": -1}]
    plan = planned(
        "ecology", rewards, command="contest", worlds=5, settings={"evolution.steps": 50}
    )
    assert plan["lifetimes"] == 15 and plan["ranges"]["steps"][1] == 15 * 50


def test_a_trainer_is_never_called_and_only_its_stored_trainings_give_a_time():
    hills.write()
    plan = planned("hill.toml", settings={"trainer.cores": 3})
    assert plan["lifetimes"] == 44 and plan["core_seconds"] is None and not hills.calls()
    assert plan["most_cores"] % 3 == 0
    by_hand = {
        "trainer": {"external": True, "baseline": {"a": 1}},
        "search": {"total_lifetimes": 50},
    }
    assert planned(by_hand, out="asked")["lifetimes"] == 50
    run = hills.search()
    resumed = planned("hill.toml", out="run")
    assert resumed["core_seconds"] == pytest.approx(run.trainings["seconds"].sum(), rel=0.2)


def test_a_papers_plan_sums_its_runs_at_their_true_size():
    settings = {"lifetime.steps": 2000, "search.confirm": 8}
    plan = planned("booth-2023", command="reproduce", settings=settings)
    run = optreward.reproduce("booth-2023", settings=settings)
    inner = [optreward.load(path.parent) for path in run.folder.glob("*/*/run.json")]
    assert plan["steps"] == pytest.approx(sum(each.summary["steps"] for each in inner), rel=0.1)
    full = planned("booth-2023", command="reproduce", settings=settings, full=True)
    assert full["steps"] > 10 * plan["steps"]


def test_a_paper_of_the_ecology_counts_the_worlds_that_its_miniature_leaves_out():
    settings = {"evolution.replicates": 1000, "evolution.steps": 20}
    plan = planned("predpreygrass", command="reproduce", parts="alarms", settings=settings)
    assert plan["lifetimes"] == 2000 and plan["most_cores"] == 1000


def test_the_commands_print_a_plan_and_refuse_what_a_run_would():
    shown = command("search", "hungry-thirsty", *flags(SMALL), "--dry-run", "--out=run")
    assert "core-seconds" in shown.stdout and not list(Path().iterdir())
    sweep = ["sweep", "hungry-thirsty", *flags(SMALL), "--vary=seed=[1, 2]", "--command=evaluate"]
    assert json.loads(command(*sweep, "--dry-run", "--json").stdout)["lifetimes"] == 48
    plan = json.loads(command("plan", "hungry-thirsty", *flags(SMALL), "--json").stdout)
    assert set(NUMBERS) <= plan.keys() & plan["ranges"].keys()
    with pytest.raises(InputError, match="alpha"):
        optreward.plan("hungry-thirsty", settings={"learner.alpha": 7})
    with pytest.raises(InputError, match="Did you mean 'search'"):
        optreward.plan("hungry-thirsty", command="serach")
    assert optreward.search("hungry-thirsty", settings=SMALL).finished
