"""What DQN and SAC have in common around their replay buffer."""

from rlcore.agents.base import Agent
from rlcore.collect.buffer import ReplayBuffer
from rlcore.errors import RlcoreError
from rlcore.interfaces import Setup

CHARTED_STEPS = 256


def replay_for(agent: Agent, setup: Setup, size: int) -> ReplayBuffer:
    return ReplayBuffer(size, setup.num_envs, agent.observations.layout, agent.actions.layout)


def require_updates(learning_starts: int, setup: Setup) -> None:
    if setup.total_steps <= learning_starts:
        raise RlcoreError(
            f"Nothing would be learned, because total_steps={setup.total_steps:,} does not go past "
            f"algo.learning_starts={learning_starts:,}. Raise the first or lower the second."
        )
