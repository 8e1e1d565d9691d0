"""Puts a model in training or evaluation mode for the length of a block."""

import contextlib
from collections.abc import Iterator

from torch import nn


@contextlib.contextmanager
def in_mode(module: nn.Module, training: bool) -> Iterator[None]:
    """Afterwards each of its parts is in the mode that it had."""
    if module.training == training:
        yield
        return
    unlike = [part for part in module.modules() if part.training == training]
    module.train(training)
    try:
        yield
    finally:
        module.train(not training)
        for part in unlike:
            part.training = training
