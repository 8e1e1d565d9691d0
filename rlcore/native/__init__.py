"""What all numba code shares: the decorator, random streams, and calling compiled envs."""
