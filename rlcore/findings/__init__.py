"""Says why a run did not learn. Each rule is a pure function from `Evidence` to a `Finding`.

docs/not-learning.md explains them.
"""

from collections.abc import Callable

from rlcore.findings import learning, scores, task
from rlcore.findings.evidence import Evidence, Finding

Rule = Callable[[Evidence], Finding | None]

# Causes come before their effects. Each rule is given those that would only repeat what it says.
RULES: dict[Rule, tuple[Rule, ...]] = {
    task.no_reward: (
        task.short_horizon,
        learning.no_gradient,
        learning.collapsed_entropy,
        learning.useless_critic,
        scores.no_better_than_untrained,
    ),
    task.constant_observation: (),
    learning.loss_not_finite: (),
    learning.no_gradient: (task.short_horizon,),  # an agent that cannot learn has long to wait
    learning.runaway_values: (task.short_horizon, learning.useless_critic),
    learning.large_updates: (task.short_horizon, learning.useless_critic),
    task.short_horizon: (),
    learning.collapsed_entropy: (),
    learning.useless_critic: (),
    scores.below_its_best: (scores.still_rising,),
    scores.no_better_than_untrained: (scores.still_rising,),
    scores.still_rising: (),
}


def findings(run: Evidence) -> list[Finding]:
    found: list[Finding] = []
    explained: set[Rule] = set()
    for rule, effects in RULES.items():
        if rule not in explained and (finding := rule(run)):
            found.append(finding)
            explained.update(effects)
    return found
