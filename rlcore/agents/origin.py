"""The run that an agent comes from, which saving and evaluating it need to know."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcore.keys.tree import Tree
from rlcore.untrusted.arguments import StoredArguments

# Makes one Gymnasium env, or a vector env.
EnvFactory = Callable[[], Any]


@dataclass
class Origin:
    config: Tree
    steps: int  # of training, over all ranks
    path: Path  # the run's folder, or the checkpoint that was loaded
    arguments: StoredArguments  # the strings in `config` that were read from a file
    env_from_factory: bool
    env_factory: EnvFactory | None = None  # known only in the process that trained the agent

    def __getstate__(self) -> dict[str, Any]:
        """A function such as a lambda would keep the agent from being pickled."""
        return vars(self) | {"env_factory": None}
