"""Finds the gradient step at which a NaN or an infinity first appeared, and says where in it."""

import math

from rlcore.learners.learner import Journal, Learner, reports_in
from rlcore.learners.reports import StepReport

BLOWN_UP = 10  # times the norm of the untrained weights
OTHERS_WERE_FINITE = "while the observations, rewards and weights were finite"


def cause_of_divergence(journal: Journal, learners: dict[str, Learner]) -> str:
    """`journal` has the steps since the last check."""
    whose = {one: f" of {name}" if len(learners) > 1 else "" for name, one in learners.items()}
    blown_up = ""
    for learner, report in reports_in(journal):
        size, first = report.weights_norm, float(learner.first_norm)
        if not math.isfinite(size):
            break
        if size > BLOWN_UP * max(first, 1.0):
            blown_up = (
                f"It began in the weights{whose[learner]}, whose norm had grown from "
                f"{first:.3g} to {size:.3g}. Try a lower algo.lr."
            )
        if fault := _fault_in(report, whose[learner]):
            return blown_up or fault
    return blown_up or (
        "It began in the weights, while the loss and its gradient were finite. "
        "Check any code of your own that changes them, or try a lower algo.lr."
    )


def _fault_in(report: StepReport, whose: str) -> str:
    """Empty if the step's loss and gradient are finite."""
    loss = float(report.loss)
    if not math.isfinite(loss):
        tags = [tag for tag, value in report.metrics.items() if not math.isfinite(value)]
        metrics = f" These metrics were not finite either: {', '.join(tags)}." if tags else ""
        return (
            f"It began in the loss{whose}, which was {loss} {OTHERS_WERE_FINITE}.{metrics} "
            "Look in the loss, its network and its batch for a division by 0, or for a log or a "
            "root of a number that is not positive."
        )
    if not math.isfinite(report.gradient_norm):
        return (
            f"It began in the gradient of the loss{whose}, {OTHERS_WERE_FINITE}, as was the loss. "
            "Look for a root or a norm of 0, or a torch.where whose unused branch is not finite."
        )
    return ""
