"""Traces a standalone policy, and writes it as ONNX or as a `torch.export` archive."""

import contextlib
import importlib.util
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from rlcore.agents.base import Agent
from rlcore.errors import RlcoreError
from rlcore.export.standalone import Standalone
from rlcore.storage.folder import replacing


def export(
    agent: Agent, path: str | Path, greedy: bool | None = None, player: str | None = None
) -> None:
    """Write a `.onnx` or `.pt2` file that maps a batch of observations to the env's actions.

    It chooses as `agent.act` does, unless `greedy` says otherwise. In a game whose seats differ,
    a file plays the seat of one `player`.
    """
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    if suffix not in (".onnx", ".pt2"):
        raise RlcoreError(f"Cannot export to {file}: its name should end in .onnx or .pt2.")
    if file.is_dir():
        raise RlcoreError(f"Cannot export to {file}: it is a folder.")
    if suffix == ".onnx" and not all(map(importlib.util.find_spec, ("onnx", "onnxscript"))):
        raise RlcoreError(
            "ONNX needs the extra rlcore[export]: pip install -e '.[export]' in rlcore's checkout. "
            "A .pt2 file needs nothing more."
        )
    module = Standalone(agent, agent.greedy if greedy is None else greedy, player).eval()
    with replacing(file) as stream, _quietly():
        try:
            data = _as_onnx(module) if suffix == ".onnx" else _as_archive(module)
        except Exception as error:  # PyTorch has dozens of kinds, for what a network may do
            raise RlcoreError(f"The network cannot be exported: {_cause(error)}") from error
        stream.write(data)


def _traced(module: Standalone) -> torch.export.ExportedProgram:
    example = module.example(2)  # PyTorch would take a batch of 1 for a constant
    shapes: Any = torch.export.ShapesCollection()
    batch = torch.export.Dim("batch")
    for tensor in _tensors(example):
        shapes[tensor] = {0: batch}
    program = torch.export.export(module, example, dynamic_shapes=shapes, strict=False)
    for node in program.graph.nodes:  # these name files on this machine
        node.meta.pop("stack_trace", None)
    return program


def _as_archive(module: Standalone) -> bytes:
    archive = io.BytesIO()
    torch.export.save(_traced(module), archive)
    return archive.getvalue()


def _as_onnx(module: Standalone) -> bytes:
    program: Any = torch.onnx.export(
        _traced(module),
        input_names=module.input_names,
        output_names=module.output_names,
        dynamo=True,
        verbose=False,
    )
    graph = program.model.graph
    program.rename_axes({graph.inputs[0].shape[0]: "batch"})
    for node in graph:
        node.metadata_props.clear()
    return program.model_proto.SerializeToString()


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    else:
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors(part)


def _cause(error: BaseException) -> str:
    """The first line of the innermost error. PyTorch wraps it in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporters warn of their own deprecations, and print the graph when they fail."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
