"""Applies the keys `max_items`, `units` and `depends_on` of an env to its spaces."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from gymnasium import Space
from pydantic import Field

from rlcore.keys.types import Count, Natural
from rlcore.spaces.actions import ActionCodec
from rlcore.spaces.dependencies import dependencies_in, parents_of, require_known_heads
from rlcore.spaces.notes import noted
from rlcore.spaces.observations import ObservationCodec
from rlcore.spaces.sequences import DEFAULT_MAX_ITEMS, has_sequence
from rlcore.spaces.units import declared_units, require_known_units, units_by_name

MaxItems = Annotated[Count, Field(le=10_000)]
UnitsKey = Literal["auto"] | dict[str, Natural | str] | None
DependsOnKey = Literal["auto"] | dict[str, str] | None
Spaces = tuple[Space, Space]  # of one player: those of its observations and of its actions


@dataclass(frozen=True)
class Structure:
    """What an env's spaces leave unsaid."""

    max_items: int = DEFAULT_MAX_ITEMS
    units: Any = None
    depends_on: Any = None

    def found_in(
        self, players: Sequence[Spaces], first_masks: Callable[[int], Iterable[Any]]
    ) -> "Structure":
        """With each "auto" worked out, and the rest checked.

        `first_masks(n)` gives any masks of player n. It is called only if there could be a table.
        """
        units, depends_on = self.units or {}, self.depends_on or {}
        views, actions = [own for own, _ in players], [ActionCodec(own) for _, own in players]
        if units == "auto":
            units = {key: flags for view in views for key, flags in units_by_name(view).items()}
        require_known_units(views, units)
        if depends_on == "auto":
            depends_on = {}
            for player, codec in enumerate(actions):
                if len(codec.layout.heads) > 1:
                    depends_on |= dependencies_in(first_masks(player), codec)
        require_known_heads(depends_on, [name for codec in actions for name in codec.head_names])
        return Structure(self.max_items, units, depends_on)

    def noted_on(self, observations: Space, actions: Space) -> Spaces:
        """One player's spaces, with the notes that the codecs read."""
        if has_sequence(observations):
            observations = noted(observations, max_items=self.max_items)
        observations = noted(observations, units=declared_units(observations, self.units or {}))
        parents = parents_of(self.depends_on or {}, ActionCodec(actions).head_names)
        return observations, noted(actions, parents=parents)

    def keys_found_for(self, asked: "Structure") -> dict[str, Any]:
        """For a run to store, so that it is always read as it was at first."""
        names = [name for name in ("units", "depends_on") if getattr(asked, name) == "auto"]
        return {name: getattr(self, name) for name in names}


def are_alike(first: Spaces, second: Spaces) -> bool:
    """Whether two pairs of spaces have the same members, in the same rows."""

    def layouts(pair: Spaces) -> tuple[Any, ...]:
        return ObservationCodec(pair[0]).layout, ActionCodec(pair[1]).layout

    return first == second and layouts(first) == layouts(second)
