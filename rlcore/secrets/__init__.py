"""Keeps passwords and tokens out of everything that a run writes."""

from rlcore.secrets.environment import (
    as_template,
    value_as_template,
    with_references,
    with_secrets_marked,
)
from rlcore.secrets.finding import (
    LEAST_SECRET_NUMBER,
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
    "LEAST_SECRET_NUMBER",
    "WITHHELD",
    "Secret",
    "as_template",
    "marked",
    "marked_as_in",
    "redacted",
    "require_secrets",
    "secret_finder",
    "secrets",
    "unmarked",
    "value_as_template",
    "with_references",
    "with_secrets_marked",
    "with_values",
    "withheld",
    "without_secrets",
]
