"""Reads back what `Charts` wrote."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from rlcore.errors import RlcoreError
from rlcore.keys.tree import differing_keys, flattened
from rlcore.storage.folder import RunFolder

_EVENT_FILES = "events.out.tfevents.*"


def read_charts(folder: str | Path) -> dict[str, list[Any]]:
    """The scalars of a run, or of all the runs under a folder, as `pandas.DataFrame` takes them.

    There is a row for each point. The columns are `run`, `tag`, `step` and `value`, and then each
    config key in which the runs differ.
    """
    root = Path(folder).expanduser()
    runs = sorted({file.parent for file in root.rglob(_EVENT_FILES)})
    runs = [run for run in runs if RunFolder(run).config_file.exists()]
    if not runs:
        raise RlcoreError(f"There are no charts of a run in {root}.")
    configs = [_settings(run) for run in runs]
    varied = differing_keys(configs)
    columns: dict[str, list[Any]] = {name: [] for name in ("run", "tag", "step", "value", *varied)}
    for run, config in zip(runs, configs, strict=True):
        name = root.resolve().name if run == root else run.relative_to(root).as_posix()
        for (tag, step), value in sorted(_points(run).items()):
            row = name, tag, step, value, *map(config.get, varied)
            for column, cell in zip(columns.values(), row, strict=True):
                column.append(cell)
    return columns


def _settings(run: Path) -> dict[str, Any]:
    """By the keys that are typed, so `algo` and not `algo.name`."""
    leaves = flattened(RunFolder(run).config())
    return {k.removesuffix(".name"): v for k, v in leaves.items() if not k.endswith("._target_")}


def _points(run: Path) -> dict[tuple[str, int], float]:
    points: dict[tuple[str, int], float] = {}
    for file in sorted(run.glob(_EVENT_FILES)):
        for event in _events(file.read_bytes()):
            if event.session_log.status == SessionLog.START:  # a resumed run lives these again
                points = {key: value for key, value in points.items() if key[1] < event.step}
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    points[value.tag, event.step] = value.simple_value
    return points


def _events(data: bytes) -> Iterator[Any]:
    """A record is a length, a CRC, an event and a CRC. A kill may have cut the last one short."""
    start = 12
    while (end := start + int.from_bytes(data[start - 12 : start - 4], "little")) + 4 <= len(data):
        try:
            yield Event.FromString(data[start:end])
        except DecodeError:
            return
        start = end + 16
