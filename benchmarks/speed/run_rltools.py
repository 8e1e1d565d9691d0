"""Trains one case in RLtools, on its own Pendulum: `run_rltools.py CASE SEED`.

It builds C++ on first use, for which it needs g++ and OpenBLAS's headers.
"""

import json
import math
import os
import sys
import time
from pathlib import Path
from typing import Any

# OpenBLAS does not recognise recent processors with AVX-512, and would run at half speed.
if "avx512f" in Path("/proc/cpuinfo").read_text():
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"

import gymnasium
import numpy as np
import rltools
from cases import CASES, EVALUATION_EPISODES, Case

HEADER = """#include <rl_tools/rl/environments/pendulum/operations_cpu.h>
template <typename T, typename TI> using ENVIRONMENT_FACTORY =
rl_tools::rl::environments::Pendulum<rl_tools::rl::environments::pendulum::Specification<T, TI>>;
"""


def build(case: Case) -> Any:
    Path(sys.prefix, "environment.h").write_text(HEADER)
    env, keys = {"path": sys.prefix, "action_dim": 1, "observation_dim": 3}, case.keys
    shared = {
        "enable_evaluation": False,
        "GAMMA": case.gamma,
        "N_ENVIRONMENTS": case.num_envs,
        "EPISODE_STEP_LIMIT": 200,
        "OPTIMIZER_ALPHA": keys["lr"],
    }
    if case.algo == "sac":
        return rltools.SAC(env, STEP_LIMIT=case.steps, **shared)  # its defaults are the case's
    return rltools.PPO(
        env,
        TOTAL_STEP_LIMIT=case.steps,
        ON_POLICY_RUNNER_STEPS_PER_ENV=keys["rollout_steps"],
        BATCH_SIZE=keys["minibatch_size"],
        N_EPOCHS=keys["epochs"],
        INITIAL_ACTION_STD=round(math.exp(keys["initial_log_std"]), 3),
        ACTION_ENTROPY_COEFFICIENT=keys["entropy_coef"],
        **shared,
    )


def score(state: Any, seed: int) -> float:
    env, total = gymnasium.make("Pendulum-v1"), 0.0
    for episode in range(EVALUATION_EPISODES):
        obs, _ = env.reset(seed=1000 * (seed + 1) + episode)
        for _ in range(200):
            obs, reward, *_ = env.step(2 * np.clip(state.action(obs), -1, 1))
            total += float(reward)
    return total / EVALUATION_EPISODES


def main(name: str, seed: int) -> None:
    case = CASES[name]
    state = build(case).State(seed)
    print("Learner: ready", flush=True)
    started = time.perf_counter()
    while not state.step():
        pass
    seconds = time.perf_counter() - started
    print(json.dumps({"steps": case.steps, "seconds": seconds, "score": score(state, seed)}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
