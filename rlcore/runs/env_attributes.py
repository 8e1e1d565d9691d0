"""What a hook gets as `envs`: a way to change the training envs, as a curriculum does."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcore.distributed import Ranks
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv
from rlcore.secrets import withheld, without_secrets
from rlcore.storage.checkpoint import require_plain_data


class TrainingEnvs:
    """Remembers what was set, so that it holds in every rank, and in envs that are built again."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.changed = False  # since the other ranks were last told
        self._attributes = dict(attributes)
        self._originals: dict[str, list[Any]] = {}  # each copy's value before the first change
        self._env: BatchEnv

    def set_attr(self, name: str, value: Any) -> None:
        """Give the attribute this value in every training env."""
        try:
            require_plain_data(value)
        except RlcoreError as error:
            raise RlcoreError(f"envs.set_attr cannot save {name} with the run. {error}") from None
        self._apply(name, value)
        self._attributes[name] = copy.deepcopy(value)
        self.changed = True

    def get_attr(self, name: str) -> list[Any]:
        """The attribute's value in each training env of this process."""
        return self._env.get_attr(name)

    def attach(self, env: BatchEnv) -> None:
        """Take charge of a training env that has just been built."""
        self._env = env
        self._apply_all()

    def share(self, ranks: Ranks) -> None:
        """Hooks run in the first rank alone. Every rank calls this, to follow it."""
        self.changed = False
        self._attributes = ranks.from_first(self._attributes)
        if ranks.rank:
            self._apply_all()

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        """For an evaluation that borrows the training env, and should find it as it was built."""
        for name, (first, *others) in self._originals.items():
            if all(np.array_equal(first, other) for other in others):
                self._env.set_attr(name, first)
        yield
        self._apply_all()

    def state_dict(self) -> dict[str, Any]:
        """An attribute that holds a secret is left out."""
        stored = without_secrets(self._attributes)
        return {name: value for name, value in stored.items() if not withheld({name: value})}

    def _apply_all(self) -> None:
        for name, value in self._attributes.items():
            self._apply(name, value)

    def _apply(self, name: str, value: Any) -> None:
        if name not in self._originals:
            self._originals[name] = self._env.get_attr(name)
        self._env.set_attr(name, value)
