"""Migrations for what a run remembers of its compiled functions."""

from rlcore.interfaces import State


def checkpoint_from_2(saved: State) -> None:
    """A learner noted only whether it had given its loss up for being recorded too often."""
    for learner in saved.get("training", {}).get("algorithm", {}).get("learners", {}).values():
        obstacle = "the loss has values that keep changing" if learner.pop("in_pytorch") else None
        learner["compiled"] = {"obstacle": obstacle, "device": "cpu", "debt": 0, "forms": 0}
