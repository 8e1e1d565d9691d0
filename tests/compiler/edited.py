"""A small PPO that a test can add to."""

from rlcore.algorithms.ppo import PPO

SMALL = "env=cartpole num_envs=4 algo.rollout_steps=10 algo.epochs=2 algo.minibatch_size=20"
SMALL += " network.hidden=[8] algo.lr=0.01 algo.adam_eps=0.01 algo.max_grad_norm=100"
EDITED = f"{SMALL} algo._target_={__name__}.Edited"


class Edited(PPO):
    """Adds `extra(batch, value)` to the loss, and calls `between(n)` before update n.

    `more_metrics(value)` adds to the loss's metrics.
    """

    extra = between = more_metrics = None

    def update(self, rollout, steps):
        if self.between:
            self.between(steps // 40)
        super().update(rollout, steps)

    def loss(self, batch, terms):
        loss, metrics = super().loss(batch, terms)
        value = self.agent.model.critic(batch.inputs).squeeze(1)
        more = self.more_metrics(value) if self.more_metrics else {}
        extra = self.extra(batch, value) if self.extra else 0
        return loss + extra, metrics | more
