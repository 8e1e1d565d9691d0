"""Migrations for a run's own keys and bookkeeping."""

from rlcore.interfaces import State


def config_from_1(config: State) -> None:
    config |= {"init": None, "stop_at": None, "on_evaluation": None, "on_charts": None}
    config["quiet"] = False


def checkpoint_from_1(saved: State) -> None:
    saved["greedy"] = True
    if "training" in saved:
        saved |= {"stopped_by": None, "other_ranks": []}
        saved["training"]["evaluation_due"] = False
        saved["training"]["monitor"]["recent_return"] = None


def checkpoint_from_3(saved: State) -> None:
    if "training" in saved:
        saved["env_attributes"] = {}


def checkpoint_from_7(saved: State) -> None:
    """The findings and the shares of the time will rest on the steps that follow."""
    if "scorer" in saved:
        saved["scorer"]["realised"] = {"error": 0.0, "explained": 1.0}
    for rank in (saved, *saved.get("other_ranks", ())):
        if "training" in rank:
            monitor = rank["training"]["monitor"]
            time = {"collecting": 0.0, "sampled": [0.0, 0.0], "evaluating": 0.0}
            monitor |= {"time": time | {"unaccounted": monitor["seconds"]}, "witness": None}
