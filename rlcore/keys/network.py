"""The keys under `network` that any torso can have, and that its class is not given."""

from dataclasses import dataclass, field, fields
from typing import Any

from rlcore.keys.defaults import constructor_keys
from rlcore.keys.types import Count


@dataclass(kw_only=True)
class NetworkSettings:
    critic_only: list[str] = field(default_factory=list)
    # For each head that points: a list of units, or several with counts of other values between.
    pointers: dict[str, str | list[Count | str]] | None = None


COMMON_KEYS = tuple(one.name for one in fields(NetworkSettings))


def torso_keys(network: dict[str, Any]) -> dict[str, Any]:
    return {key: x for key, x in constructor_keys(network).items() if key not in COMMON_KEYS}
