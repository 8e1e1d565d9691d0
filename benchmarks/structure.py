"""The figures of docs/skirmish.md, observations.md, actions.md and value-terms.md.

python -m benchmarks.structure
"""

from pathlib import Path
from typing import Any

import torch
from gymnasium.spaces import Dict

import rlcore
from benchmarks.commands import for_each_game, print_row, print_titles, trained
from rlcore.collect.collector import Collector
from rlcore.envs.builtin import make_env
from rlcore.envs.pytorch.skirmish import MOVE, Skirmish, legal_actions
from rlcore.functional.returns import reward_to_go
from rlcore.games.play_out import play_out
from rlcore.runs.loading import open_run

EPISODES = 1000
TERMS = ("kill", "tower", "last_hit")
TOYS = "env=gym env.id=tests.structure.toys"
VARIANTS = {
    "as it is": "",
    "a flat MLP, and no pointer": "network=mlp network.pointers={}",
    "independent heads": "env.id=benchmarks.structure:Independent",
    "no privileged critic": "env.id=benchmarks.structure:Fogged",
    "none of the three": "network=mlp network.pointers={} env.id=benchmarks.structure:Plain",
}


class Independent(Skirmish):
    """A head allows what any skill does. A skill on a target that it cannot take does nothing."""

    def action_mask(self, state: Any, seat: int) -> dict[str, torch.Tensor]:
        mask = super().action_mask(state, seat)
        unions = {head: mask[head].any(1) for head in ("target", "way")}
        return mask | {head: x | ~x.any(1, keepdim=True) for head, x in unions.items()}

    def step(self, state: Any, action: Any, random: Any) -> tuple[Any, ...]:
        masks = [legal_actions(self.observe(state, seat)) for seat in range(len(self.players))]
        tables = torch.stack([mask["target"].flatten(1) for mask in masks], 1)
        pair = action["skill"] * len(self.players) + action["target"]
        is_legal = tables.gather(2, pair[..., None]).squeeze(2)
        moves = (action["skill"] == MOVE) & (state.health > 0)
        done = {"skill": action["skill"] * is_legal, "way": action["way"] * moves}
        return super().step(state, action | done, random)

    def script(self, obs: Any, mask: Any, random: Any) -> Any:
        return super().script(obs, legal_actions(obs), random)


class Fogged(Skirmish):
    """The critic sees no more than the policy."""

    critic_only = ()
    observation_space = Dict(
        {key: part for key, part in Skirmish.observation_space.items() if "unfogged" not in key}
    )


class Plain(Independent, Fogged):
    pass


def skirmish(seeds: list[int], folder: Path) -> None:
    game = make_env("skirmish", 250)
    for name in ("random", "script"):
        wins = play_out(game, game.player(name), EPISODES, 0, False, 100)[:, 0].mean()
        print(f"{name} wins {wins:.1%}")
    print_titles("", "wins after 2M steps", "wins after 10M", "return", "seconds")
    for index, (name, typed) in enumerate(VARIANTS.items()):
        runs = [folder / f"skirmish-{index}_seed-{seed}" for seed in seeds]
        command = f"env=skirmish {typed}"
        seconds = [trained(command, seed, run) for seed, run in zip(seeds, runs, strict=True)]
        summaries = [rlcore.load(run).summary for run in runs]
        print_row(
            name,
            listed([summary["curve"][0]["win_rate"] for summary in summaries], ".1%"),
            listed([summary["eval"]["win_rate"] for summary in summaries], ".1%"),
            listed([summary["eval"]["return_mean"] for summary in summaries], ".2f"),
            listed(seconds, ".0f"),
        )


def weakest(seeds: list[int], folder: Path) -> None:
    print_titles("units as", "among 2 to 8", "among 16", "seconds")
    for form in ("sequence", "padded"):
        runs = [folder / f"weakest-{form}_seed-{seed}" for seed in seeds]
        typed = f"{TOYS}:Weakest +env.kwargs.form={form} env.max_items=16 total_steps=100_000"
        seconds = [trained(typed, seed, run) for seed, run in zip(seeds, runs, strict=True)]
        sixteen = {"env.kwargs.least": 16, "env.kwargs.most": 16}
        shares = (
            [rlcore.evaluate(run, EPISODES, changes)["return_mean"] for run in runs]
            for changes in ({}, sixteen)
        )
        print_row(form, *(listed(own, ".1%") for own in shares), listed(seconds, ".0f"))


def kings(seeds: list[int], folder: Path) -> None:
    runs = [folder / f"kings_seed-{seed}" for seed in seeds]
    seconds = [trained(f"{TOYS}:Kings", seed, run) for seed, run in zip(seeds, runs, strict=True)]
    scores = [rlcore.evaluate(run, EPISODES)["return_mean"] for run in runs]
    print_titles("return", "seconds")
    print_row(listed(scores, ".3f"), listed(seconds, ".0f"))


def value_terms(seeds: list[int], folder: Path) -> None:
    """Each term's value beside its discounted return, over sampled play of the trained agent."""
    print_titles("seed", "term", "mean value", "mean return", "explained variance")
    for seed in seeds:
        run = folder / f"value-terms_seed-{seed}"
        trained(f"env=lane algo.value_terms=[{','.join(TERMS)}]", seed, run)
        trained("env=lane", seed, plain := folder / f"lane_seed-{seed}")
        saved = open_run(run)
        agent, rollout = saved.agent, Collector(saved.make_env(128), saved.agent, 0).steps(2000)
        values, after = agent.rollout_values(rollout, by_term=True)
        for index, term in enumerate(TERMS):
            alone = rollout._replace(reward=rollout.extras[term])
            value, paid = values[..., index], reward_to_go(alone, after[..., index], agent.gamma)
            explained = 1 - (paid - value).var() / paid.var()
            print_row(seed, term, f"{value.mean():.3f}", f"{paid.mean():.3f}", f"{explained:.2f}")
        for summary in (agent.summary, rlcore.load(plain).summary):
            print(f"wins {summary['eval']['win_rate']:.1%} in {summary['train_seconds']:.1f} s")


def listed(values: list[float], form: str) -> str:
    return ", ".join(format(value, form) for value in values)


if __name__ == "__main__":
    TABLES = {"skirmish": skirmish, "weakest": weakest, "kings": kings, "value_terms": value_terms}
    for_each_game(__doc__, TABLES, lambda name, seeds, folder: TABLES[name](seeds, folder))
