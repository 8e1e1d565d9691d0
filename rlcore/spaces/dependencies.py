"""Finds the head that each table of a mask depends on: by its rows, or as `env.depends_on` says."""

from collections.abc import Iterable, Mapping
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.spaces.actions import ActionCodec

DependsOn = dict[str, str]  # each head that has a table, and its parent, by name


def dependencies_in(masks: Iterable[Any], actions: ActionCodec) -> DependsOn:
    """A table has a row for each value of its parent, so its shape says which head that is."""
    names, sizes = actions.head_names, actions.layout.heads
    candidates: dict[str, list[str]] = {}
    for mask in masks:
        for head, table in actions.tables_in(mask).items():
            rows, name = len(table), names[head]
            others = {
                other: size for other, size in zip(names, sizes, strict=True) if other != name
            }
            candidates[name] = [other for other, size in others.items() if size == rows]
            if not candidates[name] or table.shape[1] != sizes[head]:
                shapes = (f"[{size}, {sizes[head]}] for {other}" for other, size in others.items())
                raise RlcoreError(
                    f"The mask of the head {name} is a table of shape {list(table.shape)}, which "
                    "fits no other head. Give it a row for each value of the head that it depends "
                    f"on: {', or '.join(shapes):.300}."
                )

    def likeliest(options: list[str]) -> str:
        return min(options, key=lambda option: option in candidates)

    found = {name: likeliest(options) for name, options in candidates.items()}
    typed = ",".join(f"{head}:{parent}" for head, parent in found.items())
    for name, options in candidates.items():
        if len(options) > 1:
            raise RlcoreError(
                f"The mask of the head {name} is a table whose rows fit the heads "
                f"{' and '.join(options):.200}. Say what each table depends on, as in "
                f"'env.depends_on={{{typed}}}'."
            )
    return found


def parents_of(depends_on: Mapping[str, str], names: list[str]) -> list[int | None]:
    """Each head's parent by its index, or an empty list if none of these heads has one."""
    own = {head: parent for head, parent in depends_on.items() if {head, parent} <= set(names)}
    for head in own:
        chain = [head, own[head]]
        while chain[-1] in own and chain[-1] not in chain[:-1]:
            chain.append(own[chain[-1]])
        if chain[-1] == head:
            raise RlcoreError(
                f"The heads depend on each other in a circle: {' on '.join(chain)}. One must be "
                "chosen first, so give it a plain mask, and leave it out of env.depends_on."
            )
    return [names.index(own[name]) if name in own else None for name in names] if own else []


def require_known_heads(depends_on: Mapping[str, str], names: list[str]) -> None:
    for name in (*depends_on, *depends_on.values()):
        if name not in names:
            raise RlcoreError(
                f"env.depends_on has {name}, which is no head of the action. Type one of "
                f"{', '.join(dict.fromkeys(names)):.300}."
            )
