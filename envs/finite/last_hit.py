"""The smallest choice in a lane: keep farming while in danger, or retreat."""

from rlcore.keys.types import Count, Fraction, Real
from rlcore.tabular.mdp import FiniteMDP, Outcome

from .env import FiniteEnv

SAFE, DANGER, DEAD = range(3)
HIT, RETREAT = range(2)


class LastHitEnv(FiniteEnv):
    def __init__(
        self,
        num_envs: int,
        hit_reward: Real,
        retreat_reward: Real,
        death_reward: Real,
        danger_chance: Fraction,
        death_chance: Fraction,
        max_steps: Count,
    ) -> None:
        outcomes = [
            Outcome(SAFE, HIT, danger_chance, DANGER, hit_reward),
            Outcome(SAFE, HIT, 1 - danger_chance, SAFE, hit_reward),
            Outcome(SAFE, RETREAT, 1.0, SAFE, retreat_reward),
            Outcome(DANGER, HIT, death_chance, DEAD, death_reward),
            Outcome(DANGER, HIT, 1 - death_chance, DANGER, hit_reward),
            Outcome(DANGER, RETREAT, 1.0, SAFE, retreat_reward),
        ]
        mdp = FiniteMDP(("safe", "danger", "dead"), ("last-hit", "retreat"), outcomes, SAFE, [DEAD])
        super().__init__(num_envs, "last_hit", mdp, max_steps, {"death_rate": mdp.terminal})
