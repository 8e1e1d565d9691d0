"""Sweeps and runs whose results are made up, so that the right report is known."""

from rlcore.keys.tree import merged, nested
from rlcore.storage.folder import RunFolder
from rlcore.sweeps.folder import Job, Manifest, SweepFolder
from rlcore.sweeps.report import write_report

CONFIG = {
    "algo": {"name": "ppo", "_target_": "rlcore.algorithms.ppo.PPO", "lr": 0.001},
    "env": {"name": "lane", "_target_": "rlcore.envs.lane.env.LaneEnv"},
    "network": {"name": "auto", "_target_": "rlcore.networks.torsos.Auto"},
    "gamma": 0.99,
    "seed": 0,
    "total_steps": 400_000,
    "threads": 1,
    "precision": "float32",
    "eval": {"episodes": 100},
    "log_points": 1,
    "checkpoint_seconds": 30,
    "init": None,
}
FAILED = {"status": "failed", "steps": 512, "eval": None, "error": "The weights turned to NaN."}
UNTRAINED = "The agent is no better than when untrained: it scores -500, as it did. Try more steps."
RISING = "The score is still rising: it gained 12 in the last quarter. Try more total_steps."


def config_with(keys):
    return merged(CONFIG, *(nested(key, value) for key, value in keys.items()))


def finished(*returns, findings=(), **statistics):
    """The summary of a run with these evaluations, of which the last is final."""
    steps = [400_000 * (index + 1) // len(returns) for index in range(len(returns))]
    points = zip(steps, returns, strict=True)
    return {
        "status": "finished",
        "steps": steps[-1],
        "eval": {"episodes": 100, "return_mean": returns[-1], **statistics},
        "curve": [{"steps": at, "return_mean": value, **statistics} for at, value in points],
        "findings": list(findings),
    }


def write_run(path, keys, summary):
    RunFolder(path).write_config(config_with(keys))
    RunFolder(path).write_summary(summary)


def write_sweep(path, results, search=None, reruns=()):
    """`results` are pairs of swept values and a summary. `reruns` repeat the first of them."""
    folder, word = SweepFolder(path), "trial" if search else "job"
    jobs = [Job(f"{word}-{n}", keys, config_with(keys)) for n, (keys, _) in enumerate(results)]
    for seed in range(1, len(reruns) + 1):
        keys = jobs[0].swept | {"seed": seed}
        jobs.append(Job(f"trial-0_seed-{seed}", keys, config_with(keys), rerun_of="trial-0"))
    for job, summary in zip(jobs, [*(summary for _, summary in results), *reruns], strict=True):
        folder.run(job).write_summary(summary)
    folder.write(Manifest(["train", "-m"], jobs, search))
    write_report(folder)
    return path / "report.html"
