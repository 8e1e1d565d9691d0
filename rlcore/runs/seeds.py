"""The random streams that a run derives from its seed. Changing a number changes every run."""


class Stream:
    """Numbers for `derive_seed`. Those below 5 belong to the algorithm, collector and episodes."""

    GLOBAL_GENERATORS = 5
    EVALUATION = 6
    RANK = 7
    RESTART = 8  # episodes that could not be restored
    TRIAL = 9  # episodes that are no part of a score
    CALIBRATION = 10
