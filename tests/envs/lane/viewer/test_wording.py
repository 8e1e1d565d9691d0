"""Which cause the page gives for a surprise."""

import pytest

from rlcore.envs.lane.viewer.wording import cause_of, phrase
from tests.what_if.made_up import what_if


@pytest.mark.parametrize(
    ("surprise", "q", "actual_return", "rival", "cause"),
    [
        (-2, -2, -2, (1.5, 0.2), "bad choice"),
        (-2, -2, -2, (1.5, 3), "misjudged"),  # the rival's lead is not clear
        (-2, -2, -2, (0.3, 0.1), "misjudged"),  # or is too small
        (-2, 0, -2, (-1.5, 0.2), "bad luck"),  # though the choice was the best
        (-2, -0.7, -1.5, (0, 0), "bad luck"),  # the larger of two parts that are each too small
        (-2, 0, 1, (0, 0), "false alarm"),
        (2, 2, 2, (-1.5, 0.2), "good choice"),
        (2, 0, 2, (-5, 0.2), "good luck"),  # the agent never expected to make that blunder
        (2, 2, 2, (1.5, 0.2), "misjudged"),
        (2, 0, 0, (0, 0), "false hope"),
    ],
)
def test_a_choice_is_told_from_luck_and_from_a_wrong_value(
    surprise, q, actual_return, rival, cause
):
    values = what_if(q, agent_value=0, none=rival)
    assert cause_of(surprise, actual_return, values).name == cause


def test_choices_read_as_parts_of_a_sentence():
    verdict = what_if(none=(0.56, 0.1)).verdict(
        lambda name: phrase(name.replace("cast", "back_up"))
    )
    assert verdict == "Waiting would have beaten moving back-up by 0.56."
