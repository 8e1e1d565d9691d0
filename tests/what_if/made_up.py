"""What-if values with chosen figures."""

import numpy as np
from scipy.stats import t

from rlcore.what_if import Choice, WhatIf
from rlcore.what_if.verdict import TAKEN, compare


def what_if(q=0.0, agent_value=0.0, negligible=0.05, **rivals):
    """The choice "cast" was taken and is worth `q`. Each rival is a gain and its margin."""
    comparisons = {"cast": TAKEN}
    for name, (gain, margin) in rivals.items():
        two_futures = gain + np.array([-1, 1]) * margin / t.ppf(0.975, 1)
        comparisons[name] = compare(two_futures, 1, negligible)
    unused = (0.0, 0.0)
    choices = tuple(
        Choice(name, index, index == 0, 0, q + versus.gain, unused, 0, unused, None, *versus)
        for index, (name, versus) in enumerate(comparisons.items())
    )
    return WhatIf(0, "skill", choices, q, unused, agent_value, False, 2, 1, 0, negligible)
