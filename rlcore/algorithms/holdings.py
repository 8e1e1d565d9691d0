"""The modules, learners and optimisers that an algorithm holds. Only this file looks for them."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

from rlcore.errors import RlcoreError
from rlcore.learners.group import START_ANEW
from rlcore.learners.learner import Learner

_PARTS = (nn.Module, nn.Parameter, Learner, Optimizer)


class Holdings:
    """What it holds now: as attributes, or in attributes that are lists, tuples or dicts.

    An item is named after its attribute and its key, as in "critics/0".
    """

    def __init__(self, algorithm: object) -> None:
        self.modules = nn.Module()  # one around all its modules and lone parameters
        self.learners: dict[str, Learner] = {}
        self.stepped_by_hand: set[Tensor] = set()  # the parameters of its own optimisers
        for name, part in _named_parts(algorithm):
            if isinstance(part, Learner):
                self.learners[name] = part
            elif isinstance(part, Optimizer):
                for group in part.param_groups:
                    self.stepped_by_hand.update(group["params"])
            else:
                setattr(self.modules, name.replace(".", "/"), part)

    def names(self) -> set[str]:
        """Of the modules and lone parameters that have anything to save."""
        return set(map(_owner, self.modules.state_dict(keep_vars=True)))

    def weights(self) -> dict[str, Tensor]:
        """A copy, on the CPU."""
        return {key: value.cpu().clone() for key, value in self.modules.state_dict().items()}

    def load_weights(self, weights: dict[str, Tensor], dropped: list[str]) -> None:
        """`weights` must cover all that it holds, except the modules that training had `dropped`.

        They may hold more, of modules that came after `start`, which are restored as attributes.
        """
        wanted = self.modules.state_dict()
        for key in wanted:
            if key in weights:
                wanted[key] = weights[key]
            elif _owner(key) not in dropped:
                raise RlcoreError(f"The checkpoint lacks the algorithm's {key}. {START_ANEW}")
        try:
            self.modules.load_state_dict(wanted)
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            message = f"The saved weights do not fit the algorithm. {reason} {START_ANEW}"
            raise RlcoreError(message) from error


def _named_parts(algorithm: object) -> Iterator[tuple[str, Any]]:
    for name, value in vars(algorithm).items():
        if isinstance(value, _PARTS):
            yield name, value
        elif isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}/{key}", item) for key, item in items if isinstance(item, _PARTS))


def _owner(key: str) -> str:
    """The attribute that a key of a `state_dict` belongs to."""
    return key.partition(".")[0]
