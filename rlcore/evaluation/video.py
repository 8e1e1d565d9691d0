"""Records one episode as a GIF or an MP4."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image

from rlcore.agents.base import Agent
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, BatchEnv
from rlcore.native.random import derive_seed

MAX_GIF_FRAMES = 2000  # Pillow holds a GIF's frames in memory


def record(
    agent: Agent, env: BatchEnv, path: Path, seed: int, greedy: bool, max_episode_steps: int
) -> int:
    """Film the first env's episode, and return the number of frames."""
    path = Path(path)
    collector = Collector(env, agent, derive_seed(seed, 3), greedy)
    match path.suffix.lower():
        case ".gif":
            frames, write = _frames(collector, min(max_episode_steps, MAX_GIF_FRAMES)), _write_gif
        case ".mp4":
            frames, write = _frames(collector, max_episode_steps), _write_mp4
        case _:
            raise RlcoreError(f"video={path} must end in .gif or .mp4.")
    counter = itertools.count()
    path.parent.mkdir(parents=True, exist_ok=True)
    write(path, (frame for frame, _ in zip(frames, counter, strict=False)), env.frames_per_second)
    return next(counter)


def _frames(collector: Collector, limit: int) -> Iterator[Array]:
    for _ in range(limit):
        try:
            yield collector.env.render()
        except NotImplementedError:
            raise RlcoreError(f"The env {collector.env.name} cannot be drawn.") from None
        step = collector.steps(1)
        if step.terminated[0, 0] or step.truncated[0, 0]:
            if (ending := collector.env.render_ending()) is not None:
                yield ending
            return


def _write_gif(path: Path, frames: Iterator[Array], rate: float) -> None:
    images = (Image.fromarray(frame).quantize(128, Image.Quantize.FASTOCTREE) for frame in frames)
    # Browsers slow down any frame shorter than 20 ms.
    next(images).save(
        path, save_all=True, append_images=images, duration=max(1000 / rate, 20), loop=0
    )


def _write_mp4(path: Path, frames: Iterator[Array], rate: float) -> None:
    first = next(frames)
    size = first.shape[1], first.shape[0]
    writer = imageio_ffmpeg.write_frames(
        str(path.absolute()), size, fps=rate, macro_block_size=2, ffmpeg_log_level="error"
    )
    writer.send(None)
    for frame in itertools.chain([first], frames):
        writer.send(np.ascontiguousarray(frame))
    writer.close()
