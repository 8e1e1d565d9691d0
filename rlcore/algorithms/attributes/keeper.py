"""What the trainer holds in order to save an algorithm's attributes."""

from collections.abc import Callable, Collection

from rlcore.algorithms.attributes.origins import Origins
from rlcore.algorithms.attributes.restoring import restore
from rlcore.algorithms.attributes.saving import Description
from rlcore.algorithms.base import SECTIONS, Algorithm
from rlcore.interfaces import Setup, State


class AttributeKeeper:
    """Made once `start` has returned. It will `say` what it cannot save, once for each thing."""

    def __init__(
        self,
        algorithm: Algorithm,
        setup: Setup,
        is_secret: Callable[[str], bool],
        say: Callable[[str], None],
    ) -> None:
        self._algorithm = algorithm
        self._origins = Origins(algorithm, setup)
        # All that `start` can see of the keys that may change on resume.
        self._keys = [setup.total_steps, setup.device, setup.threads, setup.compiled]
        self._is_secret, self._say = is_secret, say
        self._said: set[str] = set()

    def state_dict(self) -> State:
        """The `algorithm` and `attributes` of a checkpoint."""
        own = self._algorithm.state_dict()
        return {"algorithm": own, "attributes": self._attributes(own.keys() - SECTIONS)}

    def _attributes(self, saved_by_hand: Collection[str]) -> State:
        """Of all attributes but those that are named in the algorithm's own `state_dict`."""
        described = Description(self._origins, saved_by_hand, self._is_secret)
        unsaid = {path: what for path, what in described.unsaved.items() if path not in self._said}
        if unsaid:
            self._said |= unsaid.keys()
            self._say(_notice(unsaid, described.has_gaps))
        return {"records": described.records, "keys": self._keys, "has_gaps": described.has_gaps}

    def load_state_dict(self, state: State) -> None:
        self._algorithm.load_state_dict(state["algorithm"])
        state = state["attributes"]
        keys_changed = state["keys"] != self._keys
        for path in restore(self._origins, state["records"], keys_changed, state["has_gaps"]):
            self._say(f"{path} is not what `start` made when the run began.")


def _notice(unsaved: dict[str, str], has_gaps: bool) -> str:
    listed = [f"{path} ({what})" for path, what in unsaved.items()]
    if len(listed) > 10:
        listed[10:] = [f"and {len(listed) - 10:,} more"]
    flags = " The algorithm's true-or-false flags will start over too." if has_gaps else ""
    return (
        f"A checkpoint cannot hold {', '.join(listed)}, so a resumed run has only what `start` "
        f"puts there.{flags} Save each under its name in `state_dict`, or list it in `unsaved`."
    )
