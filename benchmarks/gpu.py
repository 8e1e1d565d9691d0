"""Checks and times the CUDA path within 8 minutes: `make gpu`.

It runs the CUDA tests; trains each algorithm, a CNN and a recurrent network; resumes and exports;
and times PPO beside the CPU and Stable-Baselines3. `--device cpu --brief` runs every step for a
moment with no GPU, so that the script itself is known to work.
"""

import argparse
import contextlib
import functools
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from ranks import launched
from torch.export.passes import move_to_device_pass

import rlcore
from rlcore.app.config.compose import compose_config
from rlcore.export import export
from rlcore.runs.hooks import Hooks
from rlcore.runs.start import train_run

ROOT = Path(__file__).resolve().parent.parent
PEER, PEER_FOLDER = "stable-baselines3==2.9.2", ROOT / ".peers" / "gpu"
SECONDS_IN_ALL, SECONDS_FOR_TESTS, SECONDS_TO_TRAIN, SECONDS_TO_TIME = 420, 150, 60, 5


class Sides(gymnasium.Env):
    """Ten 84x84 pictures, each bright on the side to name. The best return is 10, and blind 5."""

    observation_space, action_space = Box(0, 255, (4, 84, 84), np.uint8), Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.steps = 0
        return self._show(), {}

    def step(self, action: Any) -> Any:
        reward = float(action == self.side)
        self.steps += 1
        return self._show(), reward, self.steps == 10, False, {}

    def _show(self) -> np.ndarray:
        self.side = int(self.np_random.integers(2))
        picture = np.zeros((4, 84, 84), np.uint8)
        picture[..., 42 * self.side : 42 * (self.side + 1)] = 255
        return picture


class Recall(Sides):
    """Names, at the fourth step, the side that the first showed. The best is 1, and blind 0.5."""

    observation_space = Box(-1, 1, (1,))

    def step(self, action: Any) -> Any:
        self.steps += 1
        over = self.steps == 4
        return np.zeros(1, np.float32), float(over and action == self.side), over, False, {}

    def _show(self) -> np.ndarray:
        self.side = int(self.np_random.integers(2))
        return np.array([2 * self.side - 1], np.float32)


CARTPOLE = functools.partial(gymnasium.make, "CartPole-v1")
PENDULUM = functools.partial(gymnasium.make, "Pendulum-v1")
# Each has keys, the env in Gymnasium's form, and a return that no untrained agent reaches.
TRAININGS: dict[str, tuple[str, Any, float]] = {
    "PPO": ("algo=ppo env=cartpole total_steps=20_000", CARTPOLE, 150),
    "A2C": ("algo=a2c env=cartpole total_steps=60_000", CARTPOLE, 100),
    "REINFORCE": ("algo=reinforce env=cartpole total_steps=100_000", CARTPOLE, 100),
    "DQN": ("algo=dqn env=cartpole total_steps=20_000", CARTPOLE, 50),
    "SAC": ("algo=sac env=pendulum total_steps=20_000", PENDULUM, -400),
    "a CNN": ("env=gym total_steps=1024 algo.rollout_steps=16 algo.epochs=2", Sides, 8),
    "memory": ("env=gym network=gru total_steps=15_000 algo.rollout_steps=32", Recall, 0.8),
}
TIMINGS: dict[str, tuple[Any, list[int]]] = {
    "CartPole, MLP 64x64": (CARTPOLE, [64, 64]),
    "CartPole, MLP 1024x1024": (CARTPOLE, [1024, 1024]),
    "84x84 pictures, CNN": (Sides, []),
}


class Checks:
    def __init__(self, device: str, brief: bool, folder: Path) -> None:
        self.device, self.brief, self.folder = device, brief, folder
        self.deadline = time.monotonic() + SECONDS_IN_ALL
        self.failed: list[str] = []
        self.rollout, self.envs, self.minibatch = (4, 2, 8) if brief else (64, 16, 256)

    def attempt(self, name: str, check: Callable[[], str]) -> None:
        """A failure does not end the script, since a GPU's time may be short."""
        started = time.monotonic()
        try:
            assert started < self.deadline, "no time was left for it"
            outcome = check()
        except Exception as error:
            traceback.print_exc()
            self.failed.append(name)
            outcome = f"FAILED: {error!r:.200}"
        print(f"| {name} | {outcome} | {time.monotonic() - started:.0f} |", flush=True)

    def tests(self) -> str:
        files = [f for f in ROOT.glob("tests/**/test_*.py") if b"needs_gpu" in f.read_bytes()]
        chosen = ["--collect-only"] if self.brief else []  # CI has just run them
        command = [sys.executable, "-m", "pytest", "-q", *chosen, *files]
        done = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, timeout=SECONDS_FOR_TESTS
        )
        if done.returncode:
            print(done.stdout[-6000:], file=sys.stderr)
        assert not done.returncode, done.stdout.splitlines()[-1]
        return done.stdout.splitlines()[-1]

    def training(self, name: str) -> str:
        """Train, resume on the CPU and then on the device, and export."""
        keys, make_env, least = TRAININGS[name]
        factory = make_env if "env=gym" in keys else None
        keys += f" device={self.device} threads=1 eval.times=0 eval.episodes=20"
        if self.brief:
            keys += (
                " compiled=false total_steps=128 num_envs=2 algo.rollout_steps=16 eval.episodes=1"
            )
            keys += " algo.epochs=1" * ("env=gym" in keys)
            keys += " algo.learning_starts=64 algo.gradient_steps=1" * (name in ("DQN", "SAC"))
        folder, stop = self.folder / name, time.monotonic() + SECONDS_TO_TRAIN
        hooks = Hooks(interrupt=lambda: time.monotonic() > stop)
        summary = train_run(compose_config(keys.split()), folder, factory, True, hooks)
        assert summary["status"] == "finished", f"it reached only step {summary['steps']:,}"
        assert summary["device"] == self.device
        assert self.device == "cpu" or summary["learner"] == "CUDA graph", summary["learner"]
        score = summary["eval"]["return_mean"]
        assert self.brief or score >= least, f"its return is {score:.4g}, below {least}"

        for device in ("cpu", self.device):
            total = summary["steps"] + (32 if self.brief else 256)
            agent = rlcore.train(
                env=factory, resume=folder, total_steps=total, device=device, quiet=True
            )
            assert agent.summary["steps"] > summary["steps"] and agent.summary["device"] == device
            summary = agent.summary
        exported = name in ("PPO", "a CNN", "memory") and (name == "PPO" or not self.brief)
        if exported:
            export(agent, folder / "policy.pt2")
        if name == "PPO":
            self._compare_with_export(agent, make_env(), folder / "policy.pt2")
        return f"return {score:.4g}; resumed" + "; exported" * exported

    def _compare_with_export(self, agent: Any, env: gymnasium.Env, file: Path) -> None:
        obs = np.stack([env.reset(seed=seed)[0] for seed in range(100)])
        policy = move_to_device_pass(torch.export.load(file), self.device).module()
        outputs = policy(torch.from_numpy(obs).to(self.device))
        actions = outputs[0] if isinstance(outputs, tuple | list) else outputs
        agreement = (actions.cpu().numpy() == agent.act_batch(obs, greedy=True)).mean()
        assert agreement >= 0.99, f"the export agrees on {agreement:.0%} of observations"

    def two_ranks(self) -> str:
        if self.device != "cpu" and torch.cuda.device_count() < 2:
            return "not run: it needs two GPUs"
        folder = self.folder / "ranks"
        keys = f"env=cartpole device={self.device} compiled=false quiet=true eval.times=0"
        keys += " total_steps=2048 eval.episodes=1" * self.brief
        with launched(2, [ROOT / "train.py", *keys.split(), f"hydra.run.dir={folder}"]) as ranks:
            assert [rank.wait(SECONDS_TO_TRAIN) for rank in ranks] == [0, 0]
        summary = json.loads((folder / "summary.json").read_bytes())
        return f"return {summary['eval']['return_mean']:.4g}"

    def timings(self, name: str) -> None:
        """A row for each, so that one that cannot run costs none of the others."""
        for device in dict.fromkeys([self.device, "cpu"]):
            for compiled in ("auto", "false") if device != "cpu" else ("auto",):
                train = functools.partial(self._ours, name, device, compiled)
                label = f"{name}: rlcore, device={device} compiled={compiled}"
                self.attempt(label, functools.partial(self._timed, train))
            train = functools.partial(self._theirs, name, device)
            label = f"{name}: Stable-Baselines3, {device}"
            if _has_peer():
                self.attempt(label, functools.partial(self._timed, train))
            else:
                print(f"| {label} | not run: it could not be installed | |", flush=True)

    def _timed(self, train: Callable[["Clock"], float]) -> str:
        clock = Clock(0 if self.brief else SECONDS_TO_TIME)
        score = train(clock)
        return f"{clock.speed:,.0f} steps a second, return {score:.4g}"

    def _ours(self, name: str, device: str, compiled: str, clock: "Clock") -> float:
        make_env, hidden = TIMINGS[name]
        keys = (
            f"env=gym preset=null device={device} num_envs={self.envs} total_steps=1e9 "
            f"algo.rollout_steps={self.rollout} algo.minibatch_size={self.minibatch} "
            f"algo.target_kl=null compiled={compiled} "
            "algo.epochs=4 algo.lr=3e-4 algo.lr_schedule=constant algo.entropy_coef=0 "
            "normalize.observations=false normalize.rewards=false eval.times=0 log_points=1e9"
        ).split() + [f"network.hidden={hidden}".replace(" ", "")] * bool(hidden)
        returns = [float("nan")]
        hooks = Hooks(
            on_charts=lambda _, tags: returns.append(tags.get("episode/return", returns[-1])),
            on_progress=lambda steps, _: clock.note(steps),
            interrupt=lambda: clock.done,
        )
        folder = self.folder / f"{name} {device} {compiled}"
        train_run(compose_config(keys), folder, make_env, True, hooks)
        return returns[-1]

    def _theirs(self, name: str, device: str, clock: "Clock") -> float:
        from stable_baselines3 import PPO
        from stable_baselines3.common.env_util import make_vec_env

        make_env, hidden = TIMINGS[name]
        model = PPO(
            "MlpPolicy" if hidden else "CnnPolicy",
            make_vec_env(make_env, self.envs, seed=0),
            n_steps=self.rollout,
            batch_size=self.minibatch,
            n_epochs=4,
            # Its actor and critic share one CNN unless told not to, and ours have one each.
            policy_kwargs={"net_arch": hidden, "share_features_extractor": bool(hidden)},
            seed=0,
            device=device,
        )
        threads = torch.get_num_threads()
        torch.set_num_threads(1 if hidden == [64, 64] else threads)  # as ours does
        while not clock.done:
            (model.ep_info_buffer or []).clear()
            model.learn(self.rollout * self.envs, reset_num_timesteps=False)
            clock.note(model.num_timesteps)
        torch.set_num_threads(threads)
        return float(np.mean([episode["r"] for episode in model.ep_info_buffer] or np.nan))


class Clock:
    """Times whole updates, leaving out the first, which warms up."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.notes: list[tuple[int, float]] = []

    def note(self, steps: int) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.notes += [(steps, time.perf_counter())] * (steps > 0)

    @property
    def done(self) -> bool:
        return len(self.notes) > 1 and self.notes[-1][1] - self.notes[0][1] >= self.seconds

    @property
    def speed(self) -> float:
        steps, seconds = np.subtract(self.notes[-1], self.notes[0])
        return steps / seconds


@functools.cache
def _has_peer() -> bool:
    """Installs it without its dependencies, so that it runs on the same PyTorch."""
    sys.path.append(str(PEER_FOLDER))
    if not importlib.util.find_spec("stable_baselines3"):
        install = ["install", "--quiet", "--no-deps", "--retries=1", "--target", PEER_FOLDER, PEER]
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run([sys.executable, "-m", "pip", *install], check=False, timeout=60)
        importlib.invalidate_caches()
    return importlib.util.find_spec("stable_baselines3") is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--brief", action="store_true", help="too short for scores or speeds")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} finds no CUDA GPU. Try ARGS='--device cpu --brief'.")
    hardware = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    print(f"PyTorch {torch.__version__} on {hardware}, seed 0\n")
    print("| check | outcome | seconds |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(options.device, options.brief, Path(folder))
        checks.attempt("the CUDA tests", checks.tests)
        for name in TRAININGS:
            checks.attempt(name, functools.partial(checks.training, name))
        checks.attempt("two ranks", checks.two_ranks)
        for name in TIMINGS:
            checks.timings(name)
    if checks.failed:
        sys.exit(f"Failed: {', '.join(checks.failed)}")


if __name__ == "__main__":
    main()
