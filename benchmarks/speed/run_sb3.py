"""Trains one case in Stable-Baselines3, or for lane in sb3-contrib: `run_sb3.py CASE SEED`."""

import json
import sys
import time
from typing import Any

import torch
from cases import CASES, EVALUATION_EPISODES, Case
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

THEIR_NAMES = {
    "lr": "learning_rate",
    "rollout_steps": "n_steps",
    "minibatch_size": "batch_size",
    "epochs": "n_epochs",
    "gae_lambda": "gae_lambda",
    "clip": "clip_range",
    "entropy_coef": "ent_coef",
    "value_coef": "vf_coef",
    "max_grad_norm": "max_grad_norm",
    "normalize_advantages": "normalize_advantage",
}


def equal_model(case: Case, env_id: str, ppo: Any, seed: int) -> Any:
    env = make_vec_env(env_id, case.num_envs, seed)
    activation = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[case.activation]
    network = {"net_arch": case.hidden, "activation_fn": activation}
    shared = {"gamma": case.gamma, "seed": seed, "policy_kwargs": network, "device": "cpu"}
    if case.algo == "dqn":
        return DQN("MlpPolicy", env, **shared)
    keys = {THEIR_NAMES[key]: value for key, value in case.keys.items() if key in THEIR_NAMES}
    if "network=gru" in case.changes:  # an LSTM, which is the only memory that it has
        from sb3_contrib import RecurrentPPO

        network["lstm_hidden_size"] = 64
        return RecurrentPPO("MlpLstmPolicy", env, **keys, **shared)
    return (ppo if case.algo == "ppo" else A2C)("MlpPolicy", env, **keys, **shared)


def tuned_cartpole_model(seed: int) -> PPO:
    """With the settings of rl-baselines3-zoo, which are for 100,000 steps."""
    return PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", 8, seed),
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * left,
        seed=seed,
        device="cpu",
    )


def main(name: str, seed: int) -> None:
    torch.set_num_threads(1)
    env_id, ppo, evaluate = "CartPole-v1", PPO, evaluate_policy
    if name in CASES and "-v" in CASES[name].env:
        env_id = CASES[name].env
    if name == "lane":
        from sb3_contrib import MaskablePPO
        from sb3_contrib.common.maskable import evaluation

        env_id, ppo, evaluate = (
            "rlcore.envs:rlcore/Lane-v0",
            MaskablePPO,
            evaluation.evaluate_policy,
        )
    if name == "solve":
        model, steps = tuned_cartpole_model(seed), 100_000
    else:
        model, steps = equal_model(CASES[name], env_id, ppo, seed), CASES[name].steps

    print("Learner: ready", flush=True)
    started = time.perf_counter()
    model.learn(steps)
    seconds = time.perf_counter() - started
    score, _ = evaluate(model, make_vec_env(env_id, 10, seed + 1000), EVALUATION_EPISODES)
    print(json.dumps({"steps": model.num_timesteps, "seconds": seconds, "score": float(score)}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
