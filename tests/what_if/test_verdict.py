"""The words that what-if values end in."""

import numpy as np
import pytest

from rlcore.what_if.verdict import compare
from tests.what_if.made_up import what_if


@pytest.mark.parametrize(
    ("rivals", "words"),
    [
        ({}, "Cast was the only legal choice."),
        ({"wait": (-0.56, 0.2)}, "Cast beat wait by 0.56."),
        ({"wait": (-0.56, 0.2), "run": (-2, 0.2)}, "Cast beat wait and run by 0.56 or more."),
        (dict.fromkeys("abc", (-1, 0.2)), "Cast beat 3 other choices by 1.00 or more."),
        ({"wait": (0.003, 0.001)}, "No difference between cast and wait."),
        ({"wait": (0, 0), "run": (-0.01, 0)}, "No difference between cast and the rest."),
        (
            {"wait": (0.1, 0.3)},
            "No clear difference between cast and wait: any gap is at most 0.40.",
        ),
        ({"wait": (0, 0), "run": (-1, 0.2)}, "Cast beat run by 1.00. No difference from wait."),
        ({"wait": (0.4, 0.2), "run": (0.9, 2)}, "Wait would have beaten cast by 0.40."),
    ],
)
def test_the_verdict_names_only_gaps_that_are_clear_and_matter(rivals, words):
    assert what_if(**rivals).verdict(str) == words


def test_a_small_gap_that_matters_keeps_its_digits():
    assert what_if(negligible=0, wait=(-0.003, 0)).verdict() == "'cast' beat 'wait' by 0.003."


def test_nine_equal_choices_seldom_have_a_winner_or_a_loser():
    returns = np.random.default_rng(0).normal(size=(300, 9, 20))
    misled = [
        any(compare(rival - taken, 8, 0).standing != "unclear" for rival in rivals)
        for taken, *rivals in returns
    ]
    assert 0 < np.mean(misled) < 0.08
