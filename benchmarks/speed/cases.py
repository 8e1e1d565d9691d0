"""What is timed. Every library reads its settings from the same case."""

from dataclasses import dataclass, field
from typing import Any

EVALUATION_EPISODES = 20


@dataclass(frozen=True)
class Case:
    title: str
    algo: str
    steps: int
    num_envs: int
    keys: dict[str, Any]  # under rlcore's names for them
    libraries: tuple[str, ...] = ("rlcore", "sb3")  # the last is the peer
    env: str = "cartpole"
    gamma: float = 0.99
    hidden: list[int] = field(default_factory=lambda: [64, 64])
    activation: str = "tanh"
    changes: tuple[str, ...] = ()  # more of rlcore's settings


@dataclass(frozen=True)
class Mode:
    """A way to run rlcore, which a case may name among its libraries."""

    title: str
    changes: tuple[str, ...] = ()
    cores: int = 1


GYM = "env=gym", "env.id=CartPole-v1"
MODES = {
    "rlcore": Mode("rlcore"),
    "rlcore-bfloat16": Mode("rlcore, `precision=bfloat16`", ("precision=bfloat16",)),
    "rlcore-2": Mode("rlcore, 2 cores", cores=2),
    "rlcore-bfloat16-2": Mode("rlcore, `precision=bfloat16`, 2 cores", ("precision=bfloat16",), 2),
    "rlcore-gym": Mode("rlcore, `env=gym`", GYM),
    "rlcore-pytorch": Mode("rlcore, `compiled=false env=gym`", (*GYM, "compiled=false")),
}


def ppo(rollout_steps: int, minibatch_size: int, **changes: Any) -> dict[str, Any]:
    return {
        "rollout_steps": rollout_steps,
        "minibatch_size": minibatch_size,
        "epochs": 4,
        "lr": 1e-3,
        "lr_schedule": "constant",
        "gae_lambda": 0.95,
        "clip": 0.2,
        "target_kl": "null",  # every library takes all of its epochs
        "entropy_coef": 0.01,
        "value_coef": 0.5,
        "max_grad_norm": 0.5,
        "normalize_advantages": True,
    } | changes


# Stable-Baselines3's defaults for these two. Its A2C steps with RMSprop, and rlcore's with Adam.
A2C = {
    "rollout_steps": 5,
    "lr": 7e-4,
    "lr_schedule": "constant",
    "gae_lambda": 1.0,
    "entropy_coef": 0.0,
    "value_coef": 0.5,
    "max_grad_norm": 0.5,
    "normalize_advantages": False,
}
DQN = {
    "rollout_steps": 4,
    "gradient_steps": 1,
    "minibatch_size": 32,
    "lr": 1e-4,
    "lr_schedule": "constant",
    "buffer_size": 1_000_000,
    "learning_starts": 100,
    "target_sync_steps": 10_000,
    "epsilon_start": 1.0,
    "epsilon_end": 0.05,
    "epsilon_fraction": 0.1,
    "max_grad_norm": 10.0,
    "huber_delta": 1.0,
    "n_step": 1,
    "double": False,
    "dueling": False,
}

# RLtools' defaults.
SAC = {
    "rollout_steps": 1,
    "gradient_steps": 1,
    "minibatch_size": 100,
    "lr": 1e-3,
    "lr_schedule": "constant",
    "learning_starts": 100,
    "n_step": 1,
    "tau": 0.005,
    "actor_every": 1,
    "initial_temperature": 0.5,
    "target_entropy": -1.0,
    "noise_persistence": 0.0,
}

CASES = {
    "pendulum": Case(
        "PPO, Pendulum, 4 envs x 1,024 steps, minibatch 256, 2 epochs",
        *("ppo", 307_200, 4, ppo(1024, 256, epochs=2, entropy_coef=0.0, initial_log_std=0.6931)),
        libraries=("rlcore", "rlcore-bfloat16", "rlcore-2", "rlcore-bfloat16-2", "rltools"),
        env="pendulum",
        gamma=0.9,
        activation="relu",
    ),
    "sac": Case(
        "SAC, Pendulum, 1 env, batch 100, an update a step",
        *("sac", 10_000, 1, SAC),
        libraries=("rlcore", "rltools"),
        env="pendulum",
        activation="relu",
    ),
    "a": Case(
        "PPO, CartPole, 4 envs x 128 steps, minibatch 128",
        *("ppo", 512_000, 4, ppo(128, 128)),
        libraries=("rlcore", "rejax"),
    ),
    "b": Case(
        "PPO, CartPole, 64 envs x 64 steps, minibatch 1,024",
        *("ppo", 819_200, 64, ppo(64, 1024)),
        libraries=("rlcore", "rejax"),
    ),
    "pytorch": Case(
        "PPO, CartPole, 4 envs x 128 steps, minibatch 128",
        *("ppo", 81_920, 4, ppo(128, 128)),
        libraries=("rlcore", "rlcore-gym", "rlcore-pytorch", "sb3"),
    ),
    "a2c": Case("A2C, CartPole, 8 envs x 5 steps", "a2c", 100_000, 8, A2C),
    "dqn": Case("DQN, CartPole, 1 env", "dqn", 50_000, 1, DQN, activation="relu"),
    "hopper": Case(
        "SAC, Gymnasium's Hopper, 256 x 256, batch 256, an update a step",
        *("sac", 3_000, 1, SAC | {"minibatch_size": 256, "lr": 3e-4, "initial_temperature": 1.0}),
        libraries=("rlcore", "rlcore-bfloat16", "sbx"),
        env="Hopper-v5",
        hidden=[256, 256],
        activation="relu",
    ),
    "memory": Case(
        "PPO with 64 units of memory, Gymnasium's CartPole, 8 envs x 128 steps, minibatch 256",
        *("ppo", 20_480, 8, ppo(128, 256)),
        env="CartPole-v1",
        hidden=[64],
        changes=("network=gru", "network.memory_size=64"),
    ),
    "lane": Case(
        "PPO, lane, 128 envs x 64 steps, minibatch 1,024, 2 epochs",
        *("ppo", 245_760, 128, ppo(64, 1024, epochs=2)),
        env="lane",
    ),
}

OWN = "--config-dir=configs"  # that of examples/
# Whole commands, each timed as it is and with `compiled=false`.
AGAINST_PYTORCH = {
    "a transformer layer, 16 tokens": f"{OWN} env=cartpole network=transformer total_steps=16384",
    "TQC": f"{OWN} algo=tqc env=pendulum total_steps=5000 algo.learning_starts=1000",
    "CrossQ": f"{OWN} algo=crossq env=pendulum total_steps=5000 algo.learning_starts=1000",
    "a Beta policy": f"{OWN} algo=beta_ppo env=pendulum total_steps=100_000",
    "PQN on MinAtar's Breakout": (
        "algo=pqn env=gym env.id=MinAtar/Breakout-v1 total_steps=100_000 "
        "+env.kwargs.sticky_action_prob=0 +env.kwargs.max_episode_steps=1000"
    ),
}

# Users' own code, on the "pytorch" case: the settings, which name files in examples/.
OWN_CODE = {
    "built-in PPO": [],
    "`penalty_ppo.py`": ["--config-dir=configs", "algo=penalty_ppo"],
    "`residual.py`": ["--config-dir=configs", "network=residual"],
    "`network.activation=elu`": ["network.activation=elu"],
    "`shared_trunk.py`": ["algo._target_=shared_trunk.SharedTrunkPPO", "+algo.reward_coef=0.1"],
    "`curiosity.py`": ["algo._target_=curiosity.CuriousPPO", "+algo.bonus=0.01"],
}
