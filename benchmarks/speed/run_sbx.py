"""Trains one SAC case in SBX, on JAX's CPU backend: `run_sbx.py CASE SEED`."""

import json
import sys
import time

import jax
from cases import CASES, EVALUATION_EPISODES
from sbx import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

COMPILING_STEPS = 3  # JAX compiles the policy and the update in these, which are not timed


def main(name: str, seed: int) -> None:
    case = CASES[name]
    keys = case.keys
    model = SAC(
        "MlpPolicy",
        make_vec_env(case.env, case.num_envs, seed),
        learning_rate=keys["lr"],
        learning_starts=keys["learning_starts"],
        batch_size=keys["minibatch_size"],
        tau=keys["tau"],
        gamma=case.gamma,
        policy_kwargs={"net_arch": case.hidden},
        seed=seed,
    )

    def learn(steps: int) -> float:
        started = time.perf_counter()
        model.learn(steps, reset_num_timesteps=False)
        jax.block_until_ready(model.policy.actor_state)
        return time.perf_counter() - started

    seconds = learn(keys["learning_starts"])
    learn(COMPILING_STEPS)
    print("Learner: ready", flush=True)
    seconds += learn(case.steps - model.num_timesteps)
    env = make_vec_env(case.env, 10, seed + 1000)
    score, _ = evaluate_policy(model, env, EVALUATION_EPISODES)
    steps = case.steps - COMPILING_STEPS
    print(json.dumps({"steps": steps, "seconds": seconds, "score": float(score)}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
