"""Supplies the envs that a run is evaluated in: new ones, or the training env on loan."""

import contextlib
from collections.abc import Iterator

from rlcore.interfaces import BatchEnv
from rlcore.keys.defaults import constructor_keys
from rlcore.runs.build import Config
from rlcore.runs.opponents import seated
from rlcore.runs.parts import Parts


class EvaluationEnvs:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self._keys = constructor_keys(parts.config["env"])
        self._copies = parts.env.evaluation_copies(self._keys)
        # A second env may be impossible, as of a simulator that holds a port or a GPU.
        self._borrows = parts.env.indivisible or parts.config["num_envs"] == self._copies == 1
        self._kept: BatchEnv | None = None

    def variants(self) -> dict[str, Config]:
        """What the run is evaluated on, as labelled changes to the env's keys."""
        env = self.parts.env
        variants = env.evaluation_variants(self._keys) | env.training_variants()
        opponent = seated(self.parts.opponent)
        return {label: opponent | changes for label, changes in variants.items()}

    def are_available(self) -> bool:
        """False while a loan would keep training from ever seeing how its episodes end."""
        env, collector = self.parts.env, self.parts.collector
        if not self._borrows or collector.all_have_ended:
            return True
        if env.restores_episodes and env.state_dict() is not None:
            return True
        longest = self.parts.config["eval"]["max_episode_steps"]
        return not 0 < collector.steps_since_restart < longest

    @contextlib.contextmanager
    def open(self, episodes: int, changes: Config, steps: int) -> Iterator[BatchEnv]:
        """An env to play that many episodes in, with `changes` to its keys."""
        parts = self.parts
        with contextlib.ExitStack() as stack:
            if self._borrows:
                stack.enter_context(self._training_set_aside(steps, close=bool(changes)))
            if self._borrows and not changes:
                stack.enter_context(parts.envs.undone())
                yield parts.env
            elif parts.env.has_processes and not changes:
                yield self._kept_env()
            else:
                count = parts.env.num_envs if parts.env.indivisible else min(episodes, self._copies)
                env = stack.enter_context(contextlib.closing(parts.build_env(count, changes)))
                env.attach(parts.agent)
                yield env

    def close(self) -> None:
        if self._kept is not None:
            self._kept.close()

    def _kept_env(self) -> BatchEnv:
        """Its processes are started once, and end with the run."""
        if self._kept is None:
            self._kept = self.parts.build_env(self._copies, {})
            self._kept.attach(self.parts.agent)
        else:
            self._kept.renew()
        return self._kept

    @contextlib.contextmanager
    def _training_set_aside(self, steps: int, close: bool) -> Iterator[None]:
        parts = self.parts
        state = parts.collector.state_dict()
        if close:
            parts.env.close()
        try:
            yield
        finally:
            if close:
                parts.reopen_env()
            parts.collector.load_state_dict(state)
        # Only now: a run that is stopping needs no reset, which an env in mid-step would refuse.
        shared = parts.agent.state_dict() if parts.ranks.count > 1 else None
        parts.continue_episodes(state["env"], steps)
        if shared:  # the other ranks' episodes go on, and all must keep the same statistics
            parts.agent.load_state_dict(shared)
