"""Writes TensorBoard's event file."""

import io
import math
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.plugins.text.summary_v2 import text_pb

from rlcore.errors import writing
from rlcore.interfaces import Array
from rlcore.native.jit import jit

BUCKETS = 40


class Charts:
    """Writes from the caller's thread, so that a full disk is an error there and not a hang.

    Whatever an earlier process charted from `first_step` on is discarded: a resumed run is about
    to live through those steps again. With no folder, nothing is written.
    """

    def __init__(self, folder: Path | None, first_step: int) -> None:
        self.unreported: dict[int, dict[str, float]] = {}  # scalars by step, for `on_charts`
        # TensorBoard reads the files in the order of their names.
        name = f"events.out.tfevents.{time.time():.6f}.rlcore"
        self._file = folder / name if folder else Path(os.devnull)
        with writing(self._file):
            self._stream = self._file.open("xb" if folder else "wb", buffering=0)
        self._write(0, file_version="brain.Event:2")
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def hyperparameters(self, config: dict[str, Any]) -> None:
        # With an empty id, the HParams tab shows the run's name and not a hash.
        self._write(0, summary=hparams.hparams_pb(dict(_flattened(config)), trial_id=""))

    def scalars(self, step: int, scalars: dict[str, float]) -> None:
        self.unreported.setdefault(step, {}).update(scalars)
        summary = Summary()
        for tag, value in scalars.items():
            summary.value.add(tag=tag, simple_value=value)
        self._write(step, summary=summary)

    def take_unreported(self) -> list[tuple[int, dict[str, float]]]:
        """The scalars since the last call, by step."""
        taken, self.unreported = self.unreported, {}
        return list(taken.items())

    def histogram(self, step: int, tag: str, values: Array) -> None:
        """Of the finite ones among `values` [B]."""
        counts = np.zeros(1 + BUCKETS)
        values = np.ascontiguousarray(values, np.float64).ravel()
        count, low, high, width, total, squares = _count(values, counts)
        if not count:
            return
        histogram = HistogramProto(
            min=low,
            max=high,
            num=count,
            sum=total,
            sum_squares=squares,
            bucket_limit=[low + width * index for index in range(1 + BUCKETS)],
            bucket=counts.tolist(),
        )
        self._write(step, summary=Summary(value=[Summary.Value(tag=tag, histo=histogram)]))

    def image(self, step: int, tag: str, pixels: Array) -> None:
        """`pixels` is [height, width, 3] uint8."""
        Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
        height, width, channels = pixels.shape
        image = Summary.Image(
            height=height, width=width, colorspace=channels, encoded_image_string=png.getvalue()
        )
        self._write(step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def text(self, step: int, tag: str, paragraphs: list[str]) -> None:
        """For the Text tab, which would read any punctuation as Markdown or HTML."""
        escaped = [re.sub(r"[^a-zA-Z0-9 ,]", _entity, paragraph) for paragraph in paragraphs]
        summary = text_pb(tag, "\n\n".join(escaped))
        self._write(step, summary=summary)

    def close(self) -> None:
        self._stream.close()

    def _write(self, step: int, **content: Any) -> None:
        event = Event(wall_time=time.time(), step=step, **content).SerializeToString()
        with writing(self._file):
            self._stream.write(_checked(len(event).to_bytes(8, "little")) + _checked(event))


@jit
def _count(values: Array, counts: Array) -> tuple[int, float, float, float, float, float]:
    """Sort the finite values into `counts`.

    Returns their number, their range, the width of a bucket, their sum and that of their squares.
    """
    count, low, high, total, squares = 0, math.inf, -math.inf, 0.0, 0.0
    for value in values:
        if math.isfinite(value):
            count += 1
            low, high = min(low, value), max(high, value)
            total += value
            squares += value * value
    width = (high - low + 1e-6 * max(abs(high), 1e-6)) / BUCKETS
    for value in values:
        if math.isfinite(value):
            place = (value - low) / width
            # TensorBoard's first bucket lies below the least value.
            counts[1 + int(place) if place < BUCKETS else BUCKETS] += 1
    return count, low, high, width, total, squares


def _entity(character: re.Match[str]) -> str:
    return f"&#{ord(character[0])};"


def _checked(data: bytes) -> bytes:
    """Half of a TFRecord. TensorBoard's own writer adds up the CRC in Python, which is slow."""
    crc = google_crc32c.value(data)
    return data + ((((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


def _flattened(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif key == "name" and prefix:
            yield prefix[:-1], str(value)
        elif key != "_target_":
            yield f"{prefix}{key}", value if isinstance(value, int | float) else str(value)[:200]
