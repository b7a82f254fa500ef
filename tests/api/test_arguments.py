"""Python arguments, names and files as users really give them."""

import dataclasses
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward import InputError
from tests.support import PUBLISHED, TERMS

BRIEF = {"lifetime.steps": 300, "search.lifetimes": 2}
BACKWARDS = pd.DataFrame([PUBLISHED[::-1]], columns=TERMS[::-1])


def scored(rewards):
    return optreward.evaluate("hungry-thirsty", rewards, settings=BRIEF).summary["candidates"]


@pytest.mark.parametrize(
    "rewards",
    [
        list(BACKWARDS.itertuples(index=False)),
        next(BACKWARDS.itertuples()),
        BACKWARDS.to_records(index=False),
        dataclasses.make_dataclass("Reward", TERMS[::-1])(*PUBLISHED[::-1]),
        iter(PUBLISHED),
    ],
    ids=["named tuples", "one with its index", "records", "a dataclass", "an iterator"],
)
def test_fields_are_taken_by_name(rewards):
    assert [each["reward"] for each in scored(rewards)] == [
        dict(zip(TERMS, PUBLISHED, strict=True))
    ]


@pytest.mark.parametrize("rewards", [set(PUBLISHED), [frozenset(PUBLISHED)]])
def test_a_set_of_values_is_refused(rewards):
    with pytest.raises(InputError, match="has no order"):
        scored(rewards)


def test_numpys_numbers_serve_as_numbers():
    given = {"workers": np.int64(1), "lifetimes": np.int32(4)}
    run = optreward.evaluate("hungry-thirsty", settings={"lifetime.steps": np.int64(30)}, **given)
    assert (run.summary["steps"], optreward.load(run.folder).record["attempts"][0]["workers"]) == (
        120,
        1,
    )


def test_a_sweep_tells_functions_of_one_name_apart_and_reads_a_generator_once():
    functions = [lambda c: 0 * c["meal"].sum(axis=1) + 1, lambda c: 0 * c["meal"].sum(axis=1) + 2]
    vary, rewards = {"fitness.counts": functions * 2}, (each for each in [PUBLISHED])
    table = optreward.sweep("hungry-thirsty", vary, rewards=rewards, settings=BRIEF).sweep
    assert table[["fitness.counts", "fitness"]].values.tolist() == [
        ["<lambda>", 1],
        ["<lambda> 2", 2],
    ]


@pytest.mark.parametrize("terminal", [False, True])
def test_the_first_call_leaves_the_callers_generators_alone(terminal):
    program = f"""
import random, sys, numpy as np, optreward
sys.stderr.isatty = lambda: {terminal}
before = random.getstate(), repr(np.random.get_state())
optreward.evaluate("hungry-thirsty", settings={BRIEF}, progress=True)
assert before == (random.getstate(), repr(np.random.get_state()))
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def domain(terms=("a",), chances="[1]", described="''"):
    Path("odd.py").write_text(f"""
import numpy as np
from optreward import Domain, Outcome
class Odd(Domain):
    actions, terms, events = ("go",), {terms!r}, ("first",)
    fitness, fitness_reward = {{"first": 1}}, {{terms[0]: 1}}
    def starts(self, environment): return [0]
    def describe(self, environment): return {described}
    def step(self, environment, state, action, phase):
        for at, chance in enumerate({chances}):
            yield Outcome(chance, 0, ["first"] * (at == 0), dict.fromkeys(self.terms, 1))
""")
    return {"domain": {"name": "odd.py:Odd"}, "lifetime": {"steps": 100}}


@pytest.mark.parametrize(
    "terms",
    [
        ("a", "A"),
        ("two\nlines", "b"),
        ("a b", "a_b"),
        ("=1+1", "-x"),
        ("Alpha", "name"),
        ("a;b", "\a"),
    ],
)
def test_any_names_of_terms_survive_the_runs_own_files(terms):
    run = optreward.evaluate(domain(terms, described="'bell \\a \\x1b'"), [(1, 2), (3, 4)])
    again = optreward.evaluate(run.folder / "spec.toml", run.folder / "rewards.csv")
    assert again.summary == run.summary
    assert again.summary["candidates"][1]["reward"] == dict(zip(terms, (3, 4), strict=True))
    assert not (run.folder / "rewards.csv").read_text().startswith("=")
    figures = optreward.export(run, "svg")
    assert figures and all(ElementTree.parse(path) for path in figures)


def test_single_precision_probabilities_sum_to_one_and_wrong_ones_do_not():
    run = optreward.evaluate(domain(chances="np.full(10, 0.1, np.float32)"))
    assert run.summary["ceiling"] == pytest.approx(10)
    with pytest.raises(InputError, match=r"sum to 0\.999"):
        optreward.evaluate(domain(chances="[0.333] * 3"))


def table(*rows):
    Path("rewards.csv").write_text("\n".join([",".join(["name", *TERMS]), *rows]))
    return "rewards.csv"


def test_rewards_keep_their_names_and_unrelated_ones_get_no_landscape():
    run = optreward.evaluate(
        "hungry-thirsty", table("Plain,0,0,1,1", "1.000,-1,2,3,1"), settings=BRIEF
    )
    assert [each["name"] for each in run.summary["candidates"]] == ["Plain", "1.000"]
    page = (run.folder / "report.html").read_text("utf-8")
    assert ">Plain</th>" in page and "landscape" not in page


@pytest.mark.parametrize("call", [scored, optreward.analyse])
def test_a_file_that_is_not_csv_is_named_for_what_it_is(call):
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("sheet", "")
    Path("wide.csv").write_text(",".join(TERMS), "utf-16")
    for name, words in (("book.xlsx", "a spreadsheet's own file"), ("wide.csv", "text in UTF-16")):
        with pytest.raises(InputError, match=words):
            call(name)


def test_messages_name_the_cause(monkeypatch, caplog):
    with pytest.raises(InputError, match=r"'domain.poison'\. Choose from"):
        optreward.evolve(settings={"domain.poison": 0.1})
    with pytest.raises(InputError, match=r"Did you mean 'domain\.width'"):
        optreward.evolve(settings={"domain.widht": 9})
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:10001")
    with pytest.raises(InputError, match=r"RAY_ADDRESS is .* Ray Client"):
        optreward.evaluate("hungry-thirsty", settings=BRIEF, ray="auto")
    brief = {"evolution.steps": 2, "evolution.replicates": 1, "learner.alpha": 0.321}
    optreward.evolve(settings=brief)
    assert not caplog.text
    optreward.evolve(settings={**brief, "evolution.strategies": ["E", "B"]})
    assert "learner.alpha has no effect" in caplog.text


def test_gymnasium_takes_nested_options_and_a_module_beside_the_spec():
    Path("project").mkdir()
    Path("project/ponds.py").write_text(
        "import gymnasium\ngymnasium.register('Pond-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv')"
    )
    Path("project/pond.toml").write_text(
        "lifetime = { steps = 100, score = 'life' }\n[domain]\nname = 'gymnasium:ponds:Pond-v0'\n"
        "options = { desc = [['S', 'F'], ['H', 'G']], is_slippery = false }"
    )
    run = optreward.evaluate("project/pond.toml", out="project/run")
    assert run.summary["ceiling"] == 50
    summary = run.summary
    Path("project").rename("moved")
    assert optreward.evaluate("moved/run/spec.toml", out="moved/run").summary == summary
