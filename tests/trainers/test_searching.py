import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward.kinds.registry import resolve
from tests.support import SMALL, command, flags, summary_of
from tests.trainers.hills import calls, evaluate, search, write

TOTAL = {"search.total_lifetimes": 50}


@pytest.mark.parametrize("method", ["bayes", "race", "exhaustive", "genetic", "cma"])
def test_every_method_climbs_the_hill_within_the_total_and_trains_nothing_twice(method):
    write()
    fewer = {"search.lifetimes": 2} if method == "exhaustive" else {}
    run = search({"search.method": method, "search.total_lifetimes": 70, **fewer})
    assert abs(run.summary["best"]["reward"]["a"] - 0.7) < 0.2
    assert run.summary["gain_over"]["baseline"]["mean"] > 3
    assert 40 < len(calls()) == len(set(calls())) == run.summary["lifetimes"] <= 70


def test_the_summary_has_the_keys_of_every_kind_and_does_not_depend_on_workers():
    write("life.report(10, hill - 1); life.report(20, hill); return {'fitness': hill, 'loss': a}")
    run = search(TOTAL, workers=3)
    tabular = optreward.search("hungry-thirsty", settings={**SMALL, "search.explain": 0}).summary
    assert run.summary.keys() > tabular.keys() - {"kept_policy"}
    assert [run.summary[key] for key in ("shifted", "ceiling", "failed")] == [None, None, 0]
    assert search(TOTAL, workers=1, out="alone").summary == run.summary

    confirming = run.trainings[run.trainings["purpose"] == "confirm"]
    assert (confirming.groupby("lifetime")["seed"].nunique() == 1).all()
    assert not set(confirming["seed"]) & set(run.trainings.query("purpose == 'choose'")["seed"])
    assert run.trainings["seed"].between(0, 2**31 - 1).all()
    assert run.trainings["loss"].equals(run.trainings["a"])
    ends = run.curves[run.curves["step"] == 20]
    assert ends["fitness"].tolist() == run.trainings["fitness"][ends["training"]].tolist()

    why = run.summary["explanation"]
    assert why["terms"]["a"]["worth"]["mean"] > 3 > 0.5 > abs(why["terms"]["b"]["worth"]["mean"])
    assert why["importance"]["a"] > 2 * why["importance"]["b"]
    page = (run.folder / "report.html").read_text()
    assert all(words in page for words in ("as the trainer reported it", "loss", "settings matter"))
    assert {"trainings.csv", "curves.csv"} < {path.name for path in optreward.export(run)}


def test_without_a_baseline_or_a_total_it_chooses_with_a_hundred_lifetimes():
    write()
    spec = {"trainer": {"function": "train.py:train"}}
    run = optreward.search(spec | {"reward": {"bounds": {"a": [0, 1], "b": [-1, 1]}}})
    assert (run.summary["baseline"], run.summary["gain_over"]) == (None, {})
    assert (run.trainings["purpose"] == "choose").sum() == 100
    assert run.summary["best"]["fitness"]["n"] == 10
    with pytest.raises(optreward.InputError, match="no baseline"):
        optreward.evaluate(run.folder / "spec.toml")


def test_settings_reach_the_trainer_as_they_were_written():
    write("""
        own = life.learner
        assert type(own["epochs"]) is int and 2 <= own["epochs"] <= 9
        assert own["size"] in (16, 64, 256) and own["net"] in ([8], [8, 8])
        assert type(own["clip"]) is bool and own["noise"] in ("auto", 0.5)
        assert (own["name"], own["fixed"], own["table"]) == ("ppo", [1, 2], {"k": 1})
        assert a == b and life.steps == 77
        return hill + (own["net"] == [8, 8]) - abs(__import__("math").log10(own["rate"]) + 3)
    """)
    learner = {"rate": [1e-5, 0.1], "epochs": [2, 9], "size": [16, 64, 256], "net": [[8], [8, 8]]}
    learner |= {"clip": [True, False], "noise": ["auto", 0.5], "fixed": [[1, 2]], "table": {"k": 1}}
    settings = {"learner": learner | {"name": "ppo"}, "lifetime.steps": 77}
    settings |= {"reward.tie": [["a", "b"]], "reward.bounds.b": [0, 1], "reward.order": ["a < 0.9"]}
    settings |= {"trainer.baseline": {"a": 0.1, "b": 0.1, "size": 64}, "search.explain": 0}
    run = search(settings | {"search.total_lifetimes": 70})
    best, baseline = (run.summary[name]["learner"] for name in ("best", "baseline"))
    assert (run.summary["failed"], best["net"], baseline["net"], baseline["size"]) == (
        0,
        [8, 8],
        [8, 8],
        64,
    )
    assert 2e-4 < best["rate"] < 5e-3
    assert run.candidates["a"].max() < 0.9
    assert resolve("run/spec.toml").spec.resolved() == run.record["spec"]
    again = optreward.evaluate("run/spec.toml", run, lifetimes=2, out="again")
    assert again.summary["candidates"][0]["learner"] == best
    from_csv = optreward.evaluate("run/spec.toml", Path("again/rewards.csv"), lifetimes=2)
    assert from_csv.summary == again.summary


def test_a_term_with_values_and_no_bounds_takes_only_those():
    write()
    run = search({"reward.bounds": {"b": [-1, 1]}, "reward.values": {"a": [0, 0.6, 1]}})
    assert set(run.candidates["a"]) == {0, 0.6, 1}


@pytest.mark.parametrize("method", ["bayes", "race"])
@pytest.mark.parametrize("rank_by", ["mean", "quantile"])
def test_ranking_by_the_worst_case_avoids_a_gamble(rank_by, method):
    write("return 90 * (life.seed % 2) if a > 0.5 else 10")
    settings = {"search.rank_by": rank_by}
    settings |= {"reward.bounds": {}, "reward.values": {"a": [0, 1], "b": 0}}
    run = search(settings | {"search.method": method, "search.lifetimes": 10})
    assert run.summary["best"]["reward"]["a"] == (rank_by == "mean")


def test_a_sweep_and_many_rewards_work_from_the_shell_and_print_no_trainers_output():
    write("print('chatter'); os.system('echo gossip>&2'); return hill + life.learner['lift']")
    rewards = [word for n in range(10) for word in ("--reward", f"{n / 10},0")]
    settings = {"learner.lift": 0, "search.total_lifetimes": 50}
    done = command("evaluate", "hill.toml", *rewards, *flags(settings), "--out", "run")
    assert done.returncode == 0, done.stderr
    assert "needs up to 50 lifetimes" in done.stderr
    assert not any(word in done.stdout + done.stderr for word in ("chatter", "gossip"))
    logs = [path.read_text() for path in Path("run/logs").glob("*/output.log")]
    assert logs == ["chatter\ngossip\n"] * 50
    assert optreward.load("run").finalists.index[0] == 7

    swept = summary_of("sweep", "hill.toml", "--vary", "learner.lift=[0, 2]", "--reward", "0.7,0")
    low, high = (row["fitness"] for row in swept["rows"])
    assert high - low == pytest.approx(2)


def test_a_function_given_in_python_needs_no_file_and_may_use_a_registered_environment():
    import gymnasium

    class Still(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(3)

    gymnasium.register("Still-v0", Still)

    def train(life):
        return life.reward["x"] * gymnasium.make("Still-v0").action_space.n

    try:
        run = optreward.evaluate(
            {"trainer": {"function": train}, "reward": {"values": {"x": 1}}}, 2
        )
    finally:
        del gymnasium.registry["Still-v0"]
    assert run.summary["candidates"][0]["fitness"]["mean"] == 6


def test_a_trainer_may_live_in_a_package():
    Path("pack/deep").mkdir(parents=True)
    for name, text in {
        "__init__": "",
        "deep/__init__": "",
        "two": "TWO = 2",
        "deep/train": "from ..two import TWO\nfrom pack import two\ntrain = lambda _: TWO**two.TWO",
    }.items():
        Path(f"pack/{name}.py").write_text(text)
    spec = {"trainer": {"function": "pack/deep/train.py:train"}, "reward": {"values": {"x": 1}}}
    assert optreward.evaluate(spec, 1, lifetimes=1).candidates["mean"][0] == 4


def test_a_command_gets_each_value_as_one_argument_and_no_shell_reads_it():
    Path("run.py").write_text(
        "import json, sys\n"
        "open(sys.argv[1] + '/got.json', 'w').write(json.dumps(sys.argv[2:]))\n"
        "print(json.dumps({'step': 5, 'fitness': 1}), 'noise', sep='\\n')\n"
        "print(sys.argv[2].partition('=')[2], end='\\r\\n\\n'); print('late', file=sys.stderr)\n"
    )
    text = "$(touch hacked); {x} `id`"
    words = ["{folder}", "--x={x}", "{text}", "{x:.2f}", "{{x}}", "{'a': {k}}", "{seed}"]
    spec = {"trainer": {"command": [sys.executable, "run.py", *words]}}
    spec |= {"reward": {"values": {"x": 1}}, "learner": {"text": text, "k": 3}}
    run = optreward.evaluate(spec, [[-0.25]], lifetimes=1)
    (row,) = run.trainings.itertuples()
    got = json.loads((run.folder / row.log / "got.json").read_text())
    assert got == ["--x=-0.25", text, "-0.25", "{x}", "{'a': 3}", str(row.seed)]
    assert (row.fitness, run.curves["step"].tolist()) == (-0.25, [5])
    assert not Path("hacked").exists()


def test_workers_cap_their_threads_and_share_out_gpus(monkeypatch):
    write("""
        time.sleep(0.2)
        threads = {os.environ[f"{name}_NUM_THREADS"] for name in ("OMP", "OPENBLAS", "MKL")}
        return {"fitness": int(*threads), "gpu": int(os.environ["CUDA_VISIBLE_DEVICES"])}
    """)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    run = evaluate(settings={"trainer.cores": 2, "trainer.gpus": 1}, workers=8, lifetimes=6)
    assert (set(run.trainings["fitness"]), set(run.trainings["gpu"])) == ({2}, {3, 5})
    assert run.record["attempts"][0]["workers"] == 2
    with pytest.raises(optreward.InputError, match=r"3 GPU\(s\), but this run has"):
        evaluate(settings={"trainer.gpus": 3}, out="more")


@pytest.mark.parametrize("late", [False, True])
def test_hopeless_lifetimes_stop_early_but_not_where_the_best_start_worst(late):
    write(f"""
        for step in range(1, 21):
            life.report(step, -hill if {late} and step < 17 else hill * step / 20)
        return hill
    """)
    run = search(
        {"trainer.stop_early": True, "search.total_lifetimes": 100, "reward.bounds.c": [0, 1]}
    )
    stopped = run.trainings[run.trainings["stopped"]]
    assert (len(stopped) == 0) if late else (len(stopped) > 0)
    assert set(stopped["purpose"]) <= {"choose"}
    assert (run.curves[run.curves["training"].isin(stopped.index)]["step"] < 17).all()
    heights = 5 - 10 * (run.trainings["a"] - 0.7) ** 2 - run.trainings["b"] ** 2
    assert (heights[stopped.index] < heights.max() - 0.2).all()  # Twice the noise.


def test_the_command_that_a_report_prints_works_after_the_project_has_moved(monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    write()
    first = evaluate([[0.5, 0]])
    summary = first.summary
    monkeypatch.chdir("..")
    shutil.move("project", "moved")
    words = "evaluate spec.toml --rewards rewards.csv"
    assert words in Path("moved/run/report.html").read_text()
    assert summary_of(*words.split(), cwd="moved/run") == summary


BAD = {
    "there is no file": ("", {"trainer.function": "nowhere.py:train"}),
    "Did you mean 'train'": ("", {"trainer.function": "train.py:trian"}),
    "wrong signature": ("def two(reward, seed): pass", {"trainer.function": "train.py:two"}),
    "package 'no_such_thing'": ("import no_such_thing", {}),
    r"line \d+.*ZeroDivisionError": ("1 / 0", {}),
    "Fatal Python error: Aborted": ("os.abort()", {}),
    "names no term.*Did you mean 'a'": ("", {"trainer.command": [sys.executable, "{aa}"]}),
    "no program 'echo ": ("", {"trainer.command": ["echo 1", "{a}", "{b}"]}),
    "write it as a list": ("", {"trainer.command": "echo {a}"}),
    "c = 'x' is not a finite": ("", {"trainer.baseline": {"c": "x"}}),
    "it names the terms": ("", {"reward.bounds": [0, 1]}),
    "both a term and": ("", {"learner.a": 1}),
    "life.seed": ("", {"learner.seed": 1}),
    "finite number": ("", {"learner.kind": np.random.default_rng}),
    "Raise search.total_lifetimes": ("", {"search.total_lifetimes": 8}),
    "nothing in .* matches": ("", {"trainer.files": "data/*.csv"}),
    r"no \[domain\]": ("", {"domain.size": 4}),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_is_refused_before_any_training(words):
    write()
    more, settings = BAD[words]
    Path("train.py").write_text(Path("train.py").read_text() + more)
    if "trainer.command" in settings:
        settings = {**settings, "trainer.function": None}
    with pytest.raises(optreward.InputError, match=f"(?s){words}"):
        search(settings)
    assert (calls(), Path("run").exists()) == ([], False)


@pytest.mark.parametrize("result", ["None", "'3'", "(hill, 0.1)", "{'score': hill}"])
def test_a_result_that_is_no_number_stops_the_run_at_once(result):
    write(f"return {result}")
    with pytest.raises(optreward.InputError, match="not a number"):
        search(workers=1)
    assert len(calls()) == 1
