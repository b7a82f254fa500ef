from pathlib import Path

import pytest

import optreward
from optreward import InputError
from optreward.kinds.registry import presets, resolve
from optreward.spec.writer import as_toml
from tests.support import ROOT, TERMS

NAN = float("nan")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"learner.alhpa": 0.1}, "Unknown key 'learner.alhpa'. Did you mean 'learner.alpha'"),
        ({"lerner.alpha": 0.1}, "Did you mean 'learner'"),
        ({"alpha": 0.1}, "Did you mean 'learner.alpha'"),
        ({"learner": 1}, "is a section"),
        ({"learner.name": "qlearning"}, "Did you mean 'q-learning'"),
        ({"domain.name": "box"}, "Did you mean 'boxes'"),
        ({"domain.name": "nowhere.py:Mine"}, "there is no file"),
        ({"search.method": "exhaustiv"}, "Did you mean 'exhaustive'"),
        ({"learner.alpha": [0.1, 1.5]}, "learner.alpha = 1.5 .* upper limit of 1"),
        ({"learner.alpha": True}, "true and false"),
        ({"learner.epsilon": NAN}, "nan .* finite"),
        ({"learner.gamma": []}, "at least 1"),
        ({"reward.values": [0, NAN]}, "reward.values = nan"),
        ({"lifetime.steps": 0}, "lower limit of 1"),
        ({"lifetime.steps": 1.5}, "integer"),
        ({"lifetime.score": "test-episodes"}, "Set lifetime.episode"),
        ({"domain.size": 5}, "4 or 6"),
        ({"domain.environments": [12]}, "numbered 0 to 11"),
        ({"seed": -1}, "seed = -1"),
        ({"reward.values": {"fed_thirsty": [1]}}, "no entry for hungry_thirsty"),
        ({"reward.tie": [["fed_thirsty", "fed_quenced"]]}, "Did you mean 'fed_quenched'"),
        ({"reward.order": ["__import__('os') < 1"]}, "neither a term nor a finite number"),
        ({"reward.order": ["fed_thirsty == 1"]}, "not a comparison"),
        ({"reward.order": ["fed_thirsty > 5"]}, "No reward .* meets reward.order"),
        ({"reward.values": list(range(1000))}, "past the limit of 10,000,000"),
        ({"learner.steps": 5}, "Did you mean 'lifetime.steps'"),
        ({"search.seed": 5}, "Did you mean 'seed'"),
        ({"search.population": 5}, "needs search.method = 'cma' or 'genetic'"),
        ({"learner.alpha": "0.1,0.3"}, "in brackets"),
        ({"reward.tie": TERMS[2:]}, "list of lists"),
        ({"search.method": "cma", "reward.bounds": [1, -1]}, "lowest, highest"),
        ({"search.method": "cma", "reward.bounds": [1, 1]}, "nothing to search"),
        ({"search.method": "genetic", "reward.order": ["fed_thirsty > 5"]}, "meets reward.order"),
        ({"search.method": "race", "search.budget": 1e6}, "raise search.budget"),
        ({"search.budget": 1e6}, "raise search.budget"),
    ],
)
def test_a_bad_spec_is_refused_before_any_work(settings, words):
    with pytest.raises(InputError, match=words):
        optreward.search("hungry-thirsty", settings={"search.method": "exhaustive", **settings})
    assert not Path("runs").exists()


@pytest.mark.parametrize("preset", presets())
def test_a_shown_preset_reads_back_as_itself(preset):
    own = {"domain.founder_weights.in_tree": 1} if preset == "ecology" else {"lifetime.episode": 7}
    spec = resolve(preset, {"learner.gamma": [0.1, 0.123456789], **own})
    Path("mine.toml").write_text(
        "\ufeff" + as_toml(spec.spec, spec.space.terms), encoding="utf-8", newline="\r\n"
    )
    assert resolve("mine.toml").spec.resolved() == spec.spec.resolved()


def test_show_lists_presets_and_keys():
    assert {"hungry-thirsty", "boxes-constant", "boxes-step"} <= set(optreward.show().index)
    assert optreward.show("boxes-step")["value"]["domain.food_from"] == 5000


def test_a_key_left_out_takes_its_domains_default():
    assert resolve({"domain": {"name": "boxes"}}).lifetime.steps == 10_000
    assert resolve({"domain": {"name": "hungry-thirsty"}}).space.terms == TERMS


def test_a_section_given_as_a_mapping_changes_only_its_own_keys():
    given = {"domain": {"name": "boxes"}, "learner": {"gamma": 0.5}}
    learner = resolve(given, {"learner": {"alpha": 0.3}}).learner
    assert (learner.gamma, learner.alpha) == ([0.5], [0.3])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('("move", "key", "door", "pit")', '{"move", "key", "door", "pit"}', "list or tuple"),
        ("tuple(MOVES)", "(0, 1)", "different strings"),
        ('{"lifetime":', '{"lifetimes":', "Did you mean 'lifetime'"),
        ('f"key at {environment}"', "1 / 0", r"ZeroDivisionError.*mine.py, line \d+"),
        ("return observation.cell, ", "return observation.cell  # ", "panel title"),
        ("    slip: float", "    length = 5\n    slip: float", "ClassVar"),
    ],
)
def test_a_mistake_in_a_domain_file_is_found_before_any_work(old, new, words):
    Path("mine.py").write_text((ROOT / "domains/key_and_door.py").read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        optreward.search({"domain": {"name": "mine.py:KeyAndDoor"}})
    assert not Path("runs").exists()


def test_paths_start_at_the_spec_file():
    assert "door" in resolve(ROOT / "searches/key-and-door.toml").space.terms


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"domain" + ".a" * 2000: 1}, "nesting"),
        ({"domain.tasks": "a\0"}, "it holds"),
        ({"domain.tasks": "[" * 10**5}, "characters in"),
    ],
)
def test_what_would_break_a_library_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolve("office", settings)
