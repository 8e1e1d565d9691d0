"""What is the same for an env and a game whose rules are written in PyTorch."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from rlcore.errors import named
from rlcore.interfaces import Array, BatchEnv, Record

from .matches import TorchMatches
from .rules import Rules

if TYPE_CHECKING:
    from rlcore.agents.base import Agent


def _class_name(rules_id: object) -> object:
    if not rules_id:
        raise ValueError("a module and a class, such as my_module:MyEnv")
    return rules_id


RulesId = Annotated[str, BeforeValidator(_class_name)]


def short_name(rules_id: str) -> str:
    return rules_id.replace(":", ".").rpartition(".")[2]


class Host(BatchEnv):
    matches: TorchMatches
    max_evaluation_envs = 250
    has_finite_observations = True

    def describe_as(self, rules: Rules) -> None:
        self.frames_per_second, self.head_names = rules.frames_per_second, rules.head_names
        self.critic_only = rules.critic_only

    def found_keys(self) -> dict[str, Any]:
        return super().found_keys() | self.matches.found_keys

    def attach(self, agent: "Agent") -> None:
        super().attach(agent)
        if options := getattr(agent, "options", None):
            self.matches.compile(options.compiled)

    def describe_backend(self) -> str:
        return self.matches.describe_backend()

    def set_attr(self, name: str, value: Any) -> None:
        with named(self.name):
            self.matches.set_attr(name, value)

    def get_attr(self, name: str) -> list[Any]:
        with named(self.name):
            return self.matches.get_attr(name)

    def record(self, ended: bool = False) -> Record:
        return self.matches.record(ended)

    def render(self) -> Array:
        return self.matches.picture(ended=False)

    def render_ending(self) -> Array:
        return self.matches.picture(ended=True)
