"""Two plain Gymnasium tasks with known answers, on which the examples show their effect."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

Outcome = tuple[Any, float, bool, bool, dict[str, Any]]


class Quiz(gymnasium.Env):
    """The first of 100 steps asks one of 16 questions, and the right one of 4 answers pays 1.

    Nothing happens in the other 99. The best return is 1, and guessing earns 0.25.
    """

    QUESTIONS = 16
    observation_space = spaces.Discrete(QUESTIONS + 1)  # the last value asks nothing
    action_space = spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps = 0
        self.question = int(self.np_random.integers(self.QUESTIONS))
        return self.question, {}

    def step(self, action: int) -> Outcome:
        self.steps += 1
        is_right = self.steps == 1 and action == self.question % 4
        return self.QUESTIONS, float(is_right), self.steps == 100, False, {}


class Throttle(gymnasium.Env):
    """Each of ten steps pays the speed, from 0 to 1, and has its square as `info["cost"]`.

    The best return is 10. With a mean cost of at most c a step, it is 10 * sqrt(c).
    """

    observation_space = spaces.Discrete(11)  # the steps so far
    action_space = spaces.Box(0, 1, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps = 0
        return self.steps, {}

    def step(self, action: np.ndarray) -> Outcome:
        self.steps += 1
        speed = float(action[0])
        return self.steps, speed, self.steps == 10, False, {"cost": speed**2}


gymnasium.register("Quiz-v0", entry_point=Quiz)
gymnasium.register("Throttle-v0", entry_point=Throttle)
