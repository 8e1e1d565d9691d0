"""Schedules, as functions of the step count alone, so that a resumed run follows the same ones."""


def scheduled(value: float, schedule: str, progress: float) -> float:
    """`value` throughout, or for "linear", falling to 0 as `progress` goes from 0 to 1."""
    return linear(value, 0.0, progress) if schedule == "linear" else value


def linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * min(progress, 1.0)


def crosses(before: int, after: int, period: int) -> bool:
    """Whether a multiple of `period` lies in (before, after], whatever the stride between calls."""
    return after // period > before // period
