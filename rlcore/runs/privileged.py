"""Makes sure that a policy sees nothing of what is for the critic alone."""

import numpy as np
import torch

from rlcore.agents.base import Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv
from rlcore.runs.build import Config
from rlcore.runs.process import seeded_globals


def with_critic_only_of(env: BatchEnv, config: Config) -> Config:
    """What the env itself keeps from policies is kept from them, whatever the network."""
    if not env.critic_only:
        return config
    keys = dict.fromkeys([*config["network"].get("critic_only", ()), *env.critic_only])
    return config | {"network": config["network"] | {"critic_only": list(keys)}}


def require_policy_is_blind(config: Config, agent: Agent) -> None:
    """A policy that read those parts would learn to lean on what it lacks when it plays."""
    asked = config["network"].get("critic_only")
    if asked and (agent.value_based or not isinstance(agent, NeuralAgent)):
        raise RlcoreError(
            f"algo={config['algo']['name']} has no critic apart from its policy, and so none to "
            "see network.critic_only. Type algo=ppo, a2c, reinforce or sac."
        )
    if isinstance(agent, NeuralAgent) and agent.layout.has_critic_only and _reads_them(agent):
        what = "network.critic_only" if asked else "the game's state"
        otherwise = "" if asked else ", or type env.critic_state=false"
        raise RlcoreError(
            f"The policy of {type(agent.model).__name__} reads {what}, which only a critic may "
            f"see. Build it on make_torso, and give it a torso of its own{otherwise}."
        )


def _reads_them(agent: NeuralAgent) -> bool:
    layout, device = agent.layout, agent.options.device
    generator = torch.Generator().manual_seed(0)
    shapes = [(layout.features,), *(image.shape for image in layout.images)]
    usual = [torch.rand(1, *shape, generator=generator) for shape in shapes]
    changed = [x.clone() for x in usual]
    for part in layout.fields:
        if part.critic_only:
            is_image = part.kind == "image"
            own = changed[1 + part.start] if is_image else changed[0][:, part.start : part.stop]
            own.normal_(0, 5, generator=generator)

    mask = np.ones((1, agent.actions.layout.mask_width), bool)
    noise = np.full((1, agent.actions.layout.width), 0.5, np.float32)
    others = [torch.tensor(x, device=device) for x in (mask, agent.new_memory(1), noise)]
    outputs = []
    for inputs in (usual, changed):
        features, *images = (x.to(device) for x in inputs)
        with torch.no_grad(), seeded_globals(0):
            acted = agent.model.act((features, *images) if images else features, *others)
        outputs.append(torch.cat([acted[0][0], acted[1]]))
    return not torch.equal(*outputs)
