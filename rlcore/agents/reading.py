"""Applies the keys that name parts of an observation: who sees them, and what points at them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.layouts import ActionLayout, ObservationLayout, Part, Pointer, UnitList
from rlcore.spaces import ActionCodec, ObservationCodec


def parts_named(layout: ObservationLayout, keys: Sequence[str], setting: str) -> list[Part]:
    for key in keys:
        if not any(part.is_named_by(key) for part in layout.fields):
            known = dict.fromkeys(str(part.key) for part in layout.fields)
            raise RlcoreError(
                f"{setting} has {key}, which is no key of the observation. Type some of "
                f"{setting}=[{','.join(known):.300}]."
            )
    return [part for part in layout.fields if any(map(part.is_named_by, keys))]


def with_critic_only(codec: ObservationCodec, keys: Sequence[str]) -> ObservationLayout:
    layout = codec.layout
    hidden = parts_named(layout, keys, "network.critic_only")
    for units in layout.units:
        shown = [part for part in units.members if part not in hidden]
        if not shown:  # its flags would tell how many units it has
            hidden.append(units.presence)
            continue
        flags = codec.field_leaves[layout.fields.index(units.presence)]
        needed = [units.presence, *(units.members if codec.padding.sequence_around(flags) else ())]
        if missing := [part for part in needed if part in hidden]:
            raise RlcoreError(
                f"network.critic_only has {missing[0].key}, without which the policy cannot read "
                f"{shown[0].key}. Type the whole list's key, or give that part a key of its own."
            )
    fields = tuple(replace(p, critic_only=True) if p in hidden else p for p in layout.fields)
    if all(part.critic_only for part in fields):
        raise RlcoreError("network.critic_only leaves the policy nothing to see. Leave a key out.")
    return replace(layout, fields=fields)


def lists_in_sight(layout: ObservationLayout, role: int) -> list[UnitList]:
    """Those that the policy of that role sees, with the parts of them that it sees."""
    lists = []
    for units in layout.units:
        members = tuple(part for part in units.members if not part.critic_only)
        if members and units.presence.role in (role, None):
            lists.append(UnitList(members, units.presence))
    return lists


def with_pointers(
    actions: ActionLayout,
    roles: Sequence[ActionCodec],
    observations: ObservationLayout,
    pointers: Mapping[str, Any],
) -> ActionLayout:
    """`pointers` has a list for each head that points, or several, and counts of other values."""
    found, unused, start = [], set(pointers), 0
    for role, codec in enumerate(roles):
        lists = lists_in_sight(observations, role)
        for name, size in zip(codec.head_names, codec.layout.heads, strict=True):
            if name in pointers and (lists or len(roles) == 1):
                found += _pointers(name, range(start, start + size), pointers[name], lists)
                unused.discard(name)
            start += size
    if unused:
        heads = dict.fromkeys(name for codec in roles for name in codec.head_names)
        raise RlcoreError(
            f"network.pointers has {min(unused)}, which is no head that could point. The heads are "
            f"{', '.join(heads) or 'none':.300}."
        )
    return replace(actions, pointers=tuple(found))


def _pointers(head: str, scores: range, targets: Any, lists: list[UnitList]) -> list[Pointer]:
    pointers, start = [], scores.start
    for target in targets if isinstance(targets, list) else [targets]:
        if isinstance(target, int):
            start += target
            continue
        named = [one for one in lists if any(part.is_named_by(target) for part in one.members)]
        if len(named) != 1 or start >= scores.stop:
            raise RlcoreError(
                f"network.pointers has {head}:{target}, but the policy sees no such list of units, "
                f"or the head has no values left for it. Its lists are "
                f"{', '.join(one.name for one in lists) or 'none: see env.units':.300}."
            )
        pointers.append(Pointer(start, min(named[0].slots, scores.stop - start), named[0]))
        start += named[0].slots
    return pointers
