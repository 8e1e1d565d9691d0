"""Installs the peers, and measures one library's process. Needs Linux, to pin it to its cores."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from cases import CASES, EVALUATION_EPISODES, MODES

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
EXAMPLES = ROOT / "examples"
PEERS = {
    "sb3": ["stable-baselines3==2.9.2", "sb3-contrib==2.9.*", "-e", str(ROOT)],
    "rltools": ["rltools==2.2.1", "gymnasium"],
    "sbx": ["sbx-rl==0.28.0", "gymnasium[mujoco]"],
    "rejax": ["rejax==0.1.3", "gymnax==0.0.9"],
}


@dataclass(frozen=True)
class Measurement:
    steps: int
    seconds: float  # of training alone
    score: float
    start_seconds: float  # from the command to the first step
    command_seconds: float
    megabytes: float
    learner: str = ""  # these two are as in rlcore's summary.json
    precision: str = ""

    @property
    def speed(self) -> float:
        return self.steps / self.seconds


def install_peers() -> None:
    for name, packages in PEERS.items():
        python = _peer_python(name)
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
        pip = [python, "-m", "pip", "install", "--quiet", "-c", ROOT / "constraints.txt"]
        subprocess.run([*pip, *packages], check=True)
    envs = "gymnasium[mujoco]", "minatar"
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *envs], check=True)


def measure(library: str, case: str, seed: int) -> Measurement:
    if library in PEERS:
        output, costs = _run([_peer_python(library), HERE / f"run_{library}.py", case, str(seed)])
        return Measurement(**json.loads(output[-1]), **costs)
    mode = MODES[library]
    overrides = equal_settings(case, *mode.changes) if case in CASES else ["env=cartpole"]
    return measure_rlcore([*overrides, f"seed={seed}"], mode.cores)


def equal_settings(name: str, *changes: str) -> list[str]:
    case = CASES[name]
    network = [f"network.hidden={case.hidden}", f"network.activation={case.activation}"]
    words = [
        *(f"algo={case.algo}", "preset=null", f"gamma={case.gamma}"),
        *(["env=gym", f"env.id={case.env}"] if "-v" in case.env else [f"env={case.env}"]),
        *(f"total_steps={case.steps}", f"num_envs={case.num_envs}"),
        *([] if "network=residual" in changes else network),
        *("normalize.observations=false", "normalize.rewards=false"),  # as the peers do
        *(f"eval.episodes={EVALUATION_EPISODES}", "eval.greedy=true", "eval.times=0"),
        *(f"algo.{key}={value}" for key, value in case.keys.items()),
        *case.changes,
        *changes,
    ]
    return list({word.partition("=")[0]: word for word in words}.values())


def measure_rlcore(
    overrides: list[str], cores: int = 1, cold: bool = False, score: str = "return_mean"
) -> Measurement:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, ROOT / "train.py", *overrides, f"hydra.run.dir={folder}/run"]
        _, costs = _run(command, cores, {"NUMBA_CACHE_DIR": f"{folder}/cache"} if cold else {})
        summary = json.loads(Path(folder, "run", "summary.json").read_bytes())
    figures = summary["steps"], summary["train_seconds"], summary["eval"][score]
    manner = {key: summary[key] for key in ("learner", "precision")}
    return Measurement(*figures, **costs, **manner)


def _run(
    command: list[str | Path], cores: int = 1, variables: dict[str, str] | None = None
) -> tuple[list[str], dict[str, float]]:
    """The lines that a command printed, and what it cost."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-S", HERE / "pinned.py", str(cores), *command],
        stdout=subprocess.PIPE,
        text=True,
        cwd=EXAMPLES,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (variables or {}),
    )
    assert process.stdout is not None
    *lines, (_, megabytes) = [(time.perf_counter() - started, line) for line in process.stdout]
    if process.wait():
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    return [line for _, line in lines], {
        "start_seconds": next(when for when, line in lines if line.startswith("Learner:")),
        "command_seconds": time.perf_counter() - started,
        "megabytes": float(megabytes),
    }


def _peer_python(name: str) -> Path:
    return ROOT / ".peers" / name / "bin" / "python"
