"""The runs that a report is about: a sweep's jobs, or runs that the user named."""

from dataclasses import dataclass, field
from typing import Any

from rlcore.keys.naming import pair_name
from rlcore.keys.spelling import describe
from rlcore.sweeps.folder import Outcome


@dataclass
class Contents:
    command: str
    outcomes: list[Outcome]
    is_sweep: bool = True
    search: dict[str, str] | None = None  # what a search could try for each key
    notes: list[str] = field(default_factory=list)  # on runs that were named but are left out
    # By each setting's label, its values of the differing keys that the label has no room for.
    unnamed: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def noun(self) -> str:
        return "job" if self.is_sweep else "run"

    @property
    def pair(self) -> str:
        return pair_name([outcome.job.config for outcome in self.outcomes])

    @property
    def keys(self) -> list[str]:
        """Those that name the settings."""
        keys = (key for outcome in self.outcomes for key in outcome.job.swept if key != "seed")
        return list(dict.fromkeys(keys))

    @property
    def unnamed_keys(self) -> list[str]:
        return list(dict.fromkeys(key for values in self.unnamed.values() for key in values))

    @property
    def unfinished(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status != "finished"]

    def name(self, outcome: Outcome) -> str:
        """As the user knows it: a sweep's job by its values, and any other run by its folder."""
        values = describe(outcome.job.swept) if self.is_sweep else ""
        return values or outcome.job.name
