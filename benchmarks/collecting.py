"""How much of a Gymnasium env's own speed is left when an agent collects from it.

    python benchmarks/collecting.py [--num-envs 8] [--seconds 3] [CASE ...]

The bare loop steps the same envs with the actions that the agent took, made ready beforehand, and
resets them at their endings. The two take turns, and the best turn of each counts.
"""

import argparse
import contextlib
import importlib.util
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from rlcore.app.config.compose import compose_config
from rlcore.runs.parts import Parts

sys.path.append(str(Path(__file__).resolve().parent.parent / "examples"))
STEPS = 128  # of each env, in a turn


class Camera(gymnasium.Env):
    """Costs almost nothing, and shows an 84 by 84 colour picture."""

    observation_space = spaces.Box(0, 255, (84, 84, 3), np.uint8)
    action_space = spaces.Discrete(4)
    picture = np.zeros((84, 84, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        return self.picture, {}

    def step(self, action):
        return self.picture, 0.0, False, False, {}


class Slow(Camera):
    """A step takes a millisecond of arithmetic."""

    observation_space = spaces.Box(0, 1, (16,))
    picture = np.zeros(16, np.float32)

    def step(self, action):
        end = time.thread_time() + 0.001
        while time.thread_time() < end:
            pass
        return super().step(action)


CASES = {
    "cartpole": lambda: gymnasium.make("CartPole-v1", disable_env_checker=True),
    "courier": lambda: gymnasium.make("courier:Courier-v0", disable_env_checker=True),
    "hopper": lambda: gymnasium.make("Hopper-v5", disable_env_checker=True),
    "camera": Camera,
    "slow": Slow,
}


def start(factory, num_envs, workers=0):
    keys = f"algo=ppo env=gym network=mlp network.hidden=[64,64] threads=1 num_envs={num_envs}"
    return contextlib.closing(
        Parts(compose_config([*keys.split(), f"env.workers={workers}"]), factory)
    )


def best_rates(turns, steps, seconds, clock, rewind=lambda: None):
    """Steps a second for each function in `turns`, which takes that many `steps`."""
    best, end = dict.fromkeys(turns, np.inf), time.perf_counter() + seconds
    while time.perf_counter() < end:
        for name, turn in turns.items():
            rewind()
            began = clock()
            turn()
            best[name] = min(best[name], clock() - began)
    return {name: steps / time for name, time in best.items()}


def against_bare_loop(factory, num_envs, seconds, clock):
    with start(factory, num_envs) as run:
        streams = run.collector.state_dict()

        def rewind():  # so that every turn plays the same episodes
            run.collector.load_state_dict(streams)
            run.collector.restart(0)

        rewind()
        rows = run.collector.steps(STEPS).action.copy()
        actions = [run.agent.actions.decode_each(row) for row in rows]
        envs = run.env.stepper.envs
        masks = [getattr(env.unwrapped, "action_masks", None) for env in envs]

        def bare(masks=(None,) * num_envs):
            for row in actions:
                for env, action, mask in zip(envs, row, masks, strict=True):
                    _, _, terminated, truncated, _ = env.step(action)
                    if terminated or truncated:
                        env.reset()
                    if mask:
                        mask()

        turns = {
            "collecting": lambda: run.collector.steps(STEPS),
            "bare": bare,
            "adapter alone": lambda: [run.env.step(row) for row in rows],
        }
        if masks[0]:
            turns["bare, asking for masks"] = lambda: bare(masks)
        return best_rates(turns, STEPS * num_envs, seconds, clock, rewind)


def with_workers(factory, num_envs, seconds):
    rates = {}
    for workers in (0, 1, 2):
        with start(factory, num_envs, workers) as run:
            run.collector.steps(32)
            turns = {f"{workers} workers": lambda run=run: run.collector.steps(32)}
            rates |= best_rates(turns, 32 * num_envs, seconds / 2, time.perf_counter)
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=str([*CASES]))
    parser.add_argument("--num-envs", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; no workers")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    for name in options.cases:
        if name == "hopper" and not importlib.util.find_spec("mujoco"):
            print("hopper needs the mujoco extra")
            continue
        rates = against_bare_loop(CASES[name], options.num_envs, options.seconds, clock)
        print(name)
        for label, rate in rates.items():
            share = f"{rates['collecting'] / rate:6.0%} of it collected" * label.startswith("bare")
            print(f"  {label:24}{rate:12,.0f} steps/s {1e6 / rate:8.1f} us{share}")
        if not options.cpu_time:
            rates = with_workers(CASES[name], options.num_envs, options.seconds)
            for label, rate in rates.items():
                print(f"  {label:24}{rate:12,.0f} steps/s {rate / rates['1 workers']:8.2f} x")


if __name__ == "__main__":
    main()
