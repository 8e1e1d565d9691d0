"""A recording that traces each operation of the backward pass to the line of its forward one."""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlcore.compiler.capture.aten import Args, Kwargs, Operation
from rlcore.compiler.capture.recorder import Recorder
from rlcore.compiler.capture.trace import Call
from rlcore.compiler.profile import Phase


class Attribution(NamedTuple):
    place: str  # the file and line
    phase: Phase


class AttributingRecorder(Recorder):
    """Autograd numbers each node that it makes, just before the operation runs."""

    def __init__(
        self,
        columns: Mapping[str, Tensor],
        scalars: Mapping[str, Tensor],
        supported: Container[str],
    ) -> None:
        super().__init__(columns, scalars, supported)
        self.attributions: list[Attribution] = []  # one for each call
        self._forward_places: dict[int, str] = {}  # by the number of autograd's node
        self._has_gradients = False

    def dispatch(self, operation: Operation, args: Args, kwargs: Kwargs) -> Any:
        newest = torch.autograd._get_sequence_nr() - 1
        self._forward_places.setdefault(newest, self._attribution().place)
        return super().dispatch(operation, args, kwargs)

    def _append(self, call: Call) -> None:
        super()._append(call)
        self.attributions.append(self._attribution())

    def _attribution(self) -> Attribution:
        node = torch._C._current_autograd_node()
        if node is not None:
            self._has_gradients = True
            place = self._forward_places.get(node._sequence_nr(), self.place())
            return Attribution(place, "backward")
        is_update = self._has_gradients and not torch.is_grad_enabled()
        return Attribution(self.place(), "update" if is_update else "forward")
