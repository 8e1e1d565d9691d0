"""Finds the modules whose parameters get no gradient."""

from torch import nn

from rlcore.algorithms.base import Algorithm
from rlcore.algorithms.holdings import Holdings
from rlcore.interfaces import State


class GradientWatch:
    """A parameter that has had a gradient is not looked at again."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm = algorithm
        model = getattr(getattr(algorithm, "agent", None), "model", nn.Module())
        named = [*Holdings(algorithm).modules.named_parameters(), *model.named_parameters()]
        self._names = {parameter: name for name, parameter in named if parameter.requires_grad}
        self._idle = set(self._names)

    def update(self) -> None:
        if self._idle:
            self._idle = set(self._algorithm.without_gradient(self._idle))

    def idle_modules(self) -> tuple[str, ...]:
        """The outermost modules in which every parameter is idle, and lone parameters."""
        idle: list[str] = []
        busy: set[str] = set()  # the other parameters, and all the modules around them
        for parameter, name in self._names.items():
            if parameter in self._idle and parameter.requires_grad:
                idle.append(name)
            else:
                busy.update(_around(name))
        outermost = (next(one for one in _around(name) if one not in busy) for name in idle)
        return tuple(dict.fromkeys(outermost))

    def state_dict(self) -> State:
        return {"idle": sorted(self._names[parameter] for parameter in self._idle)}

    def load_state_dict(self, state: State) -> None:
        self._idle = {one for one, name in self._names.items() if name in state["idle"]}


def _around(name: str) -> list[str]:
    """From "actor.head.bias": "actor", "actor.head" and "actor.head.bias"."""
    words = name.split(".")
    return [".".join(words[: count + 1]) for count in range(len(words))]
