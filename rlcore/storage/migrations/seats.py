"""Migrations for PettingZoo games from before format 6, which were all contests of two."""

from typing import Any

State = dict[str, Any]
_TARGET = "rlcore.envs.pettingzoo.PettingZooGame"


def is_two_player_pettingzoo(config: State) -> bool:
    env = config["env"]
    is_pettingzoo = env.get("_target_") == _TARGET or env.get("name") == "pettingzoo"
    return is_pettingzoo and "teams" not in env


def config_from_5(config: State) -> None:
    """The agent saw neither its seat nor the game's state, and never played both seats."""
    env = config["env"]
    env |= {"teams": "apart", "show_seat": False, "critic_state": False, "workers": 0}
    env["pool"] = env.get("pool", {}) | {"mirror": 0.0}


def checkpoint_from_5(saved: State) -> None:
    """Memories, noise and random streams now have a row for each seat of a match."""
    for rank in (saved, *saved.get("other_ranks", ())):
        collector = rank.get("training", {}).get("collector", {})
        env = collector.get("env")
        if not env or env.keys() != {"opponent", "rng"}:
            continue
        env |= {"matches": None, "seed": env.pop("rng")}
        env["opponent"]["memory"] = env["opponent"]["memory"].repeat(2, 0)
        collector |= {name: collector[name].repeat(2, 0) for name in ("rng", "memory", "noise")}
        collector["rng"][1::2] = ~collector["rng"][1::2]
        collector |= {"moves": None, "ahead": None}
