import pytest

from optreward import Domain, InputError, Outcome
from optreward.domains import enumeration
from optreward.domains.enumeration import enumerate_domain
from tests.support import TANGLE, study


def domain_with(outcomes, **declared):
    class Mine(Domain):
        actions = ("go",)
        terms, events = ("pay",), ("win",)
        fitness, fitness_reward = declared.get("fitness", {"win": 1}), {"pay": 1}

        def starts(self, environment):
            return [0]

        def step(self, environment, state, action, phase):
            return outcomes(state)

    return Mine()


@pytest.mark.parametrize(
    ("outcomes", "declared", "words"),
    [
        (lambda s: [Outcome(0.9, 0, term="pay")], {}, "state 0, .* sum to 0.9"),
        (lambda s: [Outcome(float("nan"), 0, term="pay")], {}, "probability nan"),
        (lambda s: [Outcome(1, 0, term="pai")], {}, "Did you mean 'pay'"),
        (lambda s: [Outcome(1, 0, ["wins"], "pay")], {}, "unknown event 'wins'"),
        (lambda s: [Outcome(1, 0)], {}, "give each Outcome a term"),
        (lambda s: [Outcome(1, [0], term="pay")], {}, "unhashable"),
        (lambda s: 1 / s, {}, "action 'go': ZeroDivisionError"),
        (lambda s: [Outcome(1, s + 1, term="pay")], {}, "past the limit of 100"),
        (lambda s: Outcome(1, 0, term="pay"), {}, "must yield Outcomes"),
        (list, {"fitness": {"won": 1}}, "unknown event 'won'"),
    ],
)
def test_a_faulty_domain_is_told_where_and_what(outcomes, declared, words, monkeypatch):
    monkeypatch.setattr(enumeration, "MAX_STATES", 100)
    with pytest.raises(InputError, match=words):
        enumerate_domain(domain_with(outcomes, **declared))


def test_weights_hidden_state_and_labels_reach_the_tables():
    tables = study(TANGLE).tables
    assert tables.weights.tolist() == [0.75, 0.25]
    assert (tables.states, [len(each) for each in tables.observations]) == (17, [3, 6])
    assert set(tables.labels) == set(map(frozenset, ["", "p", "q", "pq"]))


def test_a_subset_of_environments_keeps_their_numbers():
    made = study("hungry-thirsty", {"domain.environments": [3, 0]})
    assert made.environments == {3: "food NE, water NW", 0: "food NW, water NE"}
