"""Names the one key that would save a run the most time."""

from collections.abc import Iterator
from typing import NamedTuple

from rlcore.runs.build import Config

SECONDS_WORTH_WORKERS = 300e-6  # for a step of all the envs; a message to a worker takes less
SECONDS_WORTH_SAVING = 0.05
FEW_EVALUATIONS, FEW_EPISODES = 2, 20
MANY_ENVS = 64  # beyond which a larger batch acts no faster


class Remedy(NamedTuple):
    saving: float  # a rough share of the run's time, which only serves to rank them
    override: str
    effect: str


class Workload(NamedTuple):
    shares: dict[str, float]  # of env, acting, learning and evaluating
    seconds: float  # of those four together
    env_step_seconds: float  # of one step of all the envs
    cores: int
    has_fast_bfloat16: bool


def time_advice(config: Config, work: Workload) -> str:
    remedies = [*_for_collecting(config, work), *_for_learning(config, work)]
    remedies += _for_evaluating(config, work.shares["evaluating"])
    best = max(remedies, default=None)
    if best is None or best.saving < 0.05 or best.saving * work.seconds < SECONDS_WORTH_SAVING:
        return "No key would save much."
    return f"{best.override} would save the most: {best.effect}."


def _for_collecting(config: Config, work: Workload) -> Iterator[Remedy]:
    count = config["num_envs"]
    workers = min(work.cores, count)
    is_slow = work.env_step_seconds > SECONDS_WORTH_WORKERS
    if config["env"].get("workers") == 0 and workers > 1 and is_slow:
        saving = work.shares["env"] * (1 - 1 / workers)
        yield Remedy(saving, f"env.workers={workers}", "it steps the envs side by side")
    if count < MANY_ENVS:
        effect = "it acts and learns in larger batches, which changes what is learned"
        yield Remedy(work.shares["acting"] / 4, f"num_envs={2 * count}", effect)


def _for_learning(config: Config, work: Workload) -> Iterator[Remedy]:
    share, algo = work.shares["learning"], config["algo"]
    if config["compiled"] is False:
        saving = 0.8 * (share + work.shares["acting"])
        yield Remedy(saving, "compiled=auto", "it turns the networks into machine code")
    if work.has_fast_bfloat16 and config["precision"] == "float32":
        yield Remedy(
            0.3 * share, "precision=bfloat16", "it takes the networks' products in 16 bits"
        )
    for key in ("epochs", "gradient_steps"):
        if isinstance(count := algo.get(key), int) and count > 1:
            # It saves half, but some of that goes on the further steps that learning then needs.
            effect = "it takes fewer gradient steps, though it may then need more total_steps"
            yield Remedy(share / 4, f"algo.{key}={count // 2}", effect)


def _for_evaluating(config: Config, share: float) -> Iterator[Remedy]:
    times, each, final = (config["eval"][key] for key in ("times", "periodic_episodes", "episodes"))
    per_episode = share / (max(times - 1, 0) * each + final)
    if times > FEW_EVALUATIONS and config["stop_at"] is None:
        saving = per_episode * each * (times - FEW_EVALUATIONS)
        yield Remedy(saving, f"eval.times={FEW_EVALUATIONS}", "it evaluates less often")
    if final > FEW_EPISODES:
        saving = per_episode * (final - FEW_EPISODES)
        yield Remedy(
            saving, f"eval.episodes={FEW_EPISODES}", "it scores fewer episodes, and so less surely"
        )
