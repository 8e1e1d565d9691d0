"""Stand-ins for the few calls in which PyTorch itself would take a tensor's values into Python.

Each gives the same result by operations on tensors alone, which can be recorded.
"""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rlcore.compiler.capture.inference import PADDING_MASK
from rlcore.compiler.guards.refusal import refuse
from rlcore.compiler.guards.sources import Author, author_of

_HAVE_A_FAST_PATH = nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.TransformerEncoder


@contextlib.contextmanager
def standing_in() -> Iterator[dict[str, Callable[..., Any]]]:
    """Gives the stand-ins for one recording, by the names of the functions that they replace.

    Attention layers leave their fast path if they see that a mode is watching, as a recording's
    is. So for the while, they are not told.
    """
    original = torch.overrides.has_torch_function

    def has_torch_function(args: Iterable[Any]) -> bool:
        return not _is_called_by(*_HAVE_A_FAST_PATH) and original(args)

    torch.overrides.has_torch_function = has_torch_function
    try:
        yield StandIns().by_name
    finally:
        torch.overrides.has_torch_function = original


class StandIns:
    """Each method returns `NotImplemented` for a form of the call that it does not cover."""

    def __init__(self) -> None:
        self._batches_tracked: Tensor | None = None  # by the batch norm that is about to run
        self._checked: Tensor | None = None  # the tokens whose padding an encoder last asked about
        self.by_name: dict[str, Callable[..., Any]] = {
            "one_hot": self.one_hot,
            "__float__": self.as_float,
            "batch_norm": self.batch_norm,
            "_nested_tensor_from_mask_left_aligned": self.is_left_aligned,
            "_nested_tensor_from_mask": self.nested,
            "_transformer_encoder_layer_fwd": self.encoder_layer,
        }

    def one_hot(self, input: Tensor, num_classes: Any = -1) -> Any:
        """PyTorch's reads the least and the greatest index, to check them."""
        if input.dtype != torch.int64 or not isinstance(num_classes, Integral) or num_classes < 1:
            return NotImplemented
        zeros = input.new_zeros((*input.shape, int(num_classes)))
        return zeros.scatter(-1, input.unsqueeze(-1), 1)

    def as_float(self, tensor: Tensor) -> Any:
        """A batch norm with `momentum=None` works out its momentum as 1 / float(batches)."""
        if not _is_called_by(nn.BatchNorm1d):  # all batch norms share its `forward`
            return NotImplemented
        self._batches_tracked = tensor
        return 1.0

    def batch_norm(self, input: Tensor, *running: Any, **settings: Any) -> Any:
        batches, self._batches_tracked = self._batches_tracked, None
        if batches is None:
            return NotImplemented
        mean, variance = map(torch.zeros_like, running)
        result = F.batch_norm(input, mean, variance, **settings)  # with a momentum of 1
        for statistic, value in zip(running, (mean, variance), strict=True):
            statistic.data.lerp_(value, 1 / batches)  # as PyTorch does, behind autograd's back
        return result

    def is_left_aligned(self, tokens: Tensor, present: Tensor) -> Any:
        """Always says yes, and leaves it to `Padded` to allow for the true answer."""
        if not _is_called_by(nn.TransformerEncoder):
            return NotImplemented
        self._checked = tokens
        return True

    def nested(self, tokens: Tensor, present: Tensor, mask_check: bool = True) -> Any:
        checked, self._checked = self._checked, None
        if tokens is not checked or not _is_called_by(nn.TransformerEncoder):
            _refuse_nesting()
        return Padded(tokens, ~present, left_aligned=(present[:, 1:] <= present[:, :-1]).all())

    def encoder_layer(self, src: "Tensor | Padded", *arguments: Any) -> Any:
        if not isinstance(src, Padded):
            return NotImplemented
        *weights, _mask, _mask_type = arguments
        layer = torch.ops.aten._transformer_encoder_layer_fwd
        tokens = layer(src.tokens, *weights, src.padding, PADDING_MASK)
        return Padded(tokens, src.padding, src.left_aligned)


class Padded:
    """Stands for the nested tensor in which `nn.TransformerEncoder` drops its padding.

    It does so only if all the padding in the batch is `left_aligned`, at the ends of the rows.
    Otherwise it masks the padding, which differs just in that padded tokens do not end as zeros.
    """

    is_nested = True

    def __init__(self, tokens: Tensor, padding: Tensor, left_aligned: Tensor) -> None:
        self.tokens, self.padding, self.left_aligned = tokens, padding, left_aligned
        self.dtype, self.device, self.requires_grad = tokens.dtype, tokens.device, False

    def dim(self) -> int:
        return 3

    def to_padded_tensor(self, value: float, size: torch.Size) -> Tensor:
        return self.tokens.masked_fill((self.padding & self.left_aligned).unsqueeze(2), value)

    @classmethod
    def __torch_function__(cls, *_: object, **__: object) -> NoReturn:
        _refuse_nesting()


def _refuse_nesting() -> NoReturn:
    refuse("a nested tensor", "give the TransformerEncoder enable_nested_tensor=False")


def _is_called_by(*layers: type[nn.Module]) -> bool:
    """Whether the nearest code that is not the compiler's is the `forward` of such a layer."""
    frame = sys._getframe(1)
    while frame.f_back and author_of(frame) is Author.COMPILER:
        frame = frame.f_back
    return any(frame.f_code is layer.forward.__code__ for layer in layers)
