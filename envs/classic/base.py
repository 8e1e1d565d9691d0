"""What the four tasks share: a time limit, a few real numbers of state, and a line drawing."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numba.core.dispatcher import Dispatcher
from PIL import Image, ImageDraw

from rlcore.interfaces import Array, Record
from rlcore.keys.types import Count
from rlcore.native.jit import jit
from rlcore.native.random import uniform
from rlcore.spaces import ActionCodec

from ..runner import CompiledEnv

INK, GROUND, ACCENT = "#27415f", "#9aa5b1", "#e8833a"
_PARAMS = np.dtype([("max_episode_steps", np.int64)])
_SIZE, _OVERSAMPLING = (480, 320), 2


class Canvas:
    """A picture in the task's own units, with y upwards, `width` units across."""

    def __init__(self, centre: tuple[float, float], width: float) -> None:
        self.image = Image.new("RGB", (_SIZE[0] * _OVERSAMPLING, _SIZE[1] * _OVERSAMPLING), "white")
        self._pen = ImageDraw.Draw(self.image)
        self._centre, self._scale = centre, self.image.width / width

    def line(self, points: Sequence[tuple[float, float]], width: float, colour: str) -> None:
        """A line with round ends; a single point makes a disc."""
        pixels = (np.array(points) - self._centre) * (self._scale, -self._scale)
        pixels += np.array(self.image.size) / 2
        radius = width * self._scale / 2
        self._pen.line(pixels.ravel().tolist(), colour, round(2 * radius))
        for x, y in pixels:
            self._pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)


class ClassicEnv(CompiledEnv):
    """A subclass gives its spaces, the names of its state's `fields`, and its three `functions`."""

    has_finite_observations = True
    fields: tuple[str, ...]
    functions: tuple[Dispatcher, Dispatcher, Dispatcher]
    clock = "steps"

    def __init__(self, num_envs: int, max_episode_steps: Count) -> None:
        numbers = [(field, np.float64) for field in self.fields]
        state = np.dtype([("rng", np.uint64), ("steps", np.int64), *numbers])
        params = np.array([(max_episode_steps,)], _PARAMS)
        (width,) = self.observation_space.shape or ()
        actions = ActionCodec(self.action_space).layout
        super().__init__(num_envs, self.functions, params, state, width, actions)

    def picture(self, state: Record) -> Array:
        return np.asarray(self.draw(state).image.reduce(_OVERSAMPLING))

    @abstractmethod
    def draw(self, state: Record) -> Canvas: ...


@jit
def between(state: Record, low: float, high: float) -> float:
    return low + (high - low) * uniform(state)


@jit
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@jit
def wrap(angle: float) -> float:
    """The same direction, between -pi and pi."""
    return angle - 2 * np.pi * np.floor(angle / (2 * np.pi) + 0.5)  # several times faster than %


@jit
def finish(
    params: Record, state: Record, reward: float, terminated: bool
) -> tuple[float, bool, bool]:
    """Count the step, and cut the episode at the time limit."""
    state.steps += 1
    return reward, terminated, state.steps >= params.max_episode_steps and not terminated
