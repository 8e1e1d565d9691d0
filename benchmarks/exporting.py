"""Plays exported policies in onnxruntime, in a process without rlcore, and compares with `act`.

    python benchmarks/exporting.py [--observations 10000] [CASE ...]

The other process is given the file and each observation that the env shows, and its answer drives
the env. Where the two disagree, the gap between the agent's two best scores shows if it was a tie.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np

import rlcore
import rlcore.envs
from rlcore.export import export

sys.path.append(str(Path(__file__).resolve().parent.parent / "examples"))
# The env to train on, its keys, and the Gymnasium id to play.
CASES = {
    "cartpole": ("cartpole", {}, "CartPole-v1"),
    "pendulum": ("pendulum", {}, "Pendulum-v1"),
    "lane": ("lane", {"total_steps": 2_000_000}, "rlcore/Lane-v0"),
    "courier": ("courier:Courier-v0", {"total_steps": 50_000}, "courier:Courier-v0"),
}
PLAYER = """
import pickle, sys, time
sys.modules["rlcore"] = sys.modules["torch"] = None  # importing either is now an error
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
while inputs := pickle.load(sys.stdin.buffer):
    pickle.dump(session.run(["action"], inputs)[0][0], sys.stdout.buffer)
    sys.stdout.flush()
    last = inputs
times = []
for _ in range(2000):
    began = time.perf_counter()
    session.run(["action"], last)
    times.append(time.perf_counter() - began)
pickle.dump(sorted(times)[1000], sys.stdout.buffer)
"""


def ask(player, inputs):
    pickle.dump(inputs, player.stdin)
    player.stdin.flush()
    return pickle.load(player.stdout)


def median_seconds(function):
    times = []
    for _ in range(2000):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return np.median(times)


def play(agent, player, env, count):
    """The returns of the episodes, and the size of each disagreement."""
    returns, gaps, total = [], [], 0.0
    obs, _ = env.reset(seed=0)
    for _ in range(count):
        mask = env.unwrapped.action_masks() if hasattr(env.unwrapped, "action_masks") else None
        inputs = {f"obs.{k}": v for k, v in obs.items()} if isinstance(obs, dict) else {"obs": obs}
        inputs |= {} if mask is None else {"mask": mask}
        action = ask(player, {name: value[None] for name, value in inputs.items()})
        own = agent.act(obs, mask, greedy=True)
        if not len(agent.heads):
            gaps += [gap] if (gap := np.abs(action - own).max()) > 1e-4 else []
        elif not np.array_equal(action, own):
            chances = agent.split(agent.probabilities(obs, mask))
            pairs = zip(chances, np.ravel(action), np.ravel(own), strict=True)
            gaps.append(max(abs(head[first] - head[second]) for head, first, second in pairs))
        asked = obs, mask
        obs, reward, terminated, truncated, _ = env.step(action)
        total += reward
        if terminated or truncated:
            returns.append(total)
            obs, total = env.reset()[0], 0.0
    return returns, gaps, median_seconds(lambda: agent.act(*asked, greedy=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=str([*CASES]))
    parser.add_argument("--observations", type=int, default=10_000)
    options = parser.parse_args()
    print("| env | mean return | disagreements | widest | `agent.act` | exported call |")
    print("|---|---|---|---|---|---|")
    for name in options.cases:
        trained_on, keys, env_id = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            keys = keys | {"threads": 1, "overrides": {"eval.times": 0}}
            agent = rlcore.train("ppo", trained_on, run_dir=f"{folder}/run", quiet=True, **keys)
            export(agent, file := f"{folder}/policy.onnx", greedy=True)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen([sys.executable, "-I", "-c", PLAYER, file], **pipes) as player:
                env = gymnasium.make(env_id)
                returns, gaps, own_seconds = play(agent, player, env, options.observations)
                seconds = ask(player, None)
        print(
            f"| {name} | {np.mean(returns):.4g} | {len(gaps)} of {options.observations:,} "
            f"| {max(gaps, default=0):.1g} | {own_seconds * 1e6:.0f} µs | {seconds * 1e6:.0f} µs |"
        )


if __name__ == "__main__":
    main()
