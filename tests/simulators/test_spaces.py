import pytest
from gymnasium import spaces

from optreward import InputError
from optreward.interop.spaces import Translator


def translator(part):
    return Translator("Mine", spaces.Dict(at=spaces.Discrete(3), part=part), spaces.Discrete(2))


def test_words_are_left_out_of_an_observation_but_measurements_never_are():
    assert translator(spaces.Sequence(spaces.Discrete(9))).left_out == ["part"]
    for part in (spaces.Sequence(spaces.Box(0, 1)), spaces.Graph(spaces.Box(0, 1), None)):
        with pytest.raises(InputError, match=r"'part' .* would not see them"):
            translator(part)
