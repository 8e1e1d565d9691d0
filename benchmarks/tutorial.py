"""Draws the figures of docs/tutorial.md: `python -m benchmarks.tutorial STEP ...`."""

import argparse
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.finite_runs import FiniteRun
from benchmarks.reinforce_forms import FORMS, gradients
from rlcore import tabular
from rlcore.app.config.compose import compose_config
from rlcore.envs.builtin import make_env
from rlcore.interfaces import Array
from rlcore.runs.parts import Parts

SEEDS = range(3)


def train(arguments: str) -> list[FiniteRun]:
    print(f"python train.py -m {arguments} seed={','.join(map(str, SEEDS))}", flush=True)
    return [FiniteRun(f"{arguments} seed={seed} eval.times=0") for seed in SEEDS]


def curves(runs: list[FiniteRun], tag: str) -> tuple[Array, Array]:
    """Even steps [100], and each run's chart at them [runs, 100]."""
    charts = [run.chart(tag) for run in runs]
    steps = np.linspace(charts[0][0][0], charts[0][0][-1], 100)
    return steps, np.array([np.interp(steps, *chart) for chart in charts])


def plot(axes: Any, runs: list[FiniteRun], tag: str, label: str | None = None) -> None:
    """The mean over seeds, in a band from the lowest to the highest."""
    steps, values = curves(runs, tag)
    (line,) = axes.plot(steps, values.mean(0), label=label)
    axes.fill_between(steps, values.min(0), values.max(0), color=line.get_color(), alpha=0.15, lw=0)
    axes.set(title=tag, xlabel="env steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    mean = values.mean(0)
    print(f"  {tag}: {mean.mean():.3g} over the run, {mean[-1]:.3g} at its end")


def compare(figure: Figure, base: str, variants: dict[str, str], tags: list[str]) -> None:
    panels = figure.subplots(1, len(tags))
    for label, arguments in variants.items():
        runs = train(f"{base} {arguments}")
        for axes, tag in zip(panels, tags, strict=True):
            plot(axes, runs, tag, label)
    figure.legend(handles=panels[0].lines, loc="outside upper center", ncols=4, frameon=False)


def discount(figure: Figure) -> None:
    weights, choice = figure.subplots(1, 2)
    for gamma in 0.5, 0.9, 0.99:
        worth = [tabular.discounted_return([0] * delay + [1], gamma) for delay in range(31)]
        weights.plot(worth, ".-", label=f"gamma {gamma}")
    weights.set(title="What a reward of 1 is worth now", xlabel="steps until it comes")
    weights.legend()

    mdp, gammas = make_env("last_hit", 1).mdp, np.linspace(0, 0.8, 81)
    q = np.array([tabular.policy_iteration(mdp, gamma).q[1] for gamma in gammas])
    choice.plot(gammas, q, label=mdp.action_names)
    flip = gammas[q.argmax(1).argmax()]
    choice.axvline(flip - 0.005, color="0.5", linestyle=":")
    choice.set(title="last_hit: each choice's return in danger", xlabel="gamma")
    choice.legend()
    print(f"Retreat is best from gamma {flip:.2f}")


def dqn(figure: Figure) -> None:
    runs = train("algo=dqn env=frozen_lake")
    tags = "loss/value", "truth/value_error", "truth/regret"
    for axes, tag in zip(figure.subplots(1, 3), tags, strict=True):
        plot(axes, runs, tag)
        axes.set_ylim(0)


def reinforce(figure: Figure) -> None:
    variants = {
        form: f"algo.returns={returns} algo.baseline={baseline}"
        for form, (returns, baseline) in FORMS.items()
    }
    base = "algo=reinforce env=maze total_steps=400_000"
    compare(figure, base, variants, ["truth/regret", "truth/advantage_error"])


def baselines(figure: Figure) -> None:
    for axes, env in zip(figure.subplots(1, 2), ("cliff_walking", "maze"), strict=True):
        variances = gradient_variances(env)
        bars = axes.barh([form.replace(" with", "\nwith") for form in FORMS], variances)
        axes.bar_label(bars, fmt=EngFormatter(places=1, sep=""), padding=3)
        axes.set(title=env, xlabel="variance of one episode's gradient")
        axes.set(xlim=(0, 1.2 * variances.max()), xticks=[])
        axes.invert_yaxis()
        axes.label_outer()
        print(env, dict(zip(FORMS, variances.round(2).tolist(), strict=True)))


def gradient_variances(env: str, episodes: int = 4000) -> Array:
    """Each form's variance, added up over the actor's weights, for one partly trained agent."""
    arguments = f"algo=reinforce env={env} gamma=1 total_steps=100_000"
    print(f"python train.py {arguments}", flush=True)
    trained = FiniteRun(arguments).agent
    with closing(
        Parts(compose_config([*arguments.split(), "threads=1", "device=cpu"]), None)
    ) as run:
        run.agent.load_state_dict(trained.state_dict())
        count = run.env.num_envs  # each plays one episode a batch
        batches = (run.collector.episodes(1, 10_000) for _ in range(episodes // count))
        sums = np.array([gradients(run.algorithm, batch) for batch in batches])
    return sums.var(axis=0, ddof=1).sum(axis=1) / count


def gae(figure: Figure) -> None:
    variants = {f"lambda {x}": f"algo.gae_lambda={x}" for x in (0, 0.5, 0.9, 1)}
    tags = ["truth/advantage_bias", "truth/advantage_variance", "truth/regret"]
    compare(figure, "algo=ppo env=frozen_lake total_steps=600_000", variants, tags)


def ppo(figure: Figure) -> None:
    variants = {
        "one step a rollout": "algo.epochs=1 algo.minibatch_size=4096",
        "80 steps, not clipped": "algo.epochs=10 algo.clip=1e9",
        "80 steps, clipped": "algo.epochs=10",
    }
    base = "algo=ppo env=frozen_lake total_steps=200_000 algo.normalize_advantages=true"
    compare(figure, base, variants, ["truth/regret", "policy/approx_kl"])
    figure.axes[1].set(yscale="log", ylim=(1e-4, None))


STEPS: dict[str, Callable[[Figure], None]] = {
    step.__name__: step for step in (discount, dqn, reinforce, baselines, gae, ppo)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="+", choices=STEPS)
    parser.add_argument("--folder", type=Path, default=Path("runs/tutorial"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for step in arguments.steps:
        figure = Figure((9, 3), layout="constrained")
        STEPS[step](figure)
        file = arguments.folder / f"tutorial-{step}.png"
        figure.savefig(file, dpi=90)
        print(f"Wrote {file}")


if __name__ == "__main__":
    main()
