"""Migrations for algorithms and the collector."""

from rlcore.interfaces import State

_CONVOLUTIONAL = ("rlcore.networks.torsos.Auto", "rlcore.networks.torsos.CNN")
_ADAM = {"steps", "mean", "square"}
_PPO_KEYS = {"clip", "clip_schedule", "dual_clip", "target_kl", "epochs"}
_DQN_KEYS = {"target_sync_steps", "double", "dueling", "huber_delta", "epsilon_fraction"}


def config_from_1(config: State) -> None:
    if config["network"]["_target_"] in _CONVOLUTIONAL:
        config["network"]["pad"] = False
    if config["algo"].keys() >= _DQN_KEYS:  # DQN, or a user's subclass of it
        config["algo"] = {"temperature": None, "munchausen_weight": 0.9} | config["algo"]
    if config["algo"].keys() >= _PPO_KEYS:
        config["algo"].setdefault("advantage_floor", 0.0)


def checkpoint_from_1(saved: State) -> None:
    if "training" not in saved:
        return
    algorithm, collector = saved["training"]["algorithm"], saved["training"]["collector"]
    collector["memory"] = collector["noise"] = 0.0
    if isinstance(adam := algorithm.get("optimizer"), dict) and adam.keys() == _ADAM:
        algorithm["learners"] = {"learner": algorithm.pop("optimizer") | {"in_pytorch": False}}
        target = algorithm.pop("target") if {"target", "replay"} <= algorithm.keys() else {}
        algorithm["modules"] = {f"target_network.{key}": value for key, value in target.items()}
