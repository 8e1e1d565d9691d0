"""Keeps passwords and tokens out of everything that a run writes."""

from rlcore.secrets.finding import (
    WITHHELD,
    Secret,
    marked,
    marked_as_in,
    redacted,
    require_secrets,
    secret_finder,
    secrets,
    unmarked,
    with_values,
    withheld,
    without_secrets,
)

__all__ = [
    "WITHHELD",
    "Secret",
    "marked",
    "marked_as_in",
    "redacted",
    "require_secrets",
    "secret_finder",
    "secrets",
    "unmarked",
    "with_values",
    "withheld",
    "without_secrets",
]
